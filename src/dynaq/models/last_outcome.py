"""The textbook's model: a pair does whatever it did last."""

from typing import NamedTuple

import numpy as np

from dynaq.core.arrays import Records
from dynaq.core.parts import as_int, part
from dynaq.core.random import Random
from dynaq.mdp.problem import Transition

OUTCOME = np.dtype([("reward", "f8"), ("next_state", "u4"), ("terminated", "?")], align=True)


@part
class LastOutcome(NamedTuple):
    """Exact in a deterministic world, and quick to notice a change."""

    outcomes: Records

    def learn(self, step: Transition) -> None:
        outcome = self.outcomes[step.state, step.action]
        outcome["reward"] = step.reward
        outcome["next_state"] = step.next_state
        outcome["terminated"] = step.terminated

    def sample(self, state: int, action: int, random: Random) -> Transition:
        outcome = self.outcomes[state, action]
        next_state = as_int(outcome["next_state"])
        return Transition(state, action, outcome["reward"], next_state, outcome["terminated"])


def last_outcome(shape: tuple[int, int]) -> LastOutcome:
    return LastOutcome(np.zeros(shape, OUTCOME))
