import numpy as np
import pytest
from helpers import assert_in_band, dense, optimal_q, random_mdp

import dynaq as dq

# The worked exercise's model, with a second action in state 3.
ROWS = [(1, "a", 3, 0.5, -7), (1, "a", "T", 0.5, 10), (3, "a", 1, 1, 5), (3, "b", "T", 1, 2)]
SMALL = dq.MDP.from_outcomes(ROWS, gamma=0.5, terminal=["T"], start=1)
MIXED = {1: "a", 3: {"a": 0.25, "b": 0.75}}


def some_policy(mdp):
    chances = np.random.default_rng(0).uniform(0.5, 1, mdp.shape) * mdp.legal
    return chances / np.maximum(chances.sum(axis=1, keepdims=True), 1e-9)


def true_values(mdp, chances=None):
    if chances is None:
        return optimal_q(mdp).max(axis=1)
    P, R = dense(mdp)
    moves, pay = np.einsum("sa,sat->st", chances, P), np.where(chances > 0, R, 0) * chances
    return np.linalg.solve(np.eye(len(P)) - mdp.gamma * moves, pay.sum(axis=1))


def test_expected_updates_by_hand():
    def after(updates, **options):
        return dq.plan(SMALL, updates=updates, initial=4, **options)

    first = 0.5 * (-7 + 0.5 * 4) + 0.5 * 10  # State 1, whatever the rule.
    assert after(1).q_value(1, "a") == first == 2.5
    assert after(2).q_value(3, "a") == 5 + 0.5 * first
    assert after(2).q_value(3, "b") == 4
    assert after(2, update="value-iteration").value(3) == max(5 + 0.5 * first, 2)
    assert after(2, policy=MIXED).value(3) == 0.25 * (5 + 0.5 * first) + 0.75 * 2
    again = after(4, update="expected-sarsa", policy=MIXED).q_value(1, "a")
    assert again == 0.5 * (-7 + 0.5 * (0.25 * 6.25 + 0.75 * 2)) + 0.5 * 10
    assert after(1, alpha=0.1).q_value(1, "a") == pytest.approx(4 + 0.1 * (first - 4))


@pytest.mark.parametrize(
    ("control", "update", "backup", "tolerance"),
    [
        ("uniform-sweeps", "q-learning", "expected", 1e-10),
        ("uniform-sweeps", "value-iteration", "expected", 1e-10),
        ("uniform-sweeps", "expected-sarsa", "expected", 1e-10),
        ("uniform-sweeps", "td", "expected", 1e-10),
        ("prioritized", "q-learning", "expected", 1e-10),
        ("prioritized", "value-iteration", "expected", 1e-10),
        ("prioritized", "expected-sarsa", "expected", 1e-10),
        ("trajectories", "q-learning", "expected", 1e-10),
        ("rtdp", "value-iteration", "expected", 1e-10),
        ("random-pairs", "q-learning", "sample", 0.06),
        ("random-pairs", "expected-sarsa", "sample", 0.06),
        ("trajectories", "td", "sample", 0.06),
    ],
)
def test_planners_reach_the_exact_values(control, update, backup, tolerance):
    for seed in range(5):
        mdp = random_mdp(seed, max_episode_steps=3)
        policy = some_policy(mdp) if update in ("td", "expected-sarsa") else None
        settles = control in ("uniform-sweeps", "prioritized")
        options = {"update": update, "backup": backup, "policy": policy}
        result = dq.plan(mdp, control, updates=None if settles else 1_000_000, **options)
        assert result.values == pytest.approx(true_values(mdp, policy), abs=tolerance)
        assert result.converged == settles
        assert result.update_counts.sum() == result.updates
        if policy is None:
            assert result.q == pytest.approx(optimal_q(mdp), abs=tolerance)


@pytest.mark.parametrize("control", ["uniform-sweeps", "prioritized"])
@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_the_size_of_the_rewards_does_not_matter(control, scale):
    result = dq.plan(random_mdp(1, scale=scale), control)
    assert result.q / scale == pytest.approx(optimal_q(random_mdp(1)), abs=1e-10)


def test_values_that_cancel_to_zero_still_settle():
    result = dq.plan(dq.load("random-walk", states=19, left_reward=-1), updates=10**6)
    assert result.converged
    assert result.values[1:-1] == pytest.approx(np.linspace(-0.9, 0.9, 19), abs=1e-9)


