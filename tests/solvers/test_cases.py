"""Small problems that solvers often get wrong, with answers worked out by hand."""

import pickle

import gymnasium
import numpy as np
import pytest
from helpers import optimal_q, random_mdp

import dynaq as dq
from dynaq.solvers import METHODS

every_method = pytest.mark.parametrize("method", METHODS)

SWAPPING = dq.MDP.from_arrays([[[0.75, 0.25]], [[0.25, 0.75]]], [0, 2], gamma=0.9)


def episodic(*rows, gamma=1, **options):
    return dq.MDP.from_outcomes(rows, gamma=gamma, terminal=lambda state: state == "T", **options)


WAITING = episodic(("A", "wait", "A", 1, -1), ("A", "leave", "T", 1, -5))


@every_method
def test_values_are_not_off_by_a_constant(method):
    assert dq.solve(SWAPPING, method=method).values == pytest.approx([90 / 11, 130 / 11], abs=1e-6)


def test_one_sweep_is_marked_and_bounded():
    solution = dq.solve(SWAPPING, tol=1e-9, method="value-iteration", max_iterations=1)
    assert (solution.iterations, solution.converged) == (1, False)
    assert solution.values.tolist() == [0, 2]
    assert 130 / 11 - 2 <= solution.error_bound < 20


@every_method
def test_there_is_no_hidden_cap(method):
    looping = episodic(("A", "stay", "A", 1, -1), gamma=0.99)
    assert dq.solve(looping, method=method).start_value == pytest.approx(-100, abs=1e-6)


@every_method
def test_waiting_for_ever_is_worth_minus_infinity(method):
    solution = dq.solve(WAITING, method=method)
    assert (solution.value("A"), solution.action("A"), solution.action("T")) == (-5, "leave", None)
    assert dq.evaluate(WAITING, {"A": "wait"}, method=method).start_value == -np.inf


@every_method
@pytest.mark.parametrize(("prize", "value", "action"), [(1, 1, "finish"), (-1, 0, "idle")])
def test_idling_is_chosen_only_where_it_is_best(method, prize, value, action):
    mdp = episodic(("A", "idle", "A", 1, 0), ("A", "finish", "T", 1, prize))
    solution = dq.solve(mdp, method=method)
    assert (solution.value("A"), solution.action("A")) == (value, action)


def test_states_beside_a_trap_are_still_solved():
    risky = [("A", "risk", "trap", 0.01, 0), ("A", "risk", "T", 0.99, 100)]
    mdp = episodic(*risky, ("A", "pay", "T", 1, -2), ("trap", "stay", "trap", 1, -1), start="A")
    solution = dq.solve(mdp)
    assert (solution.start_value, solution.value("trap")) == (-2, -np.inf)
    assert solution.best_actions("A") == ["pay"]
    assert solution.q_value("A", "risk") == -np.inf


def test_a_tiny_cost_for_waiting_does_not_pass_for_convergence():
    mdp = episodic(
        ("A", "wait", "B", 1, -1e-12), ("B", "wait", "A", 1, -1e-12), ("A", "leave", "T", 1, -5)
    )
    solution = dq.solve(mdp)
    assert solution.action("A") == "leave"
    assert abs(solution.value("A") + 5) <= solution.error_bound <= 1e-6


def test_a_fair_bet_is_free_despite_rounding():
    bet = [("A", "bet", "A", 0.1, 2.7), ("A", "bet", "A", 0.9, -0.3)]
    assert dq.solve(episodic(*bet, ("A", "leave", "T", 1, -1))).value("A") == 0


@pytest.mark.parametrize(
    ("back", "message", "gain"),
    [(3, "unbounded", 2), (-0.5, "unbounded", 0.25), (-1, "no limit", 0)],
)
def test_loops_with_no_total_are_refused(back, message, gain):
    mdp = episodic(("in", "go", "A", 1, 0), ("A", "go", "B", 1, 1), ("B", "go", "A", 1, back))
    with pytest.raises(dq.InputError, match=f"{message}.*state '[AB]'.*discount.*horizon.*average"):
        dq.solve(mdp)
    assert dq.solve(mdp, criterion="average").gain == pytest.approx([gain] * 3)


