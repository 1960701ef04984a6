"""A simulator written in plain Python. Compiled code sees a number for each state and action."""

import itertools
import math
import random as stdlib_random
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dynaq.core.callbacks import Callback, call_back
from dynaq.core.errors import InputError, flag, number
from dynaq.core.parts import part
from dynaq.core.random import Random
from dynaq.lookahead.compiled_simulators import called, checked_step, raised, require_methods
from dynaq.lookahead.dynamics import Step
from dynaq.lookahead.playouts import Play
from dynaq.lookahead.snapshots import hashes_contents, size_of, snapshot
from dynaq.lookahead.subjects import MOST_ACTIONS, Subject
from dynaq.lookahead.tree import NODES, Tree
from dynaq.mdp.labels import Label

#: The number of whichever state a rollout has reached.
ROAMING = -1
#: The dictionary entries, tuples and lists that hold one state.
OVERHEAD_BYTES = 600


@part
class PythonDynamics(NamedTuple):
    on_n_actions: Callback
    on_action: Callback
    on_step: Callback
    on_turn: Callback
    on_kept: Callback

    def n_actions(self, state: int) -> int:
        return call_back(self.on_n_actions, 0, (state,))

    def action(self, state: int, position: int) -> int:
        return call_back(self.on_action, 0, (state, position))

    def step(self, state: int, action: int, random: Random) -> Step:
        return call_back(self.on_step, (0, 0.0, False), (state, action))

    def turn(self, state: int) -> int:
        return call_back(self.on_turn, 0, (state,))

    def kept(self, state: int) -> int:
        return call_back(self.on_kept, 0, (state,))


@part
class PythonPlay(NamedTuple):
    """Random play with one call of Python to a step."""

    on_step: Callback

    def enter(self, state: int) -> int:
        return state

    def step(self, place: int, random: Random) -> Step:
        reward, terminated = call_back(self.on_step, (0.0, False), (place,))
        return ROAMING, reward, terminated

    def state(self, place: int) -> int:
        return place


