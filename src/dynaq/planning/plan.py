"""`plan`: background planning on a true MDP or a learned model, with no real experience."""

import time
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from dynaq.core.arrays import Floats, Ints, counters, frozen, require_memory
from dynaq.core.errors import InputError, number, whole
from dynaq.core.kernels import kernel
from dynaq.core.parts import part
from dynaq.core.random import Random, streams
from dynaq.given_policy import build_policy, policy_chances, resolved_policy
from dynaq.mdp.mdp import MDP
from dynaq.mdp.problem import Problem
from dynaq.models.true_model import true_model
from dynaq.planning.backups import Counted, Lookahead
from dynaq.planning.controls import RTDP, Prioritized, Scope, Trajectories, checked_control
from dynaq.planning.expectation import ExpectationModel
from dynaq.planning.mixes import build_backup, check_policy, chosen_backup, chosen_rule
from dynaq.planning.models import SampleModel
from dynaq.planning.priorities import measure_all
from dynaq.planning.result import Plan, PlanCheckpoints, PlanSettings, look_ahead
from dynaq.planning.trajectories import EPISODES, LAST_EPISODE
from dynaq.schedules import PerVisit, Schedule, checked_rate
from dynaq.solvers import as_mdp
from dynaq.updates import QUpdate
from dynaq.values import Context, action_values

#: Planning returns to Python about this often, so that Ctrl-C is heard.
SLICE_SECONDS = 0.1
#: With no budget in updates, planning is given up after this many for each pair, or in all.
PATIENCE_PER_PAIR, PATIENCE = 10_000, 100_000_000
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
    alpha: float | PerVisit | None = None,
    initial: float | None = None,
    updates: int | None = None,
    episodes: int | None = None,
    checkpoints: Any = None,
    seed: int = 0,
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
        By default 1, or `PerVisit(0.7)` where there is noise to average.
    initial
        Where every value starts. By default 0, or for RTDP an upper bound on the optimal values.
    updates, episodes
        The budget; episodes are those of trajectory sampling. Uniform and prioritized sweeps of
        expected updates need none, since they stop when nothing is left to change.
    checkpoints
        When to record the values and the greedy policy: a list of numbers of updates, or how many
        even steps to divide `updates` into.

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
    settings = _settled(
        source, task, checked_control(control), update, backup, policy, alpha, initial
    )
    updates = None if updates is None else whole("updates", updates)
    episodes = None if episodes is None else whole("episodes", episodes, 1)
    _check_budget(source, settings, updates, episodes)
    times = _checkpoint_times(checkpoints, updates, task)

    context = Context(
        task, task.legal_actions(), streams(whole("seed", seed, 0, 2**128)), counters(3)
    )
    run = _Run(_planner(source, context, settings, episodes), context, episodes)
    chances = None if settings.policy is None else policy_chances(task, settings.policy)
    recorded = PlanCheckpoints(task, times, chances)
    for point, moment in enumerate(times.tolist()):
        run.until(moment)
        recorded.record(point, run.done, *look_ahead(run.planner, context, chances))
    run.until(max(PATIENCE, PATIENCE_PER_PAIR * size) if updates is None else updates)
    if updates is None and not run.finished:
        raise InputError(
            f"Planning has not {'ended its episodes' if episodes else 'settled'} after "
            f"{run.done:,} updates, and may never: with gamma 1, values can grow without bound. "
            "Give a budget in updates."
        )
    return Plan(settings, run.planner, context, chances, run.done, recorded)


class _Run:
    def __init__(self, planner: BackgroundPlanner, context: Context, episodes: int | None) -> None:
        self.planner, self.episodes, self.done = planner, episodes, 0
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


def _tried_part(model: ExpectationModel) -> Problem:
    """The model's problem, with only its tried pairs legal."""
    whole_problem = model.problem
    name = f"expectation model of {whole_problem.name}"
    task = Problem(
        whole_problem.states, whole_problem.actions, gamma=whole_problem.gamma, name=name
    )
    task.start = model.start_chances()  # type: ignore[attr-defined]
    task.legal, task.terminal = frozen(model.known), frozen(~model.visited)
    return task


