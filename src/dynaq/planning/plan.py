"""`plan`: background planning on a true MDP or a learned model, with no real experience."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dynaq.core.arrays import Floats, counters, frozen, require_memory
from dynaq.core.errors import InputError, whole
from dynaq.core.kernels import kernel
from dynaq.core.parts import part
from dynaq.core.random import Random, streams
from dynaq.core.times import checkpoint_times
from dynaq.given_policy import build_policy, policy_chances
from dynaq.mdp.problem import Problem
from dynaq.models.true_model import true_model
from dynaq.planning.backups import Counted, Lookahead
from dynaq.planning.controls import Prioritized, Scope, Trajectories, checked_control
from dynaq.planning.expectation import ExpectationModel
from dynaq.planning.mixes import build_backup
from dynaq.planning.models import SampleModel
from dynaq.planning.plan_settings import (
    PlanSettings,
    check_budget,
    settled_settings,
)
from dynaq.planning.priorities import measure_all
from dynaq.planning.result import Plan, PlanCheckpoints, look_ahead
from dynaq.planning.trajectories import EPISODES, LAST_EPISODE
from dynaq.schedules import PerVisit
from dynaq.solvers import as_mdp
from dynaq.values import Context, action_values

#: Planning returns to Python about this often, so that Ctrl-C is heard.
SLICE_SECONDS = 0.1
#: With no budget in updates, planning is given up after this many for each pair, or in all.
PATIENCE_PER_PAIR, PATIENCE = 10_000, 100_000_000
#: Discounted sweeps must settle: no float survives shrinking by e this many times.
MOST_FOLDS = 1500
BYTES_PER_PAIR = 96


@part
class BackgroundPlanner(NamedTuple):
    update: Any
    model: Any
    backup: Counted
    control: Any
    random: Random


@kernel
def _plan(planner: BackgroundPlanner, n: int) -> int:
    return planner.control.plan(planner, n)[0]


def plan(
    problem: Any,
    control: Any = "uniform-sweeps",
    *,
    update: Any = "auto",
    backup: str = "auto",
    policy: Any = None,
    alpha: float | PerVisit | str = "auto",
    initial: float | str = "auto",
    updates: int | None = None,
    episodes: int | None = None,
    checkpoints: Any = None,
    seed: int = 0,
    progress: Callable[[float], object] | None = None,
) -> Plan:
    """Improve values by one-step updates on simulated experience (Sutton and Barto, chapter 8).

    Parameters
    ----------
    problem
        Anything that `load` takes and that has a table, or a learned model.
    control, update, backup, policy
        What to update next, by which rule, from one outcome or all, and for which policy. See
        `Dyna`.
    alpha
        "auto" is 1, or `PerVisit(0.7)` where there is noise to average.
    initial
        Where every value starts. "auto" is 0, or for RTDP an upper bound on the optimal values.
    updates, episodes
        The budget; episodes are those of trajectory sampling. Uniform and prioritized sweeps of
        expected updates need none, since they stop when nothing is left to change.
    checkpoints
        When to record the values and the greedy policy: a list of numbers of updates, or how many
        even steps to divide `updates` into.
    progress
        Called about ten times a second with the share of the budget that is spent, if there is one.

    >>> result = plan("dyna-maze", "prioritized")
    >>> round(result.start_value, 6), result.converged
    (0.513342, True)
    """
    source = problem.to_mdp() if isinstance(problem, SampleModel) else problem
    source = source if isinstance(source, ExpectationModel) else as_mdp(source)
    task = _tried_part(source) if isinstance(source, ExpectationModel) else source
    size = task.shape[0] * task.shape[1]
    require_memory(
        BYTES_PER_PAIR * size, f"Planning {size:,} pairs", "Use fewer states or actions."
    )
    settings = settled_settings(
        source, task, checked_control(control), update, backup, policy, alpha, initial
    )
    updates = None if updates is None else whole("updates", updates)
    episodes = None if episodes is None else whole("episodes", episodes, 1)
    check_budget(source, settings, updates, episodes)
    times = checkpoint_times(checkpoints, updates)

    context = Context(
        task, task.legal_actions(), streams(whole("seed", seed, 0, 2**128)), counters(3)
    )
    run = _Run(_planner(source, context, settings, episodes), updates, episodes, progress)
    chances = None if settings.policy is None else policy_chances(task, settings.policy)
    recorded = PlanCheckpoints(task, times, chances)
    for point, moment in enumerate(times.tolist()):
        run.until(moment)
        recorded.record(point, run.done, look_ahead(run.planner, context, chances))
    run.until(_patience(task, settings) if updates is None else updates)
    if updates is None and not run.finished:
        raise InputError(
            f"Planning has not {'ended its episodes' if episodes else 'settled'} after "
            f"{run.done:,} updates, and may never: with gamma 1, values can grow without bound. "
            "Give a budget in updates."
        )
    return Plan(settings, run.planner, context, chances, run.done, recorded)


def _patience(task: Problem, settings: PlanSettings) -> int:
    per_pair = PATIENCE_PER_PAIR
    if task.gamma < 1 and settings.control.settles and settings.alpha == 1:
        per_pair = max(per_pair, int(MOST_FOLDS / (1 - task.gamma)))
    return max(PATIENCE, per_pair * task.shape[0] * task.shape[1])


class _Run:
    def __init__(
        self, planner: BackgroundPlanner, updates: int | None, episodes: int | None, progress: Any
    ) -> None:
        self.planner, self.updates, self.episodes, self.done = planner, updates, episodes, 0
        self._progress = progress
        self._plan, self._slice = _plan.bind(planner, 0), 1024

    @property
    def finished(self) -> bool:
        control = self.planner.control
        if self.episodes:
            return bool(control.place[EPISODES] == self.episodes)
        return hasattr(control, "settled") and control.settled()

    def until(self, updates: int) -> None:
        while self.done < updates and not self.finished:
            began, asked = time.perf_counter(), min(self._slice, updates - self.done)
            self.done += self._plan(self.planner, asked)
            pace = asked / max(time.perf_counter() - began, 1e-6)
            self._slice = max(1, min(int(pace * SLICE_SECONDS), 16 * self._slice))
            if self._progress and self.updates:
                self._progress(self.done / self.updates)
            elif self._progress and self.episodes:
                self._progress(self.planner.control.place[EPISODES] / self.episodes)


def _tried_part(model: ExpectationModel) -> Problem:
    """The model's problem, with only its tried pairs legal."""
    full = model.problem
    name = f"expectation model of {full.name}"
    task = Problem(full.states, full.actions, gamma=full.gamma, name=name)
    task.start = model.start_chances()  # type: ignore[attr-defined]
    task.legal, task.terminal = frozen(model.known), frozen(~model.visited)
    return task


def _planner(
    source: Any, context: Context, settings: PlanSettings, episodes: int | None
) -> BackgroundPlanner:
    task, (kind, rule, backup, policy, alpha, initial) = context.problem, settings
    given = None if policy is None else build_policy(context, policy)
    update = rule.build(context, alpha, initial, given)
    walks, queued = isinstance(kind, Trajectories), isinstance(kind, Prioritized)
    model: Any
    if isinstance(source, ExpectationModel):
        model, values = source.linear(initial)
        update = Lookahead(values, action_values(context), update.alpha, task.gamma)
    else:
        model = true_model(source, sampled=walks or backup == "sample", reversible=queued)
    start: Floats = task.start * ~task.terminal  # type: ignore[attr-defined]
    control: Any = kind.build(Scope(context, update, given, task.legal, start))
    if episodes:
        control = control._replace(episode_steps=np.zeros(episodes, np.int64))
        control.place[LAST_EPISODE] = episodes
    counted = Counted(build_backup(backup, rule, given), np.zeros(len(task.states), np.int64))
    planner = BackgroundPlanner(update, model, counted, control, context.streams.planning)
    if queued:
        measure_all(planner, frozen(~task.terminal[:, None]) if control.per_state else task.legal)
    return planner
