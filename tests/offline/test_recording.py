"""Writing logs, and starting agents from them."""

import numpy as np
import pytest
from helpers import drive, random_mdp

import dynaq as dq
from dynaq.offline import recording


def test_a_log_follows_its_policy_and_its_world():
    world = random_mdp(0)
    best = dq.solve(world).policy
    advice = dq.fit(dq.record(world, best, steps=200_000, epsilon=0.3), world.gamma)
    assert len(advice.log) == 200_000
    assert advice.at(0).logged[best[0]] == pytest.approx(0.8, abs=0.01)
    exact, counted = dq.solve(world), dq.solve(advice.model)
    for state in best:
        assert counted.value(state) == pytest.approx(exact.value(state), abs=0.05)


def test_a_seed_decides_the_log_whatever_the_slices(monkeypatch):
    whole = dq.record(random_mdp(0), episodes=30, seed=4).to_frame()
    assert not whole.equals(dq.record(random_mdp(0), episodes=30, seed=5).to_frame())
    monkeypatch.setattr(recording, "SLICE", 7)
    assert whole.equals(dq.record(random_mdp(0), episodes=30, seed=4).to_frame())


def test_a_written_log_reads_back_with_its_labels(tmp_path):
    log = dq.record("dyna-maze", episodes=4, max_episode_steps=500)
    assert log.terminated.any()
    assert log.truncated.any()
    log.to_csv(path := tmp_path / "log.csv")
    assert dq.read_log(path).to_frame().equals(log.to_frame())
    assert (2, 0) in list(dq.read_log(path).states)


def test_a_written_formula_stays_text(tmp_path):
    dq.read_log([("=1+1", "@x", -1, "T")]).to_csv(tmp_path / "log.csv")
    assert "'=1+1,'@x,-1" in (tmp_path / "log.csv").read_text()


def test_a_changing_world_changes_on_its_step():
    first, second = (dq.MDP.from_outcomes([("A", "x", "A", 1, pay)], 0.9) for pay in (0, 1))
    assert dq.record(dq.ChangingMDP(first, {3: second}), steps=5).reward.tolist() == [0, 0, 0, 1, 1]


def test_a_stepped_env_can_be_logged():
    log = dq.record("Blackjack-v1", lambda state: int(state[0] < 17), episodes=50)
    assert np.count_nonzero(log.terminated) == 50


def test_an_endless_episode_and_a_missing_budget_are_refused():
    endless = dq.MDP.from_outcomes([("A", "x", "A", 1, 0)], 0.9)
    with pytest.raises(dq.InputError, match="has not ended"):
        dq.record(endless, episodes=1)
    with pytest.raises(dq.InputError, match="either episodes or steps"):
        dq.record(endless)


def test_starting_from_a_log_is_observing_each_of_its_rows():
    world, settings = random_mdp(0), dq.DynaQ(planning_steps=3)
    log = dq.record(world, episodes=400, max_episode_steps=5)
    by_hand = settings.start(world)
    for row in log.to_frame().itertuples(index=False):
        by_hand.observe(*row[2:])
    agent = dq.fit(log, world.gamma).start(settings, world)
    assert (agent.steps, agent.episodes) == (len(log), 400)
    np.testing.assert_array_equal(agent.q, by_hand.q)


@pytest.mark.parametrize("name", ["dyna-q", "dyna-q-plus"])
def test_an_agent_started_from_a_log_walks_the_maze_at_once(name):
    advice = dq.fit(dq.record("dyna-maze", episodes=10), 0.95)
    agent = advice.start(name, "dyna-maze")
    assert dq.evaluate("dyna-maze", agent.policy).start_value >= 0.95**15
    assert drive(agent, dq.Environment("dyna-maze"), 200)[1] >= 3


def test_an_agent_without_a_problem_keeps_to_tried_actions_and_explores_dead_ends():
    rows = [("A", "x", -1, "B", False), ("B", "y", -1, "C", False), ("B", "x", 1, "T", True)]
    agent = dq.fit(rows, 0.9).start(dq.DynaQ(epsilon=1))
    assert {agent.act("A") for _ in range(30)} == {"x"}
    assert {agent.act("C") for _ in range(30)} == {"x", "y"}
    with pytest.raises(dq.InputError, match="The log has the state 'A'"):
        dq.fit(rows, 0.9).start("dyna-q", "dyna-maze")
