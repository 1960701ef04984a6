import gc

import numpy as np
import pytest
from helpers import random_mdp

import dynaq as dq
from dynaq.mdp.lazy_kernel import lazy_kernel


def test_a_kernel_is_compiled_once_its_work_is_large_or_has_added_up(monkeypatch):
    def total(values):
        return values.sum(), len(values)

    monkeypatch.setattr(lazy_kernel, "bind", lambda *_: lambda values: "compiled")
    small, large = np.ones(3), np.ones(lazy_kernel.allowance + 1)
    by_size, by_count = lazy_kernel(total), lazy_kernel(total)
    assert repr([by_size(each) for each in (small, large)]) == "[(3.0, 3), 'compiled']"
    assert "compiled" in (by_count(small) for _ in range(lazy_kernel.allowance))


def answers():
    mdps = [random_mdp(seed, gamma=gamma) for seed in range(4) for gamma in (0.9, 1)]
    mdps += [dq.load("FrozenLake-v1", gamma=1), dq.load("cliff", columns=4), dq.maze("S#G\n...")]
    mdps.append(dq.MDP.from_arrays(np.full((2, 2, 2), 0.4999999), [[1, 2], [3, 0]], 0.9))
    for mdp in mdps:
        for options in ({}, {"method": "modified-policy-iteration"}, {"criterion": "average"}):
            solution = dq.solve(mdp, **options)
            yield solution.values.tolist(), solution.policy.choices.tolist(), solution.error_bound


def test_interpreted_and_compiled_solutions_are_the_same_to_the_bit(monkeypatch):
    dq.solve(dq.maze("SG"))  # Imports them all.
    kernels = [each for each in gc.get_objects() if type(each) is lazy_kernel]
    for each in kernels:
        monkeypatch.setattr(each, "allowance", 0)
    compiled = list(answers())
    for each in kernels:
        monkeypatch.setattr(each, "allowance", np.inf)
        monkeypatch.setattr(each, "_bound", None)
    monkeypatch.setattr(lazy_kernel, "bind", lambda *_: pytest.fail("It was compiled."))
    assert list(answers()) == compiled
