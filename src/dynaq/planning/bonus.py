"""The bonus for pairs long untried: in planning (section 8.3), or in acting (exercise 8.4)."""

import math
from typing import NamedTuple

from dynaq.core.arrays import Ints
from dynaq.core.parts import part
from dynaq.values import STEPS


@part
class Bonus(NamedTuple):
    """kappa times the root of the real steps since a pair was last tried, or since the start."""

    kappa: float
    last_tried: Ints
    clock: Ints

    def note(self, state: int, action: int) -> None:
        self.last_tried[state, action] = self.clock[STEPS]

    def of(self, state: int, action: int) -> float:
        return self.kappa * math.sqrt(self.clock[STEPS] - self.last_tried[state, action])
