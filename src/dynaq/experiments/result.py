"""What many runs of one agent produced."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from dynaq.agents.settings import Learner
from dynaq.core.arrays import Floats, Ints, require_memory
from dynaq.core.errors import InputError
from dynaq.experiments.cell import Cell
from dynaq.experiments.checkpoints import Checkpoints
from dynaq.mdp.greedy import greedy_choices
from dynaq.mdp.mdp import MDP, ChangingMDP
from dynaq.mdp.policy import Policy, reported_values
from dynaq.solvers import as_mdp
from dynaq.values import Context

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: What is kept of each run besides its scores and curves: its values, its policy, or neither.
Keep = Literal["q", "policy", "scores"]
Rows = dict[str, NDArray[Any]]

_ESTIMATE = "estimate of "


class Result:
    """The outcome of `dq.learn`. The first axis of each array is the run.

    Attributes
    ----------
    settings
        The agent's settings, with every "auto" settled.
    total_reward, steps, episodes, updates
        (runs,). Rewards are not discounted; updates count real and planned ones.
    episode_steps, episode_returns
        (runs, episodes), for a budget in episodes. A return is the plain sum of rewards.
    cumulative_reward, cumulative_episodes
        (runs, points), for a budget in steps: the totals after each of `curve_steps`.
    q, bonus_free_q
        (runs, states, actions), with minus infinity for illegal actions. They differ only for an
        agent whose values include an exploration bonus.
    checkpoints
        The `Checkpoints`, if any were asked for.
    """

    def __init__(self, cell: Cell, numbers: range, keep: Keep) -> None:
        problem, settings, budget, runs = cell.problem, cell.settings, cell.budget, len(numbers)
        self.cell, self.problem, self.settings, self.budget = cell, problem, settings, budget
        self.runs, self.first_run, self.seed, self.keep = runs, numbers.start, cell.seed, keep
        self.curve_steps = budget.curve_steps
        states, actions = problem.shape if settings.has_q and keep != "scores" else (0, 1)
        episodes, points, tables = (
            budget.episodes or 0,
            len(self.curve_steps),
            runs if keep == "q" else 1,
        )
        choice_type = np.min_scalar_type(-actions)
        require_memory(
            runs * (16 * (episodes + points + 2) + states * choice_type.itemsize)
            + tables * 8 * states * actions,
            f"The results of {runs:,} runs",
            "Use fewer runs, a budget in steps, or keep_q=False.",
        )
        self.total_reward = np.zeros(runs)
        self._clocks = np.zeros((runs, 3), np.int64)
        self.steps, self.episodes, self.updates = self._clocks.T
        self.episode_steps = np.zeros((runs, episodes), np.int64)
        self.episode_returns = np.zeros((runs, episodes))
        self.cumulative_reward = np.zeros((runs, points))
        self.cumulative_episodes = np.zeros((runs, points), np.int64)
        self.q = np.zeros((tables, states, actions))
        self.bonus_free_q = np.zeros(self.q.shape) if settings.has_bonus else self.q
        self._choices = np.zeros((runs, states), choice_type)
        self.estimates: dict[str, Floats] = {}
        times = cell.checkpoints
        self.checkpoints = None if times is None else Checkpoints(cell, times, runs)

    def curves_of(self, run: int) -> tuple[Ints, Floats, Floats, Ints]:
        """The rows that a run writes as it goes."""
        return (
            self.episode_steps[run],
            self.episode_returns[run],
            self.cumulative_reward[run],
            self.cumulative_episodes[run],
        )

    def record(self, run: int, learner: Learner, context: Context) -> None:
        """Keep what a finished run learned."""
        self._clocks[run] = context.clock
        if self.keep == "scores":
            return
        for name, estimate in self.settings.estimates(learner).items():
            self._estimate(name, np.shape(estimate))[run] = estimate
        if not self.settings.has_q:
            return
        legal, terminal = self.problem.known_legal(context.legal), self.problem.terminal
        bonus_free = reported_values(self.settings.bonus_free_q(learner), legal, terminal)
        self._choices[run] = greedy_choices(self.problem, bonus_free, self.steps[run])
        if run < len(self.q):
            self.bonus_free_q[run] = bonus_free
            if self.settings.has_bonus:
                self.q[run] = reported_values(self.settings.q(learner), legal, terminal)

    def rows(self, count: int) -> Rows:
        """All that the first `count` runs wrote, for another result to `absorb`."""
        estimates = {_ESTIMATE + name: array for name, array in self.estimates.items()}
        return {name: array[:count] for name, array in (self._arrays() | estimates).items()}

    def absorb(self, first_run: int, rows: Rows) -> None:
        arrays = self._arrays()
        for name, given in rows.items():
            if name.startswith(_ESTIMATE):
                arrays[name] = self._estimate(name.removeprefix(_ESTIMATE), given.shape[1:])
            room = arrays[name][first_run : first_run + len(given)]
            room[:] = given[: len(room)]

    def _arrays(self) -> Rows:
        names = "total_reward", "_clocks", "_choices", "q", "bonus_free_q"
        curves = "episode_steps", "episode_returns", "cumulative_reward", "cumulative_episodes"
        own = {name: getattr(self, name) for name in names + curves}
        return own | (self.checkpoints.arrays() if self.checkpoints else {})

    def _estimate(self, name: str, shape: tuple[int, ...]) -> Floats:
        if name not in self.estimates:  # Another thread may get there first.
            self.estimates.setdefault(name, np.zeros((self.runs, *shape)))
        return self.estimates[name]

    @property
    def values(self) -> Floats:
        """(runs, states): the learned state values."""
        return self.estimates["values"] if "values" in self.estimates else self.bonus_free_q.max(2)

    @property
    def policy(self) -> Policy:
        """The first run's greedy policy."""
        return self.policy_of(0)

    def policy_of(self, run: int) -> Policy:
        """A run's greedy policy under `bonus_free_q`."""
        if not self.settings.has_q:
            raise InputError(f"{self.settings.name} keeps no action values to be greedy in.")
        return Policy(self.problem, self._choices[run])

    def final_mdp(self, run: int = 0) -> MDP:
        """The MDP that a run is scored on. For a changing world, the one that held at its end."""
        if isinstance(self.problem, ChangingMDP):
            return self.problem.at(self.steps[run] - 1)
        return as_mdp(self.problem)

    @cached_property
    def greedy_values(self) -> Floats:
        """(runs,): the exact discounted value, from the start, of each run's greedy policy."""
        self.policy_of(0)  # Refuses an agent that has none.
        return self.cell.scorer.policy_values(self._choices, self.steps)

    @cached_property
    def optimal_values(self) -> Floats:
        """(runs,): the most that any policy is worth where each run is scored."""
        return self.cell.scorer.optimal_values(self.steps)

    def curves(self) -> tuple[Ints, dict[str, Floats]]:
        """The learning curves: their steps or episodes, and each measure as (runs, points)."""
        if self.budget.episodes:
            measures = {
                "steps per episode": self.episode_steps,
                "return per episode": self.episode_returns,
            }
            return np.arange(1, self.budget.episodes + 1), measures  # type: ignore[return-value]
        rate = np.diff(self.cumulative_reward, prepend=0) / np.diff(self.curve_steps, prepend=0)
        return self.curve_steps, {
            "cumulative reward": self.cumulative_reward,
            "reward per step": rate,
        }

    def plot(self) -> "Figure":
        """The learning curves, with 95% bands."""
        from dynaq.plots.curves import plot_curves

        return plot_curves([self])

    def _repr_html_(self) -> str:
        from dynaq.plots.display import result_html

        return result_html(self)

    def __repr__(self) -> str:
        return (
            f"<Result of {self.settings} on {self.problem.name}, gamma {self.problem.gamma:g}: "
            f"{self.runs:,} run{'s' * (self.runs > 1)} of {self.budget.size:,} {self.budget.unit}, "
            f"mean total reward {self.total_reward.mean():,.6g}>"
        )
