"""A deterministic policy, and reading the forms in which users give one."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import numpy as np

from dynaq.core.arrays import Bools, Floats, Ints
from dynaq.core.errors import InputError, number, whole
from dynaq.mdp.builders import as_floats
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


class PolicyByStep(Policy):
    """A policy for each step up to a horizon. As a mapping, it is that of the first step."""

    def __init__(self, problem: Problem, choices_by_step: Ints) -> None:
        super().__init__(problem, choices_by_step[0])
        self._problem, self.choices_by_step = problem, choices_by_step
        self.horizon = len(choices_by_step)

    def at(self, step: int) -> Policy:
        """The policy once `step` steps have been taken."""
        return Policy(self._problem, self.choices_by_step[whole("step", step, 0, self.horizon - 1)])


def reported_values(table: Floats, legal: Bools, terminal: Bools) -> Floats:
    """Action values as users see them: minus infinity where illegal, 0 in terminal states."""
    return np.where(legal, table, np.where(terminal, 0.0, -np.inf)[:, None])


def taken_pairs(mdp: MDP, policy: Any) -> tuple[Ints, Floats | None]:
    """The pairs that `policy` may take, and their chances unless it is a deterministic Policy."""
    if isinstance(policy, Policy) and (policy.states, policy.actions) == (mdp.states, mdp.actions):
        forms = mdp.forms
        wanted = policy.choices.astype(np.int32).repeat(np.diff(forms.first_pair))
        pairs = np.flatnonzero(wanted == forms.action)
        if len(pairs) == len(mdp.states) - np.count_nonzero(mdp.terminal):
            return pairs, None
    chances = pair_probabilities(mdp, policy)
    pairs = np.flatnonzero(chances)
    return pairs, chances[pairs]


def pair_probabilities(mdp: MDP, policy: Any) -> Floats:
    """The chance of each legal pair.

    `policy` is a Policy, {state: action}, {state: {action: p}}, or (states, actions) probabilities.
    """
    action = mdp.forms.action
    owner = np.arange(len(mdp.states)).repeat(np.diff(mdp.forms.first_pair))
    if isinstance(policy, Policy) and (policy.states, policy.actions) == (mdp.states, mdp.actions):
        chances = (policy.choices[owner] == action).astype(float)
    elif isinstance(policy, Mapping):
        chances = _from_mapping(mdp, policy, owner)
    elif isinstance(policy, np.ndarray) and policy.shape == mdp.shape:
        chances = as_floats("The policy", policy)[owner, action]
        if not (valid := chances >= 0).all():
            state, chance = mdp.states[owner[valid.argmin()]], chances[valid.argmin()]
            raise InputError(f"The policy has a probability of {chance} in state {state!r}.")
    else:
        raise InputError(
            "A policy is a result's .policy, {state: action}, {state: {action: probability}} or an "
            f"array of probabilities of shape {mdp.shape}, not this {type(policy).__name__}."
        )
    totals = np.bincount(owner, chances, len(mdp.states))
    if (wrong := (abs(totals - 1) > SUM_TOLERANCE) & ~mdp.terminal).any():
        state, total = mdp.states[wrong.argmax()], totals[wrong.argmax()]
        if total == 0:
            raise InputError(f"The policy gives no legal action for state {state!r}.")
        raise InputError(
            f"The policy's probabilities in state {state!r} sum to {total:.10g}, not 1."
        )
    return chances / totals[owner]


def _from_mapping(mdp: MDP, policy: Mapping[Label, Any], owner: Ints) -> Floats:
    terminal, width, keys, given = mdp.terminal.tolist(), len(mdp.actions), [], []
    for state, choice in policy.items():
        if terminal[position := mdp.states.position(state, "state")]:
            continue
        for action, chance in choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)]:
            if not (isinstance(chance, float) and 0 <= chance <= 1):
                chance = number(f"The probability of {action!r} in state {state!r}", chance, 0, 1)
            if chance:
                keys.append(position * width + mdp.actions.position(action, "action"))
                given.append(chance)
    legal = owner * width + mdp.forms.action
    pairs = np.searchsorted(legal, keys).clip(max=len(legal) - 1)
    if (illegal := legal[pairs] != keys).any():
        state, action = divmod(keys[illegal.argmax()], width)
        mdp.pair(mdp.states[state], mdp.actions[action])  # Raises the usual error.
    chances = np.zeros(len(legal))
    chances[pairs] = given
    return chances
