"""A deterministic policy, and reading the forms in which users give one."""

import os
from collections.abc import ItemsView, Iterator, Mapping
from contextlib import suppress
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynaq.core.arrays import Bools, Floats, Ints, frozen
from dynaq.core.errors import InputError, nearest, number, whole
from dynaq.mdp.labels import Label
from dynaq.mdp.mdp import MDP
from dynaq.mdp.policy_rows import PolicyRows, read_rows
from dynaq.mdp.problem import Problem
from dynaq.mdp.table import SUM_TOLERANCE
from dynaq.tables.formats import is_frame

NO_ACTION = -1
NAMES = ("random", "optimal")
FORMS = (
    "'random', 'optimal', a result's .policy, {state: action}, {state: {action: probability}}, "
    "a function of the state, a (states, actions) array, or a file or frame with state and action "
    "columns"
)


class Policy(Mapping[Label, Label]):
    """Maps each non-terminal state to an action. `choices` holds the same as positions."""

    def __init__(self, problem: Problem, choices: Ints) -> None:
        self.states, self.actions = problem.states, problem.actions
        self.choices = choices

    def is_for(self, problem: Problem) -> bool:
        """Whether `choices` holds positions of that problem."""
        return (self.states, self.actions) == (problem.states, problem.actions)

    def __getitem__(self, state: Label) -> Label:
        position = self.states.find(state)
        if position is None or (choice := self.choices.item(position)) == NO_ACTION:
            raise KeyError(state)
        return self.actions.at(choice)

    def action(self, state: Label) -> Label:
        """The action in `state`, or None if it is terminal. An unknown state is refused."""
        choice = self.choices.item(self.states.known_position(state, "state"))
        return None if choice == NO_ACTION else self.actions.at(choice)

    def __iter__(self) -> Iterator[Label]:
        return map(self.states.at, np.flatnonzero(self.choices != NO_ACTION).tolist())

    def items(self) -> ItemsView[Label, Label]:
        # Looking each state up again would take several times as long.
        pairs = zip(self.states, self.choices.tolist(), strict=True)
        actions = list(self.actions)
        return {state: actions[choice] for state, choice in pairs if choice != NO_ACTION}.items()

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


def chosen_actions(policy: Policy) -> NDArray[Any]:
    """By state, the label of the action, or None where there is none."""
    return np.fromiter([*policy.actions, None], object)[policy.choices]  # NO_ACTION picks the last.


def reported_values(table: Floats, legal: Bools, terminal: Bools) -> Floats:
    """Action values as users see them: minus infinity where illegal, 0 in terminal states."""
    return np.where(legal, table, np.where(terminal, 0.0, -np.inf)[:, None])


def taken_pairs(mdp: MDP, policy: Any) -> tuple[Ints, Floats | None]:
    """The pairs that `policy` may take, and their chances unless it is a deterministic Policy."""
    if isinstance(policy, Policy) and policy.is_for(mdp):
        forms = mdp.forms
        wanted = policy.choices.astype(np.int32).repeat(np.diff(forms.first_pair))
        pairs = np.flatnonzero(wanted == forms.action)
        if len(pairs) == len(mdp.states) - np.count_nonzero(mdp.terminal):
            return pairs, None
    chances = pair_probabilities(mdp, policy)
    pairs = np.flatnonzero(chances)
    return pairs, chances[pairs]


def pair_probabilities(problem: Problem, policy: Any) -> Floats:
    """The chance of each legal pair, in order, under a policy in any of the FORMS but "optimal"."""
    owner, action = _legal_pairs(problem)
    if isinstance(policy, Policy) and policy.is_for(problem):
        chances = (policy.choices[owner] == action).astype(float)
    elif isinstance(policy, str) and policy == "random":
        return 1 / np.bincount(owner)[owner]
    else:
        width = len(problem.actions)
        states, actions, given = _entries(problem, checked_form(policy))
        acts = (given != 0) & ~problem.terminal[states]
        keys, given = states[acts] * width + actions[acts], given[acts]
        legal = owner * width + action
        pairs = np.searchsorted(legal, keys).clip(max=len(legal) - 1)
        if (wrong := (legal[pairs] != keys) | ~(given > 0)).any():
            state, taken = divmod(int(keys[wrong.argmax()]), width)
            named, place = repr(problem.actions[taken]), f"in state {problem.states[state]!r}"
            if (chance := given[wrong.argmax()]) > 0:
                raise InputError(f"The policy's action {named} is not legal {place}.")
            raise InputError(f"The policy gives {chance:g} to action {named} {place}.")
        chances = np.bincount(pairs, given, len(legal))
    totals = np.bincount(owner, chances, len(problem.states)) + problem.terminal
    if (wrong := abs(totals - 1) > SUM_TOLERANCE).any():
        label, total = problem.states[wrong.argmax()], totals[wrong.argmax()]
        if total == 0:
            raise InputError(f"The policy gives no legal action for state {label!r}.")
        raise InputError(f"The policy's probabilities in state {label!r} sum to {total:.10g}.")
    # Rows that are already as near as rounding allows stay put, so a saved table reads back exact.
    return chances / np.where(abs(totals - 1) < 1e-12, 1, totals)[owner]


