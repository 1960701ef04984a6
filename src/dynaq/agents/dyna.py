"""Dyna (Sutton and Barto, section 8.2). The letters are those of the book's box for Dyna-Q."""

import dataclasses
from typing import Any, NamedTuple, Self

from dynaq.agents.dyna_agent import DynaAgent, Nobody
from dynaq.agents.settings import Learner, ValueSettings
from dynaq.core.errors import whole
from dynaq.core.parts import part
from dynaq.core.random import Random
from dynaq.mdp.problem import Problem, Transition
from dynaq.models import MODELS, checked_model, model_for
from dynaq.models.predecessors import no_predecessors
from dynaq.models.reversible import Reversible
from dynaq.planning.backups import SampleBackup
from dynaq.planning.planner import Backup, Control
from dynaq.planning.priorities import Priorities
from dynaq.planning.random_pairs import tried_pairs
from dynaq.policies import Chooser
from dynaq.values import Context

#: A run can be stopped only between real steps, so the planning in one must stay brief.
MOST_PLANNING_STEPS = 1_000_000


@part
class DynaLearner(NamedTuple):
    """Every Dyna agent. In Dyna-Q the rule is Q-learning, and (f) replays random tried pairs."""

    chooser: Chooser
    update: Any
    model: Any
    backup: Backup
    control: Control
    direct: bool  # Prioritized sweeping only queues a real step.
    planning_steps: int
    random: Random
    watcher: Any  # A live agent's hears what was planned on. In a run that would cost a tenth.

    def act(self, state: int) -> int:
        return self.chooser.choose(self.update.q, state)  # (b)

    def observe(self, step: Transition, truncated: bool) -> int:
        self.model.learn(step)  # (e), first since an expected update reads the model
        if self.direct:
            self.backup.learn(self, step)  # (d)
        self.control.note(self, step, truncated)
        return self.direct + self.plan(self.planning_steps)  # (f)

    def plan(self, n: int) -> int:
        done, state, action = self.control.plan(self, n)
        if done:
            self.watcher.note(state, action)
        return done


class DynaPredictor(DynaLearner):
    """With no action values, it follows the policy that it evaluates."""

    def act(self, state: int) -> int:
        return self.chooser.choose(None, state)  # type: ignore[arg-type]


class DynaSettings(ValueSettings, kw_only=True):
    """The settings shared by agents that plan with a learned model."""

    planning_steps: int = 50
    model: str = "auto"

    def checked(self) -> dict[str, Any]:
        return super().checked() | {
            "planning_steps": whole("planning_steps", self.planning_steps, 0, MOST_PLANNING_STEPS),
            "model": self.checked_model(),
        }

    def checked_model(self) -> str:
        return checked_model(self.model)

    def resolved(self, problem: Problem) -> Self:
        return dataclasses.replace(super().resolved(problem), model=model_for(problem, self.model))

    def start(self, problem: Any, seed: int = 0, *, run: int = 0) -> DynaAgent:
        return DynaAgent(self, problem, seed, run=run)

    def assemble(
        self, context: Context, chooser: Chooser, update: Any, backup: Backup, control: Control
    ) -> Learner:
        shape, queued = context.problem.shape, isinstance(control, Priorities)
        # With one-hot features, the mean next feature vector is each next state's share of counts.
        model = MODELS["counts" if self.model == "expectation" else self.model](shape)
        return (DynaLearner if self.has_q else DynaPredictor)(
            chooser,
            update,
            Reversible(model, no_predecessors(shape[0])) if queued else model,
            backup,
            control,
            not queued,
            self.planning_steps,
            context.streams.planning,
            Nobody(),
        )


class DynaQ(DynaSettings, name="dyna-q", kw_only=True):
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

    def build(self, context: Context) -> Learner:
        chooser, update = self.build_chooser(context), self.build_q_update(context)
        pairs = tried_pairs(context.problem.shape)
        return self.assemble(context, chooser, update, SampleBackup(), pairs)