def test_prioritized_sweeping_updates_each_pair_of_a_corridor_once():
    rows = [(state, "on", state + 1, 1, float(state == 999)) for state in range(1000)]
    mdp = dq.MDP.from_outcomes(rows, gamma=0.95, terminal=[1000], start=0)
    result = dq.plan(mdp, "prioritized")
    assert result.updates == 1000
    assert result.start_value == pytest.approx(0.95**999, rel=1e-9, abs=0)
    assert dq.plan(mdp, dq.Prioritized(theta=1e-4)).updates == 180  # 0.95**180 is below theta.


def test_figure_8_7():
    """After t sample updates with step size 1 / t, the error is sqrt((b - 1) / (b t))."""
    trials, b = 4000, 10
    rewards = np.random.default_rng(0).normal(size=(trials, b))
    rows = [(s, 0, s, 1 / b, r, True) for s in range(trials) for r in rewards[s].tolist()]
    mdp = dq.MDP.from_outcomes(rows, gamma=0.5)
    result = dq.plan(mdp, backup="sample", alpha=dq.PerVisit(), updates=b * trials, checkpoints=b)
    expected = np.sqrt((b - 1) / (b * np.arange(1, b + 1)))
    assert result.checkpoints.value_error == pytest.approx(expected, rel=0.05)


def test_figure_8_8():
    times, worth = [200, 20_000], {"trajectories": [], "uniform-sweeps": []}
    for seed in range(12):
        task = dq.load("branching", states=1000, branching=3, seed=seed)
        for control, values in worth.items():
            result = dq.plan(task, control, updates=20_000, checkpoints=times, seed=seed)
            values.append(result.checkpoints.greedy_values)
    early, late = np.subtract(worth["trajectories"], worth["uniform-sweeps"]).T
    assert_in_band(early, 0.48, 0.37, 200)
    assert_in_band(late, -0.40, 0.06, 200)


def test_the_rtdp_table():
    track = dq.load("racetrack", track="A", max_speed=4)
    assert dq.plan(track, dq.UniformSweeps(theta=1e-4), update="value-iteration").sweeps == 36
    runs = [dq.plan(track, "rtdp", episodes=4000, seed=seed) for seed in range(10)]
    counts = np.array([run.update_counts[~track.terminal] for run in runs])
    assert_in_band([run.updates for run in runs], 57_199, 176, 25)
    assert_in_band(100 * (counts <= 10).mean(axis=1), 77.87, 0.35, 25)
    assert_in_band(100 * (counts == 0).mean(axis=1), 0.89, 0.10, 25)
    assert_in_band([run.episode_steps[-500:].mean() for run in runs], 11.72, 0.10, 25)


def test_rtdp_acts_on_the_value_that_it_has_just_updated():
    """From 0, waiting looks best at -1. With that value it is worth -2, and leaving -1.5."""
    rows = [("S", "wait", "S", 1, -1), ("S", "leave", "T", 1, -1.5)]
    mdp = dq.MDP.from_outcomes(rows, gamma=1, terminal=["T"])
    assert dq.plan(mdp, "rtdp", episodes=1).episode_steps.tolist() == [1]


def test_rtdp_starts_high_enough_to_find_a_hidden_prize():
    rows = [("S", "near", "T", 1, 1), ("S", "far", "A", 1, 0), ("A", "on", "T", 1, 5)]
    mdp = dq.MDP.from_outcomes(rows, gamma=0.9, terminal=["T"], start="S")
    assert dq.plan(mdp, "rtdp", episodes=10).start_value == 4.5
    assert dq.plan(mdp, "rtdp", episodes=10, initial=0).start_value == 1


def test_checkpoints_do_not_change_the_run():
    mdp = random_mdp(2)
    whole = dq.plan(mdp, "trajectories", updates=500, checkpoints=[0, 7, 500], seed=3)
    part = dq.plan(mdp, "trajectories", updates=7, seed=3)
    assert np.array_equal(whole.checkpoints.values[1], part.values)
    assert np.array_equal(whole.q, dq.plan(mdp, "trajectories", updates=500, seed=3).q)
    chances = np.eye(3)[part.policy.choices] * mdp.legal
    exact = mdp.start @ true_values(mdp, chances)
    assert whole.checkpoints.greedy_values[1] == pytest.approx(exact, abs=1e-5)


