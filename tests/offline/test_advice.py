"""What is advised, against hand arithmetic and the true values of known worlds."""

import numpy as np
import pytest
from helpers import random_mdp
from hypothesis import given, settings
from hypothesis import strategies as st

import dynaq as dq


def bandit(seed=0, **arms):
    """Rows of one state, with each arm's (tries, mean) and noise of deviation 1."""
    rng = np.random.default_rng(seed)
    rows = [
        ("A", arm, mean + rng.normal(), "T", True)
        for arm, (tries, mean) in arms.items()
        for _ in range(tries)
    ]
    return [rows[index] for index in rng.permutation(len(rows))]


def uniform(mdp):
    legal = {state: mdp.actions_in(state) for state in mdp.states}
    return {state: dict.fromkeys(some, 1 / len(some)) for state, some in legal.items() if some}


@pytest.mark.parametrize("options", [{}, {"method": "plain"}, {"deterministic": True}])
def test_an_untried_action_is_neither_advised_nor_worth_nothing(options):
    advice = dq.fit([("A", "right", -1, "T"), ("B", "left", 5, "T")], 0.9, terminal="T", **options)
    assert advice.action("A") == "right"
    assert advice.policy["A"] == {"right": 1.0}
    assert advice.model.actions_in("A") == ["right"]
    assert dq.solve(advice.model).value("A") == pytest.approx(-1)
    assert advice.action("T") is None
    with pytest.raises(dq.InputError, match="'Z' is not in the log"):
        advice.action("Z")


def test_added_rows_count_as_in_one_fit():
    first = dq.fit([("A", "x", 2, "T")], 0.9, terminal=["T"])
    both = first.add([("A", "x", 4, "T")])
    assert (first.count("A", "x"), both.count("A", "x")) == (1, 2)
    assert dq.solve(both.model).value("A") == pytest.approx(3)
    assert sorted(outcome.reward for outcome in both.model.outcomes("A", "x")) == [2, 4]


def test_a_log_added_in_halves_gives_the_same_advice_and_interval():
    frame = dq.record(random_mdp(1), episodes=400).to_frame()
    whole = dq.fit(frame, 0.8)
    halves = dq.fit(frame[frame.episode < 1], 0.8).add(frame[frame.episode >= 1])
    assert whole.changes
    assert halves.changes == whole.changes
    assert halves.gain_interval == pytest.approx(whole.gain_interval)


def test_a_state_that_nothing_follows_is_reported_unless_it_is_terminal():
    rows = [("A", "x", 0, "B"), ("B", "x", 1, "C")]
    assert dq.fit(rows, 0.9).dead_ends == ["C"]
    assert "Nothing follows C" in str(dq.fit(rows, 0.9))
    for terminal in (["C"], "dead-ends"):
        advice = dq.fit(rows, 0.9, terminal=terminal)
        assert advice.dead_ends == []
        assert dq.solve(advice.model).value("A") == pytest.approx(0.9)


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("deterministic", [True, False])
def test_a_dead_end_is_no_free_exit(gamma, deterministic):
    rows = [("A", "pay", -5, "T", True), ("A", "vanish", 0, "C", False)] * 50
    advice = dq.fit(rows, gamma, deterministic=deterministic)
    assert advice.changes == {"A": "pay"}
    assert advice.verdict == "cannot tell"  # C may be harmless.
    assert dq.fit(rows, gamma, terminal=["C"]).changes == {"A": "vanish"}


def test_a_clear_winner_is_advised_with_its_gain():
    advice = dq.fit(bandit(good=(1000, 1), poor=(3000, 0)), 1)
    row = advice.at("A")
    assert (row.change, row.action, row.tried, row.visits) == (True, "good", 1000, 4000)
    assert row.advantage == pytest.approx(0.75, abs=0.1)
    assert row.logged == {"good": 0.25, "poor": 0.75}
    assert advice.verdict == "better"
    assert advice.to_dict()["held_out_rows"] == 800
    low, high = advice.gain_interval
    assert low < 0.75 < high
    # The gain is 3/4 of a difference of means of about 200 and 600 rows, and of the shares.
    error = np.sqrt(0.75**2 * (1 / 200 + 1 / 600) + 0.25 * 0.75 / 800)
    assert (high - low) / 2 == pytest.approx(1.1 * 1.96 * error, rel=0.1)  # Widened by a tenth.


def test_one_lucky_row_changes_nothing_unless_the_plain_method_is_asked_for():
    rows = [*bandit(usual=(300, 0), other=(100, -1)), ("A", "lucky", 50.0, "T", True)]
    assert dq.fit(rows, 1).action("A") == "usual"
    assert dq.fit(rows, 1, method="plain").policy["A"] == {"lucky": 1.0}


def test_a_firm_habit_is_seldom_overruled_by_rare_actions_that_are_a_little_worse():
    rare = {f"rare{index}": (6, -0.1) for index in range(5)}
    fits = (dq.fit(bandit(seed, habit=(400, 0), **rare), 1) for seed in range(40))
    assert sum(advice.action("A") != "habit" for advice in fits) <= 4


def test_states_seen_once_leave_the_logged_behaviour_in_doubt():
    low, high = dq.fit([(state, "x", state % 2, "T", True) for state in range(10)], 1).gain_interval
    assert low < -0.1 < 0.1 < high


