"""A deterministic policy, and reading the forms in which users give one."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from dynaq.core.arrays import Bools, Floats, Ints
from dynaq.core.errors import InputError, number
from dynaq.mdp.labels import Label
from dynaq.mdp.mdp import MDP
from dynaq.mdp.problem import Problem
from dynaq.mdp.table import SUM_TOLERANCE

NO_ACTION = -1


class Policy(Mapping[Label, Label]):
    """Maps each non-terminal state to an action. `choices` holds the same as positions."""

    def __init__(self, problem: Problem, choices: Ints) -> None:
        self.states, self.actions = problem.states, problem.actions
        self.choices = choices

    def __getitem__(self, state: Label) -> Label:
        position = self.states.find(state)
        if position is None or self.choices[position] == NO_ACTION:
            raise KeyError(state)
        return self.actions[self.choices[position]]

    def __iter__(self) -> Iterator[Label]:
        return map(self.states.at, np.flatnonzero(self.choices != NO_ACTION).tolist())

    def __len__(self) -> int:
        return int(np.count_nonzero(self.choices != NO_ACTION))

    def __repr__(self) -> str:
        shown = ", ".join(f"{state!r}: {self[state]!r}" for state in islice(self, 6))
        return f"Policy({{{shown}{', ...' if len(self) > 6 else ''}}})"


def reported_values(table: Floats, legal: Bools, terminal: Bools) -> Floats:
    """Action values as users see them: minus infinity where illegal, 0 in terminal states."""
    return np.where(legal, table, np.where(terminal, 0.0, -np.inf)[:, None])


def greedy_policy(problem: Problem, q: Floats) -> Policy:
    """The first best action of each state under reported values."""
    return Policy(problem, np.where(problem.terminal, NO_ACTION, q.argmax(axis=1)))


def pair_probabilities(mdp: MDP, policy: Any) -> Floats:
    """The chance of each legal pair under a Policy, {state: action} or {state: {action: p}}."""
    table = mdp.table
    if isinstance(policy, Policy) and (policy.states, policy.actions) == (mdp.states, mdp.actions):
        chances = (policy.choices[table.pair_states()] == table.action).astype(float)
    elif isinstance(policy, Mapping):
        chances = np.zeros(len(table.action))
        for state, choice in policy.items():
            if mdp.terminal[mdp.states.position(state, "state")]:
                continue
            for action, chance in choice.items() if isinstance(choice, Mapping) else [(choice, 1)]:
                if number(f"The probability of {action!r} in state {state!r}", chance, 0, 1):
                    chances[mdp.pair(state, action)] = chance
    else:
        raise InputError(
            "A policy is a result's .policy, {state: action} or {state: {action: probability}}, "
            f"not a {type(policy).__name__}."
        )
    totals = np.bincount(table.pair_states(), chances, len(mdp.states))
    if (wrong := (abs(totals - 1) > SUM_TOLERANCE) & ~mdp.terminal).any():
        state, total = mdp.states[wrong.argmax()], totals[wrong.argmax()]
        if total == 0:
            raise InputError(f"The policy gives no legal action for state {state!r}.")
        raise InputError(
            f"The policy's probabilities in state {state!r} sum to {total:.10g}, not 1."
        )
    return chances / totals[table.pair_states()]
