import numpy as np
import pytest

import dynaq as dq
from dynaq.mdp.greedy import greedy_choices
from dynaq.mdp.policy import Policy


def with_free_loops(seed, states=8):
    """Most moves are free, and each state can end the episode at some price."""
    rng, rows = np.random.default_rng(seed), []
    for state in range(states):
        for action in range(2):
            successors = rng.integers(states, size=rng.integers(1, 3)).tolist()
            cost = float(rng.random() < 0.3)
            rows += [(state, action, after, 1 / len(successors), -cost) for after in successors]
        rows.append((state, 2, "end", 1, rng.integers(-3, 4).item()))
    return dq.MDP.from_outcomes(rows, gamma=1, terminal=["end"])


def test_greed_in_the_optimal_values_earns_them():
    first_actions_failed = 0
    for seed in range(40):
        solution = dq.solve(mdp := with_free_loops(seed), tol=1e-12)
        policy = Policy(mdp, greedy_choices(mdp, solution.q))
        assert dq.evaluate(mdp, policy).values == pytest.approx(solution.values, abs=1e-5)
        first_actions_failed += (policy.choices != solution.q.argmax(axis=1))[~mdp.terminal].any()
    assert first_actions_failed > 10


@pytest.mark.parametrize(("name", "initial"), [("dyna-maze", 0), ("cliff", 0), ("cliff", 1)])
def test_the_table_lends_nothing_to_an_agent_that_knows_nothing(name, initial):
    agent = dq.QLearning(initial_q=initial).start(dq.load(name, gamma=1))
    assert len(set(agent.policy.values())) == 1


@pytest.mark.parametrize(
    ("q", "action"),
    [([1, 0.5, 0.9], "far"), ([1, 0.2, 0.01], "near"), ([1, 0, -1], "idle"), ([0, 0, 0], "idle")],
)
def test_a_loop_that_noise_has_put_ahead_is_left_by_the_best_way_that_gains(q, action):
    rows = [("A", "idle", "A", 1, 0), ("A", "near", "T", 1, 1), ("A", "far", "T", 1, 1)]
    mdp = dq.MDP.from_outcomes(rows, gamma=1, terminal=["T"])
    assert Policy(mdp, greedy_choices(mdp, np.array([q, [0, 0, 0]], float)))["A"] == action


def test_a_changing_world_is_left_as_it_then_was():
    world = dq.load("blocking-maze", gamma=1)
    choices = greedy_choices(world, np.ones((2, *world.shape)), np.array([1000, 1001]))
    for steps, row in zip((0, 1000), choices, strict=True):
        assert dq.evaluate(world.at(steps), Policy(world, row)).start_value == pytest.approx(1)
