"""Prioritized sweeping (Sutton and Barto, section 8.4)."""

from typing import Any, NamedTuple

import numpy as np

from dynaq.core.arrays import Floats
from dynaq.core.heap import Heap
from dynaq.core.kernels import kernel
from dynaq.core.parts import as_int, compilable, part
from dynaq.mdp.problem import Transition
from dynaq.planning.backups import denoised
from dynaq.planning.planner import Planned, Planner


@compilable
def worth(update: Any, state: int, action: int) -> tuple[float, float]:
    """What arriving in `state` adds to the rule's target, and the size of the pair's own value."""
    ending = update.error(Transition(state, action, 0.0, state, True))
    return update.error(Transition(state, action, 0.0, state, False)) - ending, abs(ending)


@part
class Priorities(NamedTuple):
    """A pair's priority is the size of its expected error.

    A change in a state's value shifts each predecessor's error by its chance of leading there, so
    `errors` stays exact with no look at their other outcomes. With state values the queue holds
    states, under action 0, and the shifts add up to a bound on the error.
    """

    queue: Heap
    errors: Floats  # (states, actions), or (states, 1)
    per_state: bool
    theta: float

    def note(self, planner: Planner, step: Transition, truncated: bool) -> None:
        self.measure(planner, step.state, 0 if self.per_state else step.action)

    def measure(self, planner: Planner, state: int, action: int) -> None:
        self.consider(state, action, planner.backup.error(planner, state, action))

    def consider(self, state: int, action: int, error: float) -> None:
        self.errors[state, action] = error
        if abs(error) > self.theta:
            self.queue.push(state * self.errors.shape[1] + action, abs(error))

    def settled(self) -> bool:
        return self.queue.size() == 0

    def plan(self, planner: Planner, n: int) -> Planned:
        done, state, action = 0, 0, 0
        while done < n and not self.settled():
            row, column = divmod(np.uint32(self.queue.pop()), np.uint32(self.errors.shape[1]))
            state, action = as_int(row), as_int(column)
            before, old_size = worth(planner.update, state, action)
            self.errors[state, action] = left = planner.backup.apply(planner, state, action)[1]
            after, new_size = worth(planner.update, state, action)
            change = denoised(after - before, max(old_size, new_size))
            if change or left:
                self.spread(planner.model, state, change)
            done += 1
        return done, state, action

    def spread(self, model: Any, next_state: int, change: float) -> None:
        for position in range(model.n_predecessors(next_state)):
            state, action, chance = model.predecessor(next_state, position)
            if self.per_state:
                action, error = 0, abs(self.errors[state, 0]) + chance * abs(change)
            else:
                error = self.errors[state, action] + chance * change
            self.consider(state, action, error)


@kernel
def measure_all(planner: Any, tried: Any) -> None:
    """Fill the queue for a model that is complete from the start."""
    for state in range(tried.shape[0]):
        for action in range(tried.shape[1]):
            if tried[state, action]:
                planner.control.measure(planner, state, action)
