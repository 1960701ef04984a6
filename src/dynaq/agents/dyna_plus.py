"""Dyna-Q+ (Sutton and Barto, section 8.3, with the rules of its footnote), and exercise 8.4."""

import dataclasses
from typing import Any, Self

import numpy as np

from dynaq.agents.dyna import DynaSettings
from dynaq.agents.dyna_general import assemble
from dynaq.agents.settings import Learner
from dynaq.core.arrays import Floats
from dynaq.core.errors import number
from dynaq.mdp.problem import Problem
from dynaq.planning.backups import SampleBackup
from dynaq.planning.bonus import AnyAction, Bonus, BonusBackup, BonusChooser, TimedBackup
from dynaq.planning.random_pairs import tried_pairs
from dynaq.schedules import Schedule
from dynaq.values import Context, action_values


class BonusSettings(DynaSettings, kw_only=True):
    alpha: float | Schedule | str = "auto"  # type: ignore[assignment]
    kappa: float = 0.001

    def checked(self) -> dict[str, Any]:
        return super().checked() | {"kappa": number("kappa", self.kappa, 0)}

    def checked_alpha(self) -> Any:
        return "auto" if self.alpha == "auto" else super().checked_alpha()

    def resolved(self, problem: Problem) -> Self:
        alpha = self.alpha if self.alpha != "auto" else 1.0 if problem.deterministic else 0.1
        return dataclasses.replace(super().resolved(problem), alpha=alpha)

    def build_bonus(self, context: Context) -> Bonus:
        return Bonus(self.kappa, np.zeros(context.problem.shape, np.int64), context.clock)


class DynaQPlus(BonusSettings, name="dyna-q-plus", kw_only=True):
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

    has_bonus = True

    def build(self, context: Context) -> Learner:
        chooser, update = self.build_chooser(context), self.build_q_update(context)
        backup = BonusBackup(self.build_bonus(context), self.build_q_update(context))
        control = AnyAction(tried_pairs(context.problem.shape))
        return assemble(self, context, chooser, update, backup, control)

    def bonus_free_q(self, learner: Any) -> Floats:
        table: Floats = learner.backup.bonus_free_update.q.table
        return table


class DynaQActingBonus(BonusSettings, name="dyna-q-acting-bonus", kw_only=True):
    """Dyna-Q that adds Dyna-Q+'s bonus only when it chooses an action.

    Its Q stays free of bonuses, so nothing draws it to a stale pair far away. It takes the
    settings of `DynaQPlus`; exercise 8.4 has `epsilon=0`.
    """

    def build(self, context: Context) -> Learner:
        bonus, update = self.build_bonus(context), self.build_q_update(context)
        chooser: Any = BonusChooser(self.build_chooser(context), bonus, action_values(context))
        backup, pairs = TimedBackup(bonus, SampleBackup()), tried_pairs(context.problem.shape)
        return assemble(self, context, chooser, update, backup, pairs)