@every_method
def test_the_undiscounted_lake_is_won_for_certain(method):
    lake = dq.load("FrozenLake8x8-v1", gamma=1)
    solution = dq.solve(lake, method=method)
    assert solution.value(0) == pytest.approx(1, abs=1e-6)
    assert dq.evaluate(lake, solution.policy).value(0) == pytest.approx(1, abs=1e-6)
    first_tied = {state: solution.best_actions(state)[0] for state in solution.policy}
    assert dq.evaluate(lake, first_tied).value(0) == 0


@every_method
def test_the_gambler_has_tied_stakes(method):
    solution = dq.solve("gambler", method=method)
    assert (solution.best_actions(51), solution.best_actions(64)) == ([1, 49], [11, 14, 36])
    assert solution.value(99) == pytest.approx(0.964333, abs=2e-6)


def test_policy_iteration_does_not_swap_ties_for_ever():
    assert dq.solve("FrozenLake8x8-v1", method="policy-iteration").iterations < 15


def test_illegal_actions_do_not_exist():
    mdp = episodic(("A", "pay", "T", 1, -2), ("B", "pay", "T", 1, 0), ("B", "earn", "T", 1, 1))
    assert dq.solve(mdp).q.tolist() == [[-2, -np.inf], [0, 0], [0, 1]]


def test_actions_that_differ_by_rounding_are_both_best():
    paid = {"x": 0.1 + 0.2, "y": 0.3, "z": 0.299}
    mdp = episodic(*(("A", action, "T", 1, reward) for action, reward in paid.items()))
    assert dq.solve(mdp, tol=1e-20).best_actions("A") == ["x", "y"]


@pytest.mark.parametrize(
    ("name", "gamma", "value"),
    [("FrozenLake-v1", 0.99, 0.542026), ("Taxi-v4", 0.99, 6.327464), ("CliffWalking-v1", 1, -13)],
)
def test_gymnasium_tables(name, gamma, value):
    mdp = dq.MDP.from_gymnasium(gymnasium.make(name), gamma=gamma)
    assert dq.solve(mdp).start_value == pytest.approx(value, abs=2e-6)


def test_two_rewards_for_one_next_state_are_averaged():
    mdp = dq.load("CliffWalkingSlippery-v1", gamma=0.9)
    np.testing.assert_allclose(dq.solve(mdp).q, optimal_q(mdp, 300), atol=1e-6)


def test_history_shows_the_textbooks_sweeps():
    grid = dq.load("small-gridworld")
    uniform = grid.legal / 4
    history = dq.evaluate(grid, uniform, method="value-iteration").history
    assert [each.values[1] for each in history[:3]] == [-1, -1.75, -2.4375]
    assert history[-1].values[1] == pytest.approx(-14, abs=1e-6)
    assert history[0].change == 1
    in_place = dq.evaluate(grid, uniform, method="in-place").history
    assert in_place[0].values[1:3].tolist() == [-1, -1.25]


def test_each_policy_in_the_history_earns_its_values():
    mdp = dq.load("FrozenLake-v1")
    history = dq.solve(mdp, method="policy-iteration").history
    assert len(history) > 1
    for each in history:
        np.testing.assert_allclose(dq.evaluate(mdp, each.policy).values, each.values, atol=1e-6)


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_a_warm_start_saves_the_work(gamma):
    mdp = random_mdp(1, gamma=gamma)
    cold = dq.solve(mdp, tol=1e-10)
    for initial in (
        cold,
        cold.values,
        cold.policy,
        dict(zip(mdp.states, cold.values, strict=True)),
    ):
        assert dq.solve(mdp, method="value-iteration", initial=initial).iterations == 0


