"""Remembering the steps of a Python simulator for as long as it shows no sign of chance."""

import pickle
import random
from typing import Any

import numpy as np

from dynaq.lookahead.dynamics import Step
from dynaq.lookahead.subjects.snapshots import GENERATORS

#: Every step is taken again until so many have come out the same, and after that this share.
PROBATION, RETAKEN_SHARE = 256, 0.25


class _Untouched(random.Random):
    """At its first use it calls `on_use`, and becomes an ordinary generator."""

    def __getattribute__(self, name: str) -> Any:
        self.__class__ = random.Random  # type: ignore[assignment]
        self.on_use()
        return getattr(self, name)


class Repeats:
    """The steps that lead to the tree's nodes, under (state, action).

    All are forgotten for good once the simulator touches `random`, which its steps are given. In
    case it draws from elsewhere, so they are if a step comes out differently when it is taken
    again, or if a generator within its reach has moved.
    """

    def __init__(self, simulator: Any, seed: int) -> None:
        self.steps: dict[tuple[int, int], Step] = {}
        self.active = not getattr(simulator, "stochastic", False)
        self.random = random.Random(seed)
        self.random.on_use = self.stop  # type: ignore[attr-defined]
        self.random.__class__ = _Untouched
        self._retaken, self._coin = 0, random.Random(0).random
        scopes = getattr(simulator, "__dict__", {}), getattr(simulator.step, "__globals__", {})
        reach = (each for scope in scopes for each in scope.values())
        self._generators = [each for each in reach if isinstance(each, GENERATORS)]
        self._positions = self._read_generators() if self.active else b""

    def recalled(self, pair: tuple[int, int]) -> Step | None:
        """The step, unless it must be taken."""
        step = self.steps.get(pair)
        if step is None or (self._retaken > PROBATION and self._coin() >= RETAKEN_SHARE):
            return step
        self._retaken += 1
        if self._retaken >= PROBATION and self._retaken.bit_count() == 1:
            if self._read_generators() != self._positions:
                self.stop()
        return None

    def compare(self, pair: tuple[int, int], step: Step) -> None:
        if self.steps.get(pair, step) != step:
            self.stop()

    def stop(self) -> None:
        self.active = False
        self.steps.clear()

    def _read_generators(self) -> bytes:
        shared = random.getstate(), np.random.get_state()  # noqa: NPY002
        return pickle.dumps([shared, self._generators])
