"""Dyna-Q (Sutton and Barto, section 8.2). The letters are those of the book's box."""

import dataclasses
from typing import Any, NamedTuple, Self

from dynaq.agents.settings import Learner, ValueSettings
from dynaq.core.errors import whole
from dynaq.core.parts import part
from dynaq.core.random import Random
from dynaq.mdp.problem import Problem, Transition
from dynaq.models import MODELS, Model, checked_model, model_for
from dynaq.planning.random_pairs import TriedPairs, tried_pairs
from dynaq.policies import Chooser
from dynaq.updates import QUpdate
from dynaq.values import Context

#: A run can be stopped only between real steps, so the planning in one must stay brief.
MOST_PLANNING_STEPS = 1_000_000


@part
class Dyna(NamedTuple):
    chooser: Chooser
    update: QUpdate
    model: Model
    pairs: TriedPairs
    planning_steps: int
    random: Random

    def act(self, state: int) -> int:
        return self.chooser.choose(self.update.q, state)  # (b)

    def observe(self, step: Transition, truncated: bool) -> int:
        self.update.learn(step)  # (d)
        self.model.learn(step)  # (e)
        self.pairs.note(step.state, step.action)
        return 1 + self.plan(self.planning_steps)  # (f)

    def plan(self, n: int) -> int:
        if self.pairs.is_empty():
            return 0
        for _ in range(n):
            state, action = self.pairs.draw(self.random)
            self.update.learn(self.model.sample(state, action, self.random))
        return n


class DynaQ(ValueSettings, name="dyna-q", kw_only=True):
    """Q-learning that also learns a model, and replays it after each real step.

    It takes the settings of `QLearning`, and these.

    Parameters
    ----------
    planning_steps
        The number of simulated updates after each real step.
    model
        "last-outcome" (the textbook's) or "counts". "auto" takes the first where the problem is
        known to be deterministic, and the second elsewhere.
    """

    planning_steps: int = 50
    model: str = "auto"

    def checked(self) -> dict[str, Any]:
        return super().checked() | {
            "planning_steps": whole("planning_steps", self.planning_steps, 0, MOST_PLANNING_STEPS),
            "model": checked_model(self.model),
        }

    def resolved(self, problem: Problem) -> Self:
        return dataclasses.replace(self, model=model_for(problem, self.model))

    def build(self, context: Context) -> Learner:
        return Dyna(
            self.build_chooser(context),
            self.build_q_update(context),
            MODELS[self.model](context.problem.shape),
            tried_pairs(context.problem.shape),
            self.planning_steps,
            context.streams.planning,
        )
