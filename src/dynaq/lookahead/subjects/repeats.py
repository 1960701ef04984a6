"""Remembering the steps of a Python simulator for as long as it shows no sign of chance.

All are forgotten for good once the simulator touches the generator that it is given. In case it
draws from elsewhere, so they are if a step that is taken again comes out differently, or if a
generator within the simulator's reach has moved.
"""

import pickle
import random
from typing import Any, NamedTuple

import numpy as np

from dynaq.core.arrays import Ints, Records
from dynaq.core.callbacks import Callback, call_back
from dynaq.core.parts import as_int, part
from dynaq.core.random import Random
from dynaq.lookahead.dynamics import Step
from dynaq.lookahead.subjects.snapshots import GENERATORS

#: Every step is taken again until so many have come out the same, and after that one in so many.
PROBATION, RETAKEN_ONE_IN = 128, 8
#: A step may be recalled only in its `era`. Each real move begins a new one.
STEP = np.dtype(
    [("state", "i8"), ("action", "i4"), ("era", "i4"), ("after", "i8"), ("reward", "f8")]
)
SLOTS = 2**20
#: The number of whichever state a rollout has reached, and of an episode's end.
ROAMING = -1
ACTIVE, ERA, RETAKEN, NEWEST_NODE, LAST_SLOT = range(5)


@part
class Repeats(NamedTuple):
    """States are numbered in the order in which they appear. A step may push another out."""

    steps: Records
    gauge: Ints
    coin: Random
    generators_are_still: Callback

    def slot(self, state: int, action: int) -> int:
        return (8 * state + action) & (SLOTS - 1)

    def holds(self, state: int, action: int) -> bool:
        step = self.steps[self.slot(state, action)]
        is_same = step["state"] == state and step["action"] == action
        return is_same and step["era"] == self.gauge[ERA]

    def spares(self, state: int, action: int) -> bool:
        """Whether this step may be recalled, and not taken."""
        if not (self.gauge[ACTIVE] and self.holds(state, action)):
            return False
        if self.gauge[RETAKEN] >= PROBATION and self.coin.below(RETAKEN_ONE_IN):
            return True
        self.gauge[RETAKEN] = count = self.gauge[RETAKEN] + 1
        if count >= PROBATION and count & (count - 1) == 0:
            self.gauge[ACTIVE] = call_back(self.generators_are_still, 0, ())
        return False

    def recalled(self, state: int, action: int) -> Step:
        step = self.steps[self.slot(state, action)]
        return as_int(step["after"]), step["reward"], step["after"] == ROAMING

    def note(self, state: int, action: int, after: int, reward: float) -> None:
        """See a step that was taken. It can be recalled once it is known to end or reach a node."""
        if self.gauge[ACTIVE]:
            self.gauge[LAST_SLOT] = slot = self.slot(state, action)
            step = self.steps[slot]
            if self.holds(state, action) and (step["after"] != after or step["reward"] != reward):
                self.gauge[ACTIVE] = 0
            step["state"], step["action"] = state, action
            step["after"], step["reward"] = after, reward
            step["era"] = self.gauge[ERA] if after <= self.gauge[NEWEST_NODE] else 0

    def note_node(self, state: int) -> None:
        """The last step's outcome has become a node."""
        self.gauge[NEWEST_NODE], self.steps[self.gauge[LAST_SLOT]]["era"] = state, self.gauge[ERA]


class _Untouched(random.Random):
    """At its first use it stops the remembering, and becomes an ordinary generator."""

    def __getattribute__(self, name: str) -> Any:
        self.__class__ = random.Random  # type: ignore[assignment]
        self.gauge[ACTIVE] = 0
        return getattr(self, name)


def watch(simulator: Any, seed: int) -> tuple[Repeats, random.Random]:
    """The simulator's remembered steps, and the generator that its steps must be given."""
    # With no node, nothing is remembered: searchers that grow no tree take every step.
    gauge = np.array([not getattr(simulator, "stochastic", False), 1, 0, ROAMING - 1, 0])
    given: Any = random.Random(seed)
    given.gauge, given.__class__ = gauge, _Untouched
    scopes = getattr(simulator, "__dict__", {}), getattr(simulator.step, "__globals__", {})
    own = [each for scope in scopes for each in scope.values() if isinstance(each, GENERATORS)]
    own = [each for each in own if not isinstance(each, random.SystemRandom)]  # It has no state.

    def positions() -> object:
        return random.getstate(), pickle.dumps([np.random.get_state(), own])  # noqa: NPY002

    first, steps = positions(), np.zeros(SLOTS if gauge[ACTIVE] else 1, STEP)
    coin = Random(np.zeros(1, np.uint64))
    return Repeats(steps, gauge, coin, Callback(lambda: positions() == first)), given
