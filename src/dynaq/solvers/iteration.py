"""Value iteration and iterative policy evaluation (Sutton and Barto, sections 4.1 and 4.4).

Both sweep in place. A sweep that changes no value by more than d leaves every value within
d * gamma / (1 - gamma) of the truth.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dynaq.core.arrays import Floats, Ints
from dynaq.core.errors import InputError, number
from dynaq.core.kernels import kernel
from dynaq.mdp.labels import Label
from dynaq.mdp.mdp import MDP, ChangingMDP
from dynaq.mdp.policy import NO_ACTION, Policy, pair_probabilities
from dynaq.mdp.table import Table
from dynaq.problems.loading import load


@dataclass(frozen=True)
class Evaluation:
    """State values, each within `error_bound` of the truth."""

    mdp: MDP
    values: Floats
    error_bound: float

    @property
    def start_value(self) -> float:
        return float((self.mdp.start * self.values).sum())

    def value(self, state: Label) -> float:
        return float(self.values[self.mdp.states.position(state, "state")])


@dataclass(frozen=True)
class Solution(Evaluation):
    """Optimal values, and a policy that earns them."""

    policy: Policy

    def action(self, state: Label) -> Label:
        """The action to take in `state`, or None if it is terminal."""
        self.mdp.states.position(state, "state")
        return self.policy.get(state)


def as_mdp(problem: Any) -> MDP:
    """The one table of anything that `load` takes, or the reason that it has none."""
    problem = load(problem)
    if isinstance(problem, ChangingMDP):
        raise InputError(f"{problem.name} changes over time. Solve its .at(steps) or its .final.")
    if not isinstance(problem, MDP):
        raise InputError(getattr(problem, "why_stepped", f"{problem.name} has no table."))
    return problem


def solve(mdp: Any, tol: float = 1e-6) -> Solution:
    """The optimal values of a discounted MDP, to within `tol`."""
    mdp = as_mdp(mdp)
    values, bound, choices = _iterate(mdp, np.zeros(0), tol)
    return Solution(mdp, values, bound, Policy(mdp, choices))


def evaluate(mdp: Any, policy: Any, tol: float = 1e-6) -> Evaluation:
    """The values of a result's `.policy`, {state: action} or {state: {action: probability}}."""
    mdp = as_mdp(mdp)
    values, bound, _ = _iterate(mdp, pair_probabilities(mdp, policy), tol)
    return Evaluation(mdp, values, bound)


def _iterate(mdp: MDP, chances: Floats, tol: float) -> tuple[Floats, float, Ints]:
    tol, gamma = number("tol", tol, 0, above=True), mdp.gamma
    if gamma == 1:
        raise InputError("Exact values need a gamma below 1.")
    values, choices = np.zeros(len(mdp.states)), np.full(len(mdp.states), NO_ACTION)
    sweep = _sweep.bind(mdp.table, gamma, chances, values, choices, True)
    bound, forwards = np.inf, True
    while bound > tol / 2:  # Half, so that the policy's own values are within tol as well.
        change = sweep(mdp.table, gamma, chances, values, choices, forwards)
        bound, forwards = change * gamma / (1 - gamma), not forwards
        if change <= 2 * np.spacing(abs(values).max()):
            break
    return values, bound, choices


@kernel
def _sweep(
    table: Table, gamma: float, chances: Floats, values: Floats, choices: Ints, forwards: bool
) -> float:
    """Back up each state, by `chances` or, if there are none, by its best action."""
    change = 0.0
    for position in range(len(values)):
        state = position if forwards else len(values) - 1 - position
        value = 0.0
        for pair in range(table.first_pair[state], table.first_pair[state + 1]):
            if len(chances) and chances[pair] == 0:
                continue
            q = 0.0
            for i in range(table.first_outcome[pair], table.first_outcome[pair + 1]):
                future = 0.0 if table.terminated[i] else gamma * values[table.next_state[i]]
                q += table.probability[i] * (table.reward[i] + future)
            if len(chances):
                value += chances[pair] * q
            elif pair == table.first_pair[state] or q > value:
                value, choices[state] = q, table.action[pair]
        change = max(change, abs(value - values[state]))
        values[state] = value
    return change
