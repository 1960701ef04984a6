"""Finding the states and outcomes of a model that is written as a function."""

from array import array
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from dynaq.core.errors import InputError, whole
from dynaq.mdp.builders import Draft, bad_outcome, several, terminal_mask
from dynaq.mdp.labels import Label, Labels
from dynaq.mdp.table import Outcomes

MAX_STATES = 2_000_000
MAX_OUTCOMES = 200_000_000
#: A model with this many actions to a state is scouted, once it has this many outcomes.
SCOUT_ACTIONS, SCOUT_OUTCOMES = 5, 1_000_000


class _Model(NamedTuple):
    outcomes: Callable[[Label, Label], Any]
    actions: Callable[[Label], Iterable[Label]]
    is_terminal: Callable[[Label], Any]
    max_states: int
    max_outcomes: int


def draft_from_function(
    outcomes: Callable[[Label, Label], Iterable[tuple[Any, ...]]],
    actions: Iterable[Label] | Callable[[Label], Iterable[Label]],
    start: Any,
    terminal: Any,
    max_states: int,
    max_outcomes: int,
) -> Draft:
    always = () if callable(actions) else tuple(actions)
    model = _Model(
        outcomes,
        actions if callable(actions) else lambda state: always,
        terminal if callable(terminal) else set(several(terminal)).__contains__,
        whole("max_states", max_states, 1),
        whole("max_outcomes", max_outcomes, 1),
    )
    if not (starts := several(list(start) if isinstance(start, Mapping) else start)):
        raise InputError("from_function needs a start state to explore from.")
    rows, states, actions = _explore(model, starts)
    return Draft(rows, states, actions, terminal_mask(model.is_terminal, states))


def _explore(model: _Model, starts: list[Label]) -> tuple[Outcomes, Labels, Labels]:
    """Breadth first. The inner loop calls no function of ours, since it runs for every outcome."""
    outcomes, legal, is_terminal, max_states, max_outcomes = model
    queue = list(dict.fromkeys(starts))
    states = {state: position for position, state in enumerate(queue)}
    queued = dict(states)  # The others are seen only as an episode ends, or with no chance.
    actions: dict[Label, int] = {}
    pairs: list[int] = []  # The state, the action and the number of outcomes of each.
    targets: list[int] = []
    chances, rewards, endings = array("d"), array("d"), array("q")
    scouted = False
    for state in queue:
        if is_terminal(state):
            continue
        here = queued[state]
        for action in legal(state):
            listed = outcomes(state, action)
            if type(listed) is not list or not listed:
                listed = _as_list(state, action, listed)
            try:
                for outcome in listed:
                    match outcome:
                        case chance, target, reward:
                            ended = False
                        case chance, target, reward, ended:
                            if (False, True).index(ended):
                                endings.append(len(targets))
                        case _:
                            raise _not_outcomes(state, action, listed)
                    chances.append(chance)
                    rewards.append(reward)
                    if (position := queued.get(target)) is None:
                        position = states.setdefault(target, len(states))
                        if chance and not ended:
                            queued[target], fruitful = position, action
                            queue.append(target)
                    targets.append(position)
                pairs += here, actions.setdefault(action, len(actions)), len(listed)
            except InputError:
                raise
            except (TypeError, ValueError, OverflowError):
                raise bad_outcome(state, action, target, chance, reward, ended) from None
        if len(states) > max_states:
            raise _too_many("states", max_states, queue[-1])
        if len(targets) > max_outcomes:
            raise _too_many("outcomes", max_outcomes, queue[-1])
        if not scouted and len(targets) > SCOUT_OUTCOMES and len(queue) > len(starts):
            scouted = True
            if len(pairs) // 3 >= SCOUT_ACTIONS * (here + 1):
                _scout(model, queue[-1], fruitful)

    owners, chosen, counts = np.array(pairs, np.int32).reshape(-1, 3).T
    terminated = np.zeros(len(targets), bool)
    terminated[np.asarray(endings)] = True
    positions = owners.repeat(counts), chosen.repeat(counts), np.array(targets, np.int32)
    rows = Outcomes(*positions, np.asarray(chances), np.asarray(rewards), terminated)
    return rows, Labels(states), Labels(actions)


def _scout(model: _Model, start: Label, action: Label) -> None:
    """Explore by one action alone, which passes the limits far sooner if states have no bound."""

    def only(state: Label) -> list[Label]:
        return [each for each in model.actions(state) if each == action]

    _explore(model._replace(actions=only), [start])


def _as_list(state: Label, action: Label, returned: Any) -> list[Any]:
    if isinstance(returned, Iterable) and (listed := list(returned)):
        return listed
    raise _not_outcomes(state, action, returned)


def _not_outcomes(state: Label, action: Label, listed: Any) -> InputError:
    return InputError(
        f"State {state!r}, action {action!r}: the outcomes must be a list of (probability, "
        f"next_state, reward) with an optional terminated, not {listed!r}."
    )


def _too_many(name: str, limit: int, latest: Label) -> InputError:
    return InputError(
        f"Exploring found more than {limit:,} {name}, the latest state being {latest!r}. "
        f"Bound the states, or raise max_{name}."
    )
