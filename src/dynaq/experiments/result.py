"""What many runs of one agent produced."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from dynaq.agents.settings import AgentSettings, Learner
from dynaq.core.arrays import Floats, Ints, require_memory
from dynaq.core.errors import InputError
from dynaq.experiments.budget import Budget
from dynaq.experiments.checkpoints import Checkpoints, checkpoint_times
from dynaq.experiments.scoring import Scorer
from dynaq.mdp.mdp import MDP, ChangingMDP
from dynaq.mdp.policy import Policy, greedy_policy, reported_values
from dynaq.mdp.problem import Problem
from dynaq.solvers import as_mdp
from dynaq.values import Context

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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

    def __init__(
        self,
        problem: Problem,
        settings: AgentSettings,
        budget: Budget,
        runs: int,
        seed: int,
        keep_q: bool,
        checkpoints: Any = None,
    ) -> None:
        self.problem, self.settings, self.budget = problem, settings, budget
        self.runs, self.seed = runs, seed
        self.curve_steps = budget.curve_steps
        states, actions = problem.shape if settings.has_q else (0, 1)
        episodes, points, tables = (
            budget.episodes or 0,
            len(self.curve_steps),
            runs if keep_q else 1,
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
        self.checkpoints = None
        if checkpoints is not None:
            times = checkpoint_times(checkpoints, budget)
            self.checkpoints = Checkpoints(problem, settings, times, runs)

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
        for name, estimate in self.settings.estimates(learner).items():
            if name not in self.estimates:
                self.estimates.setdefault(name, np.zeros((self.runs, *np.shape(estimate))))
            self.estimates[name][run] = estimate
        if not self.settings.has_q:
            return
        legal, terminal = self.problem.known_legal(context.legal), self.problem.terminal
        bonus_free = reported_values(self.settings.bonus_free_q(learner), legal, terminal)
        self._choices[run] = greedy_policy(self.problem, bonus_free).choices
        if run < len(self.q):
            self.bonus_free_q[run] = bonus_free
            if self.settings.has_bonus:
                self.q[run] = reported_values(self.settings.q(learner), legal, terminal)

    @property
    def values(self) -> Floats:
        """(runs, states): the learned state values."""
        return self.estimates["values"] if "values" in self.estimates else self.bonus_free_q.max(2)

    @property
    def policy(self) -> Policy:
        """The first run's greedy policy."""
        return self.policy_of(0)

    def policy_of(self, run: int) -> Policy:
        """A run's greedy policy under `bonus_free_q`. A tie goes to the first action."""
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
        return Scorer(self.problem).policy_values(self._choices, self.steps)

    @cached_property
    def optimal_values(self) -> Floats:
        """(runs,): the most that any policy is worth where each run is scored."""
        return Scorer(self.problem).optimal_values(self.steps)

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

    def __repr__(self) -> str:
        return (
            f"<Result of {self.settings} on {self.problem.name}, gamma {self.problem.gamma:g}: "
            f"{self.runs:,} runs of {self.budget.size:,} {self.budget.unit}, "
            f"mean total reward {self.total_reward.mean():,.6g}>"
        )
