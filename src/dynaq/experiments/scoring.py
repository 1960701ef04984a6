"""The exact values that learned ones are scored against."""

from functools import cached_property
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
        self.problem = problem
        self._optimal: dict[int, Floats] = {}

    @cached_property
    def mdps(self) -> list[MDP]:
        problem = self.problem
        return [*problem.phases.values()] if isinstance(problem, ChangingMDP) else [as_mdp(problem)]

    @cached_property
    def _changes(self) -> Ints:
        steps = self.problem.phases if isinstance(self.problem, ChangingMDP) else [0]
        return np.array(list(steps)[1:], np.int64)

    def phase(self, steps: Any) -> Any:
        """The position in `mdps` for each of `steps`."""
        return self._changes.searchsorted(steps)

    def exact_values(self, phase: int, policy: Any = None) -> Floats:
        """The state values of `policy`, or the optimal ones."""
        if policy is not None:
            return evaluate(self.mdps[phase], policy).values
        if phase not in self._optimal:
            self._optimal[phase] = solve(self.mdps[phase]).values
        return self._optimal[phase]

    def truths(self, policy: Any = None) -> Floats:
        """`exact_values` in each phase, with NaN in its terminal states."""
        return np.array(
            [
                np.where(mdp.terminal, np.nan, self.exact_values(phase, policy))
                for phase, mdp in enumerate(self.mdps)
            ]
        )

    def value_errors(self, values: Floats, steps: Ints, truths: Floats) -> Floats:
        """The root mean square error of each row of `values`, over non-terminal states."""
        truth = truths[self.phase(steps)]
        counted = ~np.isnan(truth)
        with np.errstate(over="ignore", invalid="ignore"):  # An agent's values may diverge.
            return np.sqrt(((values - truth) ** 2).mean(axis=1, where=counted))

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