def test_the_best_action_depends_on_the_steps_left():
    solution = dq.solve(WAITING, horizon=7)
    assert solution.values_by_step[:, 0].tolist() == [-5, -5, -5, -4, -3, -2, -1, 0]
    assert (solution.action("A"), solution.action("A", step=3)) == ("leave", "wait")
    assert solution.best_actions("A", step=2) == ["wait", "leave"]
    assert dq.evaluate(WAITING, {"A": "wait"}, horizon=7).start_value == -7


@pytest.mark.parametrize("step", [None, "", False, 0.5])
def test_a_step_that_is_no_whole_number_is_refused(step):
    with pytest.raises(dq.InputError, match="step must be a whole number"):
        dq.solve(WAITING, horizon=7).value("A", step)


def test_access_control_earns_the_textbooks_rate():
    solution = dq.solve("access-control", criterion="average")
    assert solution.start_value == pytest.approx(2.7476, abs=1e-4)
    assert [solution.best_actions((free, 2)) for free in (3, 4)] == [["reject"], ["accept"]]
    accepting = {state: "accept" if state[0] else "reject" for state in solution.policy}
    rate = dq.evaluate("access-control", accepting, criterion="average").start_value
    assert rate == pytest.approx(2.1814, abs=1e-4)


def test_progress_only_rises():
    shares = []
    dq.solve(SWAPPING, method="value-iteration", progress=shares.append)
    assert shares == sorted(shares)
    assert (shares[0], shares[-1]) == (0, 1)


def test_a_solution_can_be_sent_to_another_process():
    solution = dq.solve(WAITING)
    assert solution.best_actions("A") == pickle.loads(pickle.dumps(solution)).best_actions("A")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "value_iteration"}, "Did you mean 'value-iteration'"),
        ({"criterion": "mean"}, "Unknown criterion"),
        ({"criterion": "total"}, "needs gamma 1"),
        ({"criterion": "average", "horizon": 3}, "needs no horizon"),
        ({"criterion": "average", "method": "in-place"}, "does not apply"),
        ({"horizon": 0}, "at least 1"),
        ({"horizon": 10**13}, "GB"),
        ({"tol": 0}, "above 0"),
        ({"initial": [1, 2, 3]}, "each of the 2 states"),
        ({"initial": [1, np.nan]}, "each of the 2 states"),
        ({"max_iterations": 0}, "at least 1"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(dq.InputError, match=message):
        dq.solve(SWAPPING, **options)


def test_values_past_float64_are_refused():
    with pytest.raises(dq.InputError, match="too large"):
        dq.solve(episodic(("A", "stay", "A", 1, 1e308), gamma=0.9))


def test_a_policy_that_leaves_a_state_out_is_refused():
    with pytest.raises(dq.InputError, match=r"no legal action for state \(0, 1\)"):
        dq.evaluate(dq.maze("S.G"), {(0, 0): "right"})


def test_analysis_of_a_random_walk():
    walk = dq.load("random-walk")
    policy = dict.fromkeys(range(1, 6), "walk")
    assert dq.expected_visits(walk, policy) == pytest.approx([0, 1, 2, 3, 2, 1, 0])
    assert dq.episode_length(walk, policy) == pytest.approx(9)


def test_analysis_of_a_policy_that_never_ends():
    mdp = episodic(
        ("A", "on", "B", 1, -1), ("A", "off", "T", 1, -1), ("B", "on", "B", 1, -1), start="A"
    )
    policy = {"A": "on", "B": "on"}
    assert dq.expected_visits(mdp, policy).tolist() == [1, np.inf, 0]
    assert dq.episode_length(mdp, policy) == dq.regret(mdp, policy) == np.inf
    assert dq.reachable_states(mdp, policy) == ["A", "B"]
    assert dq.reachable_states(mdp) == ["A", "B", "T"]
    halved = mdp.replace(gamma=0.5)
    assert dq.expected_visits(halved, policy, discounted=True) == pytest.approx([1, 1, 0])
    assert dq.regret(halved, policy) == pytest.approx(1)
    assert dq.regret(mdp, policy, horizon=4) == 3
