"""Turning rows and functions into unchecked outcomes."""

from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from dynaq.core.arrays import Bools, Floats, frozen
from dynaq.core.errors import InputError, number, whole
from dynaq.mdp.labels import Label, Labels
from dynaq.mdp.table import SUM_TOLERANCE, Outcomes

MAX_STATES = 2_000_000
MAX_OUTCOMES = 200_000_000


class Draft(NamedTuple):
    """An MDP before validation."""

    outcomes: Outcomes
    states: Labels
    actions: Labels
    terminal: Bools


class Collector:
    """Gathers labelled outcomes, numbering states and actions as they first appear."""

    def __init__(self) -> None:
        self.states: dict[Hashable, int] = {}
        self.actions: dict[Hashable, int] = {}
        self._columns: list[array[Any]] = [array(code) for code in "iiiddb"]

    def add(
        self,
        state: Label,
        action: Label,
        next_state: Label,
        probability: float,
        reward: float,
        terminated: bool = False,
    ) -> None:
        states, actions, columns = self.states, self.actions, self._columns
        try:
            columns[0].append(states.setdefault(state, len(states)))
            columns[1].append(actions.setdefault(action, len(actions)))
            columns[2].append(states.setdefault(next_state, len(states)))
            columns[3].append(probability)
            columns[4].append(reward)
            columns[5].append((False, True).index(terminated))
        except (TypeError, ValueError, OverflowError):
            raise InputError(
                f"State {state!r}, action {action!r}: labels must be hashable, probability and "
                f"reward numbers, and terminated True or False. Got next state {next_state!r}, "
                f"probability {probability!r}, reward {reward!r}, terminated {terminated!r}."
            ) from None

    def add_state(self, state: Label, lists: list[tuple[Label, list[Any]]]) -> Iterable[Label]:
        """Add each action's list of (probability, next_state, reward[, terminated]) in one go.

        Returns the states in which an episode may go on.
        """
        states, actions, columns = self.states, self.actions, self._columns
        rows = [outcome for _, listed in lists for outcome in listed]
        if not rows:
            return ()
        try:
            chances, targets, rewards, *_ = zip(*rows, strict=False)
            ended = [len(row) == 4 and (False, True).index(row[3]) for row in rows]
            columns[0].fromlist([states[state]] * len(rows))
            for action, listed in lists:
                columns[1].fromlist([actions.setdefault(action, len(actions))] * len(listed))
            columns[2].fromlist([states.setdefault(target, len(states)) for target in targets])
            columns[3].fromlist(list(chances))
            columns[4].fromlist(list(rewards))
            columns[5].fromlist(ended)
        except (TypeError, ValueError, OverflowError):
            for action, listed in lists:  # One at a time, to name the faulty outcome.
                for chance, target, *rest in listed:
                    self.add(state, action, target, chance, *rest)
            raise
        if any(ended):
            chances = tuple(p and not end for p, end in zip(chances, ended, strict=True))
        return compress(targets, chances)

    def __len__(self) -> int:
        return len(self._columns[0])

    def draft(self, terminal: Any = None) -> Draft:
        *columns, terminated = map(np.asarray, self._columns)
        states = Labels(self.states)
        outcomes = Outcomes._make([*columns, terminated.view(bool)])
        return Draft(outcomes, states, Labels(self.actions), terminal_mask(terminal, states))


def draft_from_rows(rows: Iterable[Iterable[Any]], terminal: Any) -> Draft:
    collector = Collector()
    for position, row in enumerate(rows, start=1):
        fields = tuple(row) if isinstance(row, Iterable) and not isinstance(row, str) else ()
        if len(fields) not in (5, 6) or isinstance(row, Mapping):
            raise InputError(
                f"Row {position} is {row!r}, not (state, action, next_state, probability, reward) "
                "with an optional terminated."
            )
        collector.add(*fields)
    return collector.draft(terminal)


