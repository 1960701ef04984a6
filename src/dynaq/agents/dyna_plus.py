"""Dyna-Q+ (Sutton and Barto, section 8.3, with the rules of its footnote)."""

import dataclasses
import math
from typing import Any, NamedTuple, Self

import numpy as np

from dynaq.agents.dyna import DynaQ
from dynaq.agents.settings import Learner
from dynaq.core.arrays import Floats, Ints
from dynaq.core.errors import number
from dynaq.core.parts import part
from dynaq.core.random import Random, scaled
from dynaq.mdp.problem import Problem, Transition
from dynaq.models import MODELS, Model
from dynaq.planning.random_pairs import TriedPairs, tried_pairs
from dynaq.policies import Chooser
from dynaq.schedules import Schedule
from dynaq.updates import QUpdate
from dynaq.values import STEPS, Context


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
class DynaPlus(NamedTuple):
    chooser: Chooser
    update: QUpdate
    bonus_free_update: QUpdate  # Learns from the same steps, only to report a policy.
    model: Model
    pairs: TriedPairs
    bonus: Bonus
    planning_steps: int
    random: Random

    def act(self, state: int) -> int:
        return self.chooser.choose(self.update.q, state)

    def observe(self, step: Transition, truncated: bool) -> int:
        self.update.learn(step)
        self.bonus_free_update.learn(step)
        self.model.learn(step)
        self.pairs.note(step.state, step.action)
        self.bonus.note(step.state, step.action)
        return 1 + self.plan(self.planning_steps)

    def plan(self, n: int) -> int:
        if self.pairs.is_empty():
            return 0
        legal = self.update.q.legal
        for _ in range(n):
            for_state, for_action = self.random.halves()
            state = self.pairs.state(for_state)
            action = legal.nth(state, scaled(for_action, legal.size(state)))
            reward, next_state, terminated = 0.0, state, False  # An untried action stays put.
            if self.pairs.tried[state, action]:
                step = self.model.sample(state, action, self.random)
                self.bonus_free_update.learn(step)
                reward, next_state, terminated = step.reward, step.next_state, step.terminated
            reward += self.bonus.of(state, action)
            self.update.learn(Transition(state, action, reward, next_state, terminated))
        return n


class DynaQPlus(DynaQ, name="dyna-q-plus", kw_only=True):
    """Dyna-Q whose planning rewards pairs that have long gone untried, so it notices changes.

    Its Q includes the bonuses, and acting greedily on them may never reach the goal. The policy
    that it reports comes from a second table that learns from the same steps without them. It
    takes the settings of `DynaQ`, and these.

    Parameters
    ----------
    kappa
        The size of the bonus. The default suits rewards near 1.
    alpha
        A small step size lets old bonuses linger, so "auto" is 1 where the problem is known to be
        deterministic. Elsewhere it is 0.1, since noise must be averaged.
    """

    alpha: float | Schedule | str = "auto"  # type: ignore[assignment]
    kappa: float = 0.001

    has_bonus = True

    def checked(self) -> dict[str, Any]:
        return super().checked() | {"kappa": number("kappa", self.kappa, 0)}

    def checked_alpha(self) -> Any:
        return "auto" if self.alpha == "auto" else super().checked_alpha()

    def resolved(self, problem: Problem) -> Self:
        alpha = self.alpha if self.alpha != "auto" else 1.0 if problem.deterministic else 0.1
        return dataclasses.replace(super().resolved(problem), alpha=alpha)

    def build(self, context: Context) -> Learner:
        shape = context.problem.shape
        return DynaPlus(
            self.build_chooser(context),
            self.build_q_update(context),
            self.build_q_update(context),
            MODELS[self.model](shape),
            tried_pairs(shape),
            Bonus(self.kappa, np.zeros(shape, np.int64), context.clock),
            self.planning_steps,
            context.streams.planning,
        )

    def bonus_free_q(self, learner: Any) -> Floats:
        table: Floats = learner.bonus_free_update.q.table
        return table
