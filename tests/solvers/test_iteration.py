import numpy as np
import pytest
from helpers import dense, optimal_q, random_mdp
from hypothesis import given
from hypothesis import strategies as st

import dynaq as dq


@given(st.integers(0, 10**6))
def test_values_match_dense_linear_algebra(seed):
    mdp = random_mdp(seed)
    solution = dq.solve(mdp)
    best = optimal_q(mdp, 200).max(axis=1)
    np.testing.assert_allclose(solution.values, best, atol=1e-6)
    np.testing.assert_allclose(dq.evaluate(mdp, solution.policy).values, best, atol=2e-6)

    P, R = dense(mdp)
    chances = mdp.legal / np.maximum(mdp.legal.sum(axis=1, keepdims=True), 1)
    uniform = {s: dict(zip(mdp.actions, chances[i], strict=True)) for i, s in enumerate(mdp.states)}
    rewards = (chances * np.where(mdp.legal, R, 0)).sum(axis=1)
    exact = np.linalg.solve(np.eye(len(P)) - 0.8 * np.einsum("sa,sat->st", chances, P), rewards)
    np.testing.assert_allclose(dq.evaluate(mdp, uniform).values, exact, atol=1e-6)


def test_a_policy_that_leaves_a_state_out_is_refused():
    with pytest.raises(dq.InputError, match=r"no legal action for state \(0, 1\)"):
        dq.evaluate(dq.maze("S.G"), {(0, 0): "right"})