def policy_table(problem: Problem, policy: Any) -> Floats:
    """`pair_probabilities` as (states, actions)."""
    table = np.zeros(problem.shape)
    table[problem.legal] = pair_probabilities(problem, policy)
    return table


def checked_form(policy: Any) -> Any:
    """`policy` if it has one of the FORMS, with a path as text and nested lists as an array."""
    if isinstance(policy, os.PathLike):
        policy = os.fspath(policy)
    if isinstance(policy, str):
        if policy not in NAMES and not Path(policy).suffix:
            hint = nearest(policy, NAMES)
            raise InputError(f"Unknown policy {policy!r}.{hint} A policy is {FORMS}.")
        return policy
    if isinstance(policy, Mapping | PolicyRows) or callable(policy) or is_frame(policy):
        return policy
    with suppress(TypeError, ValueError):
        if (chances := np.array(policy, float, order="C")).ndim == 2:
            return frozen(chances)
    raise InputError(f"A policy is {FORMS}. It cannot be {policy!r:.80}.")


def _legal_pairs(problem: Problem) -> tuple[Ints, Ints]:
    if not isinstance(problem, MDP):
        owner, action = np.nonzero(problem.legal)
        return owner, action
    forms = problem.forms  # A model with many rare actions has no room for `legal`.
    return np.arange(len(problem.states)).repeat(np.diff(forms.first_pair)), forms.action


def _entries(problem: Problem, policy: Any) -> tuple[Ints, Ints, Floats]:
    """The states, actions and chances that a policy names."""
    if isinstance(policy, str) or is_frame(policy):
        policy = read_rows(problem, policy)
    if isinstance(policy, PolicyRows):
        if policy.steps is not None:
            raise InputError("This policy changes with the step. Give the rows of one step.")
        return policy[:3]
    if isinstance(policy, np.ndarray):
        if policy.shape != problem.shape:
            raise InputError(f"The policy's array is {policy.shape}, but must be {problem.shape}.")
        rows, columns = np.nonzero(policy)
        return rows, columns, policy[rows, columns]
    if not isinstance(policy, Mapping):
        policy = {state: policy(state) for state in compress(problem.states, ~problem.terminal)}
    terminal, states, actions, given = problem.terminal.tolist(), [], [], []
    for state, choice in policy.items():
        if terminal[position := problem.states.position(state, "state")]:
            continue
        for action, chance in choice.items() if isinstance(choice, Mapping) else [(choice, 1.0)]:
            if not (isinstance(chance, float) and 0 <= chance <= 1):
                chance = number(f"The probability of {action!r} in state {state!r}", chance, 0, 1)
            if chance:
                states.append(position)
                actions.append(problem.actions.position(action, "action"))
                given.append(chance)
    return np.array(states, int), np.array(actions, int), np.array(given, float)


def read_once(problem: Problem, policy: Any) -> Any:
    """A file or frame as its rows or, if it has several steps, as a policy for each."""
    if not (is_frame(policy) or (isinstance(policy, str | os.PathLike) and policy not in NAMES)):
        return policy
    rows = read_rows(problem, checked_form(policy))
    if rows.steps is None:
        return rows
    steps, by_step = np.unique(rows.steps), []
    if (steps != np.arange(len(steps))).any() or not np.isin(rows.chances, (0, 1)).all():
        raise InputError("A policy by step needs the steps 0, 1, 2 and so on, and no chances.")
    order, pairs = rows.steps.argsort(kind="stable"), _legal_pairs(problem)
    for these in np.split(order, rows.steps[order].searchsorted(steps[1:])):
        one_step = PolicyRows(rows.states[these], rows.actions[these], rows.chances[these])
        chances = pair_probabilities(problem, one_step)
        owner, action = (column[chances > 0] for column in pairs)
        by_step.append(np.full(len(problem.states), NO_ACTION, np.int32))
        by_step[-1][owner] = action
    return PolicyByStep(problem, np.array(by_step))
