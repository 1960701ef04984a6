"""Dyna with any fitting rule, backup, model and search control, and prioritized sweeping."""

import dataclasses
from typing import Any, Self

from dynaq.agents.dyna import DynaSettings
from dynaq.agents.settings import Learner, RuleSettings
from dynaq.core.errors import InputError, number
from dynaq.given_policy import build_policy
from dynaq.mdp.mdp import MDP, ChangingMDP
from dynaq.mdp.problem import Problem
from dynaq.models import checked_model
from dynaq.planning.backups import ExpectedBackup
from dynaq.planning.controls import Prioritized, Scope, checked_control
from dynaq.planning.mixes import build_backup, chosen_backup, chosen_rule
from dynaq.schedules import Schedule
from dynaq.values import Context

BYTES_PER_PAIR = 128  # With a queue and an index of predecessors.


class Dyna(DynaSettings, RuleSettings, name="dyna", kw_only=True):
    """Dyna with a rule, a backup and a search control of your choice. By default it is Dyna-Q.

    It takes the settings of `DynaQ`, and these. A mix that cannot work is refused with the reason.

    Parameters
    ----------
    update
        "q-learning", "expected-sarsa", "double-q-learning", "td", "value-iteration", or a rule of
        your own. "auto" is td with a `policy`, value iteration with RTDP, and else Q-learning.
    policy
        A policy for td or expected-sarsa to evaluate.
    control
        "random-pairs", "uniform-sweeps", "prioritized", "trajectories" or "rtdp", or the settings
        of one, such as `Prioritized(theta=0.001)`.
    backup
        "sample" or "expected". "auto" samples with random pairs, and wherever the rule must.
    model
        Also "expectation", for state values.
    alpha
        "auto" is 0.1 for sample updates and 1 for expected ones.
    """

    alpha: float | Schedule | str = "auto"  # type: ignore[assignment]
    update: Any = "auto"
    control: Any = "random-pairs"
    backup: str = "auto"

    def checked(self) -> dict[str, Any]:
        control = checked_control(self.control)
        object.__setattr__(self, "update", chosen_rule(self.update, control, self.policy))
        chosen_backup(self.backup, self.update, control, self.model)
        return super().checked() | {"control": control}

    def checked_alpha(self) -> Any:
        return "auto" if self.alpha == "auto" else super().checked_alpha()

    def checked_model(self) -> str:
        return checked_model(self.model, "expectation")

    def resolved(self, problem: Problem) -> Self:
        backup = chosen_backup(self.backup, self.update, self.control, self.model)
        stochastic = isinstance(problem, MDP | ChangingMDP) and not problem.deterministic
        if stochastic and (backup, self.model) == ("expected", "last-outcome"):
            raise InputError(
                f"Expected updates need every outcome's chance, but {problem.name} is stochastic "
                "and the last-outcome model keeps only one. Use model='counts'."
            )
        alpha = self.alpha if self.alpha != "auto" else 1.0 if backup == "expected" else 0.1
        return dataclasses.replace(super().resolved(problem), backup=backup, alpha=alpha)

    def bytes_needed(self, problem: Problem) -> int:
        return BYTES_PER_PAIR * problem.shape[0] * problem.shape[1]

    def build(self, context: Context) -> Learner:
        chooser, update = self.build_chooser_and_update(context)
        policy = None if self.policy is None else build_policy(context, self.policy)
        backup = build_backup(self.backup, self.update, policy)
        control = self.control.build(Scope(context, update, policy))
        return self.assemble(context, chooser, update, backup, control)


class PrioritizedSweeping(DynaSettings, name="prioritized-sweeping", kw_only=True):
    """Dyna that plans backwards from surprises, the largest error first.

    A real step only queues its pair. Updates are expected ones, which in a deterministic world
    are the textbook's. It takes the settings of `DynaQ`, and this.

    Parameters
    ----------
    theta
        A pair is queued only if its error is above this. Any value but 0 limits how far news
        travels, and must suit the size of the rewards.
    """

    alpha: float | Schedule = 1.0
    planning_steps: int = 5
    theta: float = 0.0

    bytes_needed = Dyna.bytes_needed

    def checked(self) -> dict[str, Any]:
        return super().checked() | {"theta": number("theta", self.theta, 0)}

    def build(self, context: Context) -> Learner:
        chooser, update = self.build_chooser(context), self.build_q_update(context)
        queue = Prioritized(self.theta).build(Scope(context, update))
        return self.assemble(context, chooser, update, ExpectedBackup(), queue)