class PythonSubject(Subject):
    """It holds the states of the tree's nodes, and the latest state that any step has produced.

    If the simulator has `copy`, its `step` may change a state. The latest is then stepped as it
    is, and a node's state is copied first.
    """

    holds_gil = True

    def __init__(self, simulator: Any, seed: int) -> None:
        require_methods(simulator, "actions(state)", "step(state, action, random)")
        self.simulator, self.random = simulator, stdlib_random.Random(seed)
        name = getattr(simulator, "name", None)
        self.name = name if isinstance(name, str) else type(simulator).__name__
        self.gamma = number("gamma", getattr(simulator, "gamma", 1.0), 0, 1)
        self.players = 2 if hasattr(simulator, "turn") else 1
        self.deterministic = flag("deterministic", getattr(simulator, "deterministic", False))
        self._has_key = hasattr(simulator, "key")
        self._copy = getattr(simulator, "copy", None)
        self._shown = getattr(simulator, "shown", lambda state: state)
        self._numbers = itertools.count()
        self._held: dict[int, Any] = {}
        self._outcomes: dict[Hashable, int] = {}  # Under (state, action, key of the next state).
        self._steps: dict[tuple[int, int], Step] = {}  # Those that need not be taken again.
        self._latest: Any = None
        self._latest_reward = 0.0
        self._latest_number: int | None = None
        self._latest_origin: Any = None
        self._listed: tuple[int | None, Sequence[Label]] = None, ()
        self._action_labels: list[Label] = []
        self._action_numbers: dict[Label, int] = {}
        methods: Any = self._n_actions, self._action, self._step, self._turn, self._kept
        self.dynamics = PythonDynamics(*map(Callback, methods))

    def start(self, random: Random) -> int:
        require_methods(self.simulator, "start(random)", otherwise="Or pass the state to search.")
        return self.entered(called(self.simulator, "start", self.random))

    def entered(self, label: Label, state: int | None = None) -> int:
        state = next(self._numbers) if state is None else state
        self._held[state] = self.own(label)
        self._latest_number, self._listed = None, (None, ())
        size = getattr(self.simulator, "state_bytes", None) or 2 * size_of(self.contents(label))
        self.state_bytes = OVERHEAD_BYTES + size
        return state

    def outcome(self, state: int, action: int, label: Label) -> int:
        known = self._outcomes.get((state, action, self.key(label)))
        if known is None and (step := self._steps.get((state, action))) and not step[2]:
            known = step[0] if self.key(self._held[step[0]]) == self.key(label) else None
        return self.entered(label, known)

    def forget_all_but(self, tree: Tree) -> None:
        wanted = set(tree.states[: tree.used[NODES]].view(np.int64).tolist())
        self._held = {state: held for state, held in self._held.items() if state in wanted}
        self._outcomes = {
            origin: state
            for origin, state in self._outcomes.items()
            if state in wanted and origin[0] in wanted  # type: ignore[index]
        }
        self._steps = {pair: step for pair, step in self._steps.items() if pair[0] in wanted}
        self._latest_number = None

    def held(self, state: int) -> Any:
        return self._latest if state == self._latest_number else self._held[state]

    def label(self, state: int) -> Label:
        return self._shown(self.held(state))

    def labeller(self) -> Callable[[int], Label]:
        return partial(lambda held, state: self._shown(held[state]), self._held)

    def action_label(self, action: int) -> Label:
        return self._action_labels[action]

    def legal(self, state: int) -> dict[Label, int]:
        return {action: self.number_of(action) for action in self.actions(self.held(state))}

    def random_play(self) -> Play:
        return PythonPlay(Callback(self._random_step))

    def own(self, held: Any) -> Any:
        """A state that may be stepped without harm to `held`."""
        return called(self.simulator, "copy", held) if self._copy else held

    def key(self, held: Any) -> Hashable:
        if self._has_key or not hashes_contents(held):
            return self.contents(held)
        try:
            hash(held)
        except TypeError:
            return self.contents(held)
        return held

    def contents(self, held: Any) -> Hashable:
        return snapshot(called(self.simulator, "key", held) if self._has_key else held)

    def actions(self, held: Any) -> Sequence[Label]:
        try:
            actions = self.simulator.actions(held)
            if type(actions) not in (list, tuple, range):
                # The order of a set changes from one process to the next.
                unordered = isinstance(actions, set | frozenset)
                actions = sorted(actions, key=repr) if unordered else list(actions)
        except Exception as error:
            raise raised(self.name, "actions", (held,), error) from error
        return actions

    def sampled(self, held: Any, action: Label) -> tuple[Any, float, bool]:
        try:
            step = self.simulator.step(held, action, self.random)
        except Exception as error:
            raise raised(self.name, "step", (held, action), error) from error
        try:
            if len(step) == 3 and math.isfinite(step[1]) and type(step[2]) is bool:
                return step
        except (TypeError, KeyError):
            pass
        return checked_step(self.name, held, action, step)

    def turn(self, held: Any) -> int:
        turn = called(self.simulator, "turn", held) if self.players == 2 else 0
        if turn not in (0, 1):
            raise InputError(f"{self.name}.turn({held!r}) is {turn!r}, and it must be 0 or 1.")
        return int(turn)

    def stranded(self, held: Any) -> InputError:
        return InputError(
            f"{self.name}.actions({held!r}) is empty. If the episode is over there, the step that "
            "led there must return terminated=True."
        )

    def number_of(self, action: Label) -> int:
        try:
            found = self._action_numbers.setdefault(action, len(self._action_labels))
        except TypeError:
            raise InputError(
                f"{self.name} has the action {action!r}, which is not hashable."
            ) from None
        if found == len(self._action_labels):
            self._action_labels.append(action)
        return found

    def _n_actions(self, state: int) -> int:
        self._listed = state, self.actions(self.held(state))
        if not (count := len(self._listed[1])):
            raise self.stranded(self.held(state))
        if count > MOST_ACTIONS:
            raise InputError(
                f"{self.name} has {count:,} actions, and the limit is {MOST_ACTIONS:,}."
            )
        return count

    def _action(self, state: int, position: int) -> int:
        """It is only ever called after `_n_actions` of the same state."""
        return self.number_of(self._listed[1][position])

    def step(self, state: int, action: int, random: Random) -> Step:
        after, reward, terminated = self._step(state, action)
        if terminated and after == ROAMING:  # Remembered, but its state was not kept.
            del self._steps[state, action]
            return self.step(state, action, random)
        return after if after in self._held else self._kept(after), reward, terminated

    def _turn(self, state: int) -> int:
        return self.turn(self.held(state))

    def _step(self, state: int, action: int) -> Step:
        if self.deterministic and (step := self._steps.get((state, action))):
            return step
        held = self._latest if state == self._latest_number else self.own(self._held[state])
        self._latest, reward, terminated = self.sampled(held, self._action_labels[action])
        known: int | None = None
        origin: Any = None
        if state not in self._held:
            pass  # A rollout's step, which no node will hold.
        elif not self.deterministic and not terminated:
            origin = state, action, self.key(self._latest)
            known = self._outcomes.get(origin)
        elif self.deterministic:
            origin = state, action
            if terminated:
                self._steps[origin] = ROAMING, reward, True
        self._latest_number = after = next(self._numbers) if known is None else known
        self._latest_origin, self._latest_reward = origin, reward
        return after, reward, terminated

    def _kept(self, state: int) -> int:
        self._held[state] = self.own(self._latest)
        if self._latest_origin and self.deterministic:
            self._steps.setdefault(self._latest_origin, (state, self._latest_reward, False))
        elif self._latest_origin:
            self._outcomes[self._latest_origin] = state
        return state

    def _random_step(self, state: int) -> tuple[float, bool]:
        held = self._latest if state == self._latest_number else self.own(self._held[state])
        if not (actions := self.actions(held)):
            raise self.stranded(held)
        turn = self.turn(held) if self._copy else None  # Otherwise it is asked only if it matters.
        action = actions[int(self.random.random() * len(actions))]
        self._latest, reward, terminated = self.sampled(held, action)
        self._latest_number = ROAMING
        if reward and (self.turn(held) if turn is None else turn):
            return -reward, terminated
        return reward, terminated