def draft_from_function(
    outcomes: Callable[[Label, Label], Iterable[tuple[Any, ...]]],
    actions: Iterable[Label] | Callable[[Label], Iterable[Label]],
    start: Any,
    terminal: Any,
    max_states: int,
    max_outcomes: int,
) -> Draft:
    max_states = whole("max_states", max_states, 1)
    max_outcomes = whole("max_outcomes", max_outcomes, 1)
    always = () if callable(actions) else tuple(actions)
    is_terminal = terminal if callable(terminal) else set(_several(terminal)).__contains__
    collector = Collector()
    queue = _several(list(start) if isinstance(start, Mapping) else start)
    if not queue:
        raise InputError("from_function needs a start state to explore from.")
    queued = set(queue)
    for state in queue:  # Breadth first: the list grows as states are found.
        collector.states.setdefault(state, len(collector.states))
        if is_terminal(state):
            continue
        legal = actions(state) if callable(actions) else always
        lists = [(action, _listed(outcomes, state, action)) for action in legal]
        for next_state in collector.add_state(state, lists):
            if next_state not in queued:
                queued.add(next_state)
                queue.append(next_state)
        for name, count, limit in (
            ("states", len(collector.states), max_states),
            ("outcomes", len(collector), max_outcomes),
        ):
            if count > limit:
                raise InputError(
                    f"Exploring found more than {limit:,} {name}, the latest state being "
                    f"{queue[-1]!r}. Bound the states, or raise max_{name}."
                )
    return collector.draft(is_terminal)


def _listed(outcomes: Callable[[Label, Label], Any], state: Label, action: Label) -> list[Any]:
    """The outcomes of a pair, each of three items or each of four."""
    listed = returned = outcomes(state, action)
    if type(returned) is not list:
        listed = list(returned) if isinstance(returned, Iterable) else []
    if set(map(type, listed)) == {tuple} and set(map(len, listed)) == {3}:
        return listed[:]
    if not listed or not all(isinstance(o, tuple | list) and len(o) in (3, 4) for o in listed):
        raise InputError(
            f"State {state!r}, action {action!r}: the outcomes must be a list of (probability, "
            f"next_state, reward) with an optional terminated, not {listed or returned!r}."
        )
    return [(*outcome, False)[:4] for outcome in listed]


def as_floats(name: str, values: Any) -> Floats:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is not a rectangular array of numbers: {error}") from None


def _several(labels: Any) -> list[Label]:
    """A list, set, range or array of labels, or a single one. A tuple is a single label."""
    if isinstance(labels, np.ndarray):
        return list(labels.ravel().tolist())
    if isinstance(labels, Iterable) and not isinstance(labels, str | bytes | tuple | frozenset):
        return list(labels)
    return [] if labels is None else [labels]


def terminal_mask(terminal: Any, states: Labels) -> Bools:
    """`terminal` is one label, several, a function of the state, or a boolean array."""
    if callable(terminal):
        return np.array([bool(terminal(state)) for state in states], bool)
    if isinstance(terminal, np.ndarray) and terminal.dtype == bool:
        if terminal.shape != (len(states),):
            raise InputError(f"terminal has shape {terminal.shape}, not ({len(states)},).")
        return terminal
    if isinstance(terminal, tuple | frozenset) and terminal not in states:
        terminal = list(terminal)
    mask = np.zeros(len(states), bool)
    mask[[states.position(label, "terminal state") for label in _several(terminal)]] = True
    return mask


def start_distribution(start: Any, states: Labels, terminal: Bools) -> Floats:
    """`start` is one label, several, {label: probability}, an array of probabilities, or None."""
    weights = np.zeros(len(states))
    if start is None:
        weights[~terminal] = 1 / np.count_nonzero(~terminal)
    elif isinstance(start, np.ndarray) and start.dtype.kind == "f":
        if start.shape != weights.shape or not (start >= 0).all():
            raise InputError(f"An array for start must hold {len(states)} probabilities.")
        weights[:] = start
    elif isinstance(start, Mapping):
        for label, chance in start.items():
            position = states.position(label, "start state")
            weights[position] = number(f"The probability of starting in {label!r}", chance, 0, 1)
    else:
        labels = _several(start)
        if len(labels) == len(states) and any(isinstance(label, float) for label in labels):
            if not all(isinstance(state, float) for state in states):
                return start_distribution(as_floats("start", labels), states, terminal)
        for label in labels:
            weights[states.position(label, "start state")] += 1 / len(labels)
    if abs(weights.sum() - 1) > SUM_TOLERANCE:
        raise InputError(f"The start probabilities sum to {weights.sum():.10g}, not 1.")
    if not weights[~terminal].any():
        label = states[int(weights.argmax())]
        raise InputError(f"The start state {label!r} is terminal, so there is nothing to decide.")
    return frozen(weights / weights.sum())