def test_where_nothing_changes_the_policy_is_the_logged_one():
    advice = dq.fit([("A", "x", 1, "T"), ("A", "x", 0, "T"), ("A", "y", 2, "T")], 1, terminal="T")
    assert advice.policy == {"A": {"x": 2 / 3, "y": 1 / 3}}
    assert (advice.action("A"), advice.gain, advice.verdict) == ("x", 0, "cannot tell")


def test_held_out_rows_choose_nothing_and_alone_give_the_verdict():
    rows = bandit(x=(500, 1), y=(500, 0))
    advice = dq.fit(rows, 1)
    held_out = advice._study.held_out
    flipped = [
        (state, action, -100 * reward if held else reward, after, done)
        for (state, action, reward, after, done), held in zip(rows, held_out, strict=True)
    ]
    other = dq.fit(flipped, 1)
    assert other.policy == advice.policy == {"A": {"x": 1.0}}
    assert (advice.verdict, other.verdict) == ("better", "worse")


def test_a_deterministic_log_yields_its_best_path():
    maze = dq.load("dyna-maze")
    advice = dq.fit(dq.record(maze, episodes=10), maze.gamma)
    assert advice.deterministic
    value = dq.evaluate(maze, {**uniform(maze), **advice.policy}).start_value
    assert value == pytest.approx(0.95**13, abs=1e-5)
    assert advice.verdict == "better"


def test_a_few_agreeing_rows_do_not_prove_determinism_and_a_false_claim_is_refused():
    assert not dq.fit([("A", "x", 1, "T", True)] * 500, 1).deterministic
    with pytest.raises(dq.InputError, match="action 'x' in state 'A' has had different outcomes"):
        dq.fit([("A", "x", 1, "T"), ("A", "x", 2, "T")], 0.9, deterministic=True)


def test_ample_data_recovers_the_optimum():
    world = random_mdp(3)
    advice = dq.fit(dq.record(world, episodes=20_000), world.gamma)
    logged = dq.evaluate(world, uniform(world)).start_value
    gain = dq.evaluate(world, advice.policy).start_value - logged
    assert gain > 0.98 * (dq.solve(world).start_value - logged)
    assert advice.gain_interval[0] < gain < advice.gain_interval[1] < 1.2 * gain


def test_a_loop_that_only_luck_made_is_not_advised_without_a_discount():
    rows = [("A", "spin", 1, "A", False)] * 20 + [("A", "stop", 0, "T", True)] * 20
    assert dq.fit(rows, 1).changes == {}
    assert dq.fit(rows, 0.9).changes == {"A": "spin"}
    with pytest.raises(dq.InputError, match="count model cannot be solved"):
        dq.fit(rows, 1, method="plain")
    with pytest.raises(dq.InputError, match=r"No episode .* ends"):
        dq.fit(rows[:20], 1)


@pytest.mark.parametrize("outcome", [(0, "T", True), (-1, "A", False)])
def test_a_log_that_never_found_the_goal_tells_nothing(outcome):
    advice = dq.fit([("A", "x", *outcome), ("A", "y", *outcome)] * 50, 0.9)
    assert advice.gain_interval == (-np.inf, np.inf)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs a discount"),
        ({"gamma": 1.5}, "at most 1"),
        ({"gamma": 0.9, "method": "plian"}, "Did you mean 'plain'"),
        ({"gamma": 0.9, "terminal": ["Z"]}, "terminal state 'Z'"),
        ({"gamma": 0.9, "terminal": ["A"]}, "no row that leads"),
        ({"gamma": 0.9, "colums": {}}, "Did you mean 'columns'"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(dq.InputError, match=message):
        dq.fit([("A", "x", 1, "T")], **options)


ROWS = st.lists(
    st.tuples(
        st.integers(0, 3),
        st.sampled_from("xy"),
        st.integers(-2, 2),
        st.integers(0, 4),
        st.booleans(),
    ),
    min_size=1,
    max_size=60,
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(ROWS, st.sampled_from([0, 0.9, 1]))
def test_any_log_gives_tried_actions_and_the_true_counts(rows, gamma):
    rows = [*rows, (0, "x", 1, 4, True)]
    advice = dq.fit(rows, gamma)
    assert set(advice.policy) == {row[0] for row in rows}
    for state, chances in advice.policy.items():
        assert sum(chances.values()) == pytest.approx(1)
        for action in chances:
            seen = [row for row in rows if row[:2] == (state, action)]
            assert advice.count(state, action) == len(seen) > 0
            for after in range(5):
                outcomes = advice.model.outcomes(state, action)
                chance = sum(each.probability for each in outcomes if each.next_state == after)
                assert chance == pytest.approx(np.mean([row[3] == after for row in seen]))
    assert advice.gain_interval[0] <= advice.gain <= advice.gain_interval[1]


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1000)])
def test_the_units_of_reward_do_not_matter(scale, shift):
    frame = dq.record(random_mdp(2), episodes=300).to_frame()
    frame = frame[~frame.terminated]  # A shift changes nothing only where nothing ends.
    advice = dq.fit(frame, 0.8)
    scaled = dq.fit(frame.assign(reward=scale * frame.reward + shift), 0.8)
    assert scaled.changes == advice.changes != {}
    assert scaled.gain == pytest.approx(scale * advice.gain, rel=1e-4)
