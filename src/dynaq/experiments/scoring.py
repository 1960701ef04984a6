"""The exact values that learned ones are scored against."""

from typing import Any

import numpy as np

from dynaq.core.arrays import Floats, Ints
from dynaq.mdp.mdp import MDP, ChangingMDP
from dynaq.mdp.policy import Policy
from dynaq.mdp.problem import Problem
from dynaq.solvers import as_mdp, evaluate, solve


class Scorer:
    """Scores what was learned after some steps, on the MDP in which the last of them was taken."""

    def __init__(self, problem: Problem) -> None:
        phases = problem.phases if isinstance(problem, ChangingMDP) else {0: as_mdp(problem)}
        self.mdps: list[MDP] = list(phases.values())
        self._changes = np.array(list(phases)[1:], np.int64)
        self._exact: dict[tuple[int, bool], Floats] = {}

    def phase(self, steps: Any) -> Any:
        """The position in `mdps` for each of `steps`."""
        return self._changes.searchsorted(steps)

    def exact_values(self, phase: int, policy: Any = None) -> Floats:
        """The state values of `policy`, which is the same in each call, or the optimal ones."""
        key, mdp = (phase, policy is None), self.mdps[phase]
        if key not in self._exact:
            self._exact[key] = (solve(mdp) if policy is None else evaluate(mdp, policy)).values
        return self._exact[key]

    def optimal_values(self, steps: Ints) -> Floats:
        """The most that any policy is worth from the start."""
        phases, worth = self.phase(steps), np.zeros(len(self.mdps))
        for phase in np.unique(phases).tolist():
            starts = np.flatnonzero(self.mdps[phase].start)
            worth[phase] = self.mdps[phase].start[starts] @ self.exact_values(phase)[starts]
        return worth[phases]

    def policy_values(self, choices: Ints, steps: Ints) -> Floats:
        """The worth from the start of each policy along the last axis of `choices`."""
        known: dict[tuple[int, bytes], float] = {}
        worth = np.zeros(steps.size)
        policies = zip(self.phase(steps).flat, choices.reshape(steps.size, -1), strict=True)
        for position, (phase, policy) in enumerate(policies):
            if (key := (phase, policy.tobytes())) not in known:
                mdp = self.mdps[phase]
                known[key] = evaluate(mdp, Policy(mdp, policy)).start_value
            worth[position] = known[key]
        return worth.reshape(steps.shape)
