import numpy as np
import pytest
from helpers import dense, random_mdp

import dynaq as dq
from dynaq.solvers.start_values import start_values

PROBLEMS = [
    *(random_mdp(seed, 30, gamma=gamma) for seed, gamma in enumerate([0, 0.5, 0.99, 1])),
    random_mdp(4, start={0: 0.5, "end": 0.5}),
    dq.load("branching", states=100, branching=1),
    dq.load("branching", states=100, branching=5),
    dq.maze("S.G"),
    dq.maze("S.G", slip=0.2).replace(gamma=1 - 1e-7),
]


@pytest.mark.parametrize("mdp", PROBLEMS, ids=repr)
def test_start_values_agree_with_linear_algebra(mdp):
    (P, R), states = dense(mdp), np.arange(len(mdp.states))
    choices = (np.random.default_rng(0).random((20, *mdp.shape)) * mdp.legal).argmax(axis=2)
    exact = [
        mdp.start @ np.linalg.solve(np.eye(len(P)) - mdp.gamma * P[states, row], R[states, row])
        for row in choices
    ]
    assert start_values(mdp, np.where(mdp.terminal, -1, choices)) == pytest.approx(exact, abs=1e-6)
