import numpy as np
import pytest
from scipy import sparse

import dynaq as dq


def swapping():
    return sparse.csr_array([[0.75, 0.25], [0.25, 0.75]]), np.array([[0.0], [2.0]])


def test_later_edits_to_the_arrays_change_nothing():
    P, R = swapping()
    mdp = dq.MDP.from_arrays(P, R, gamma=0.9)
    P.data[:], P.indices[:], P.indptr[:], R[:] = 7, 10**9, 10**9, np.nan
    assert dq.solve(mdp).values == pytest.approx([90 / 11, 130 / 11])
    assert mdp.outcomes(1, 0) == [(0.25, 0, 2, False), (0.75, 1, 2, False)]


@pytest.mark.parametrize(
    ("column", "position", "value", "message"),
    [
        ("indices", 3, 2, "not a valid sparse matrix"),
        ("indices", 3, -1, "not a valid sparse matrix"),
        ("indptr", 1, 10**9, "not a valid sparse matrix"),
        ("indptr", 2, 10**9, "not a valid sparse matrix"),
        ("data", 3, 0.65, "State 1, action 0.*sum to 0.9"),
        ("data", 3, -0.75, "State 1, action 0: -0.75"),
        ("data", 3, np.nan, "State 1, action 0: nan"),
    ],
)
@pytest.mark.parametrize("terminal", [None, []])
def test_a_damaged_matrix_is_refused(column, position, value, message, terminal):
    P, R = swapping()
    getattr(P, column)[position] = value
    with pytest.raises(dq.InputError, match=message):
        dq.MDP.from_arrays(P, R, gamma=0.9, terminal=terminal)


@pytest.mark.parametrize("reward", [np.nan, np.inf])
def test_a_bad_reward_is_named(reward):
    with pytest.raises(dq.InputError, match=f"State 1, action 0: {reward} is not a valid reward"):
        dq.MDP.from_arrays(swapping()[0], [0, reward], gamma=0.9)


def test_a_stored_zero_is_not_an_outcome():
    P, R = swapping()
    P.data[:2] = 1, 0
    assert len(dq.MDP.from_arrays(P, R, gamma=0.9).outcomes(0, 0)) == 1
    assert P.nnz == 4


@pytest.mark.parametrize("form", [sparse.coo_array, sparse.csc_matrix, sparse.lil_array])
def test_other_formats_and_float32_are_read(form):
    P = form(np.full((3, 3), 1 / 3, np.float32))
    assert dq.solve(dq.MDP.from_arrays(P, np.ones(3), gamma=0.99)).values == pytest.approx(100)


def test_a_state_with_no_legal_action_must_be_declared_terminal():
    P, R = swapping()[0], [1, -np.inf]
    with pytest.raises(dq.InputError, match="State 0, action 0 leads to state 1, which has no"):
        dq.MDP.from_arrays(P, R, gamma=1)
    assert dq.solve(dq.MDP.from_arrays(P, R, gamma=1, terminal=[1])).value(0) == pytest.approx(4)


def test_a_function_with_too_many_outcomes_is_refused():
    def outcomes(state, action):
        return [(0.01, state + 1, 0)] * 100

    with pytest.raises(dq.InputError, match=r"more than 1,000 outcomes.*max_outcomes"):
        dq.MDP.from_function(outcomes, [0], start=0, gamma=1, max_outcomes=1000)
