"""The bonus for pairs long untried: in planning (section 8.3), or in acting (exercise 8.4)."""

import math
from typing import NamedTuple

from dynaq.core.arrays import Ints
from dynaq.core.parts import part
from dynaq.core.random import scaled
from dynaq.mdp.problem import Transition
from dynaq.planning.backups import UNKNOWN, SampleBackup
from dynaq.planning.planner import Planned, Planner
from dynaq.planning.random_pairs import TriedPairs
from dynaq.policies import Chooser
from dynaq.updates import QUpdate
from dynaq.values import STEPS, ActionValues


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


@part
class AnyAction(NamedTuple):
    """Search control: a random visited state, then any of its actions, tried or not."""

    pairs: TriedPairs

    def note(self, planner: Planner, step: Transition, truncated: bool) -> None:
        self.pairs.add(step.state, step.action)

    def plan(self, planner: Planner, n: int) -> Planned:
        if self.pairs.is_empty():
            return 0, 0, 0
        state, action, legal = 0, 0, planner.update.q.legal
        for _ in range(n):
            for_state, for_action = planner.random.halves()
            state = self.pairs.state(for_state)
            action = legal.nth(state, scaled(for_action, legal.size(state)))
            planner.backup.apply(planner, state, action)
        return n, state, action


@part
class BonusBackup(NamedTuple):
    """Adds the bonus to simulated rewards."""

    bonus: Bonus
    bonus_free_update: QUpdate  # Learns from the same steps, only to report a policy.

    def learn(self, planner: Planner, step: Transition) -> None:
        planner.update.learn(step)
        self.bonus_free_update.learn(step)
        self.bonus.note(step.state, step.action)

    def apply(self, planner: Planner, state: int, action: int) -> tuple[float, float]:
        reward, next_state, terminated = 0.0, state, False  # An untried action stays put.
        if planner.model.n_outcomes(state, action):
            step = planner.model.sample(state, action, planner.random)
            self.bonus_free_update.learn(step)
            reward, next_state, terminated = step.reward, step.next_state, step.terminated
        reward += self.bonus.of(state, action)
        planner.update.learn(Transition(state, action, reward, next_state, terminated))
        return UNKNOWN


@part
class TimedBackup(NamedTuple):
    """A backup, with a note of when each pair was tried."""

    bonus: Bonus
    backup: SampleBackup

    def apply(self, planner: Planner, state: int, action: int) -> tuple[float, float]:
        return self.backup.apply(planner, state, action)

    def learn(self, planner: Planner, step: Transition) -> None:
        self.backup.learn(planner, step)
        self.bonus.note(step.state, step.action)


@part
class BonusChooser(NamedTuple):
    """Chooses by Q plus the bonus."""

    chooser: Chooser
    bonus: Bonus
    sums: ActionValues

    def summed(self, q: ActionValues, state: int) -> ActionValues:
        for position in range(q.legal.size(state)):
            action = q.legal.nth(state, position)
            self.sums.table[state, action] = q.value(state, action) + self.bonus.of(state, action)
        return self.sums

    def choose(self, q: ActionValues, state: int) -> int:
        return self.chooser.choose(self.summed(q, state), state)

    def probability(self, q: ActionValues, state: int, action: int) -> float:
        return self.chooser.probability(self.summed(q, state), state, action)