def _settled(
    source: Any,
    task: Problem,
    control: Any,
    update: Any,
    backup: str,
    policy: Any,
    alpha: Any,
    initial: Any,
) -> PlanSettings:
    means_only = isinstance(source, ExpectationModel)
    if means_only and isinstance(control, Prioritized | Trajectories):
        raise InputError(
            f"An expectation model predicts features, not states, so {control.name} has no next or "
            "previous state to go to. Use uniform-sweeps or random-pairs."
        )
    if means_only and update == "auto" and policy is None:
        update = "value-iteration"
    rule = chosen_rule(update, control, policy)
    if means_only and str(rule) not in ("td", "value-iteration") and "v" in rule.part._fields:
        raise InputError(f"An expectation model plans by td or value-iteration, not by {rule}.")
    backup = chosen_backup(backup, rule, control, "expectation" if means_only else "auto")
    policy = check_policy(rule, policy)
    if isinstance(alpha, Schedule) and not isinstance(alpha, PerVisit):
        raise InputError(f"{alpha.name} counts real steps, and planning takes none. Use per-visit.")
    if alpha is None:
        if means_only:
            exact = source.one_hot
        else:
            exact = backup == "expected" or (task.deterministic and rule.part is QUpdate)
        alpha = 1.0 if exact else PerVisit(0.7)
    alpha = checked_rate("alpha", alpha, 1, step_size=True)
    if isinstance(control, Prioritized) and alpha != 1:
        raise InputError("With an alpha below 1 the queue would empty before the values are right.")
    if initial is None:
        initial = _upper_bound(source) if isinstance(control, RTDP) else 0.0
    policy = None if policy is None else resolved_policy(task, policy)
    return PlanSettings(control, rule, backup, policy, alpha, number("initial", initial))


def _upper_bound(mdp: MDP) -> float:
    """RTDP never explores, so it finds the optimum only from values that start above it."""
    table = mdp.table
    on_the_way = table.reward[~table.terminated].max(initial=0)
    at_the_end = table.reward[table.terminated].max(initial=0)
    if on_the_way == 0:
        return float(at_the_end)
    going_on = np.add.reduceat(table.probability * ~table.terminated, table.first_outcome[:-1])
    if (kept := mdp.gamma * going_on.max()) > 1 - 1e-9:
        raise InputError(
            "RTDP needs values that start at or above the optimal ones. With gamma 1 and rewards "
            "above 0 no such bound is plain to see, so give one as initial."
        )
    return float(on_the_way / (1 - kept) + at_the_end)


def _check_budget(source: Any, settings: PlanSettings, updates: Any, episodes: Any) -> None:
    control = settings.control
    if episodes and not isinstance(control, Trajectories):
        raise InputError(f"{control.name} simulates no episodes. Give a budget in updates.")
    approximate = isinstance(source, ExpectationModel) and not source.one_hot
    settles = control.settles and settings.backup == "expected" and not approximate
    if updates is None and episodes is None and not settles:
        units = "updates or episodes" if isinstance(control, Trajectories) else "updates"
        raise InputError(
            f"Planning by {control.name} with {settings.backup} updates would never stop here. "
            f"Give a budget in {units}."
        )
    if episodes:
        require_memory(8 * episodes, f"{episodes:,} episodes", "Give a budget in updates.")


def _checkpoint_times(checkpoints: Any, updates: int | None, task: Problem) -> Ints:
    if checkpoints is None:
        return np.zeros(0, int)
    if isinstance(checkpoints, Iterable) and not isinstance(checkpoints, str):
        most = 2**62 if updates is None else updates
        return np.array(sorted({whole("A checkpoint", at, 0, most) for at in checkpoints}), int)
    if updates is None:
        raise InputError("A count of checkpoints divides a budget in updates. Give one, or a list.")
    count = whole("checkpoints", checkpoints, 1, min(max(updates, 1), 1_000_000))
    return np.array([updates * each // count for each in range(1, count + 1)])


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
        measure_all(
            planner,
            task.legal
            if rule.part is not Lookahead and rule.has_q
            else frozen(~task.terminal[:, None]),
        )
    return planner
