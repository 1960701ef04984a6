"""A cell: all that decides a run, apart from its number."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from dynaq.agents.settings import AgentSettings
from dynaq.core.arrays import Ints
from dynaq.experiments.budget import Budget
from dynaq.experiments.scoring import Scorer
from dynaq.mdp.problem import Problem


@dataclass(eq=False, slots=True)
class Cell:
    """The cells of one problem share its `scorer`, so that it is solved once at most."""

    scorer: Scorer
    settings: AgentSettings
    budget: Budget
    seed: int
    checkpoints: Ints | None = None
    until_value: float | None = None
    #: The compiled loop, once a run has needed it.
    interact: Callable[..., Any] | None = field(default=None, init=False)

    @property
    def problem(self) -> Problem:
        return self.scorer.problem