@pytest.mark.parametrize("control", ["uniform-sweeps", "prioritized"])
@pytest.mark.parametrize("name", ["dyna-maze", "FrozenLake8x8-v1"])
def test_with_free_loops_the_policy_earns_its_value(name, control):
    mdp = dq.load(name, gamma=1)
    result = dq.plan(mdp, control, checkpoints=[10**8])
    seen = result.checkpoints
    earned = dq.evaluate(mdp, result.policy).start_value
    found = result.start_value, earned, *seen.greedy_values, *seen.optimal_values
    assert found == pytest.approx([1] * 4, abs=1e-6)


@pytest.mark.parametrize("control", ["uniform-sweeps", "prioritized"])
def test_a_long_horizon_is_not_given_up_on(control, monkeypatch):
    monkeypatch.setattr("dynaq.planning.plan.PATIENCE", 1000)
    for reward in (1, 0):
        mdp = dq.MDP.from_outcomes([("A", "stay", "A", 1, reward)], gamma=0.999)
        assert dq.plan(mdp, control, initial=1).start_value == pytest.approx(1000 * reward)


def test_gamma_overrides_that_of_a_problem_or_a_model():
    assert dq.plan("dyna-maze", gamma=0.5).start_value == 0.5**13
    for kind in (dq.SampleModel, dq.ExpectationModel):
        model = kind(states="A", actions="x", gamma=0.9)
        model.observe("A", "x", 1, "A")
        assert dq.plan(model, gamma=0.5).start_value == pytest.approx(2)


def test_the_table_and_the_picture():
    result = dq.plan(SMALL, updates=3, initial=4, checkpoints=3)
    rows = result.to_frame().to_numpy().tolist()
    assert rows == [[1, 2.5, "a", 1, 0.5], [3, 6.25, "a", 2, 0.5], ["T", 0, None, 0, 0.5]]
    drawn = result.plot().axes[0].lines[0].get_ydata()
    assert drawn == pytest.approx(result.checkpoints.value_error)
    with pytest.raises(dq.InputError, match="checkpoints"):
        dq.plan(SMALL).plot()


def test_an_illegal_action_has_no_value():
    with pytest.raises(dq.InputError, match="not legal"):
        dq.plan(SMALL).q_value(1, "b")


# Idling is best and worth 0, but it copies the 1 that "go" shows until the cost after it is known.
BAIT = [("A", "idle", "A", 1, 0), ("A", "go", "B", 1, 1), ("B", "pay", "T", 1, -2)]
ENDLESS = dq.MDP.from_outcomes([("A", "x", "A", 1, 1), ("A", "y", "B", 1, 0)], 1, terminal=["B"])


@pytest.mark.parametrize(
    ("problem", "options", "reason"),
    [
        (SMALL, {"control": "random-pairs"}, "budget in updates"),
        (SMALL, {"episodes": 5}, "no episodes"),
        (SMALL, {"control": "priorities"}, "Did you mean 'prioritized'"),
        (SMALL, {"update": "value-iteration", "backup": "sample"}, "no one sample shows"),
        (SMALL, {"update": "q-learning", "policy": "random"}, "seeks the optimal"),
        (SMALL, {"control": "prioritized", "alpha": 0.5}, "queue would empty"),
        (SMALL, {"alpha": dq.Linear(1, 0, 10)}, "real steps"),
        (SMALL, {"updates": 5, "checkpoints": [6]}, "at most 5"),
        ("blocking-maze", {}, "changes over time"),
        (ENDLESS, {"control": "rtdp", "episodes": 1}, "give one as initial"),
        (dq.load("dyna-maze", 1), {"control": "rtdp", "episodes": 1}, "give one as initial"),
        (ENDLESS, {}, "has not settled"),
        (dq.MDP.from_outcomes(BAIT, 1, terminal=["T"]), {}, "'A' that no policy earns"),
        (dq.load("dyna-maze", 1), {"initial": 5}, "no policy earns"),
    ],
)
def test_refusals(problem, options, reason, monkeypatch):
    monkeypatch.setattr("dynaq.planning.plan.PATIENCE", 1000)
    with pytest.raises(dq.InputError, match=reason):
        dq.plan(problem, **options)
