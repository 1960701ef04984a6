"""One worker: it takes runs one after another, and writes each into its row of a result."""

from collections.abc import Callable, Iterable

import numpy as np

from dynaq.agents.loop import NEVER, Limits, Log, interact, must_pause
from dynaq.agents.settings import Learner, new_context
from dynaq.core.arrays import Ints
from dynaq.core.errors import InputError
from dynaq.core.pool import USED, pools_in, with_room
from dynaq.experiments.budget import WAYS_OUT, longest_episode
from dynaq.experiments.checkpoints import Recorder
from dynaq.experiments.result import Result
from dynaq.values import EPISODES, STEPS, Context


class Runner:
    """`stop` is a gauge that every runner watches: raising it ends the run under way."""

    def __init__(self, result: Result, stop: Ints) -> None:
        self.result, self.stop = result, stop
        budget, problem = result.budget, result.problem
        self.limits = Limits(
            steps=budget.steps or NEVER,
            episodes=budget.episodes or NEVER,
            overlong=longest_episode(problem, budget),
            truncate_at=problem.max_episode_steps or NEVER,
        )
        self._recorder = result.checkpoints and Recorder(result.checkpoints)
        times = result.checkpoints.at.tolist() if result.checkpoints else []
        #: The limits to run to in turn, each with the number of the checkpoint there.
        self._legs: list[tuple[Limits, int | None]] = [
            (self.limits._replace(**{budget.unit: time}), point) for point, time in enumerate(times)
        ]
        self._legs.append((self.limits, None))
        self._mark_every = budget.mark_every
        self._interact: Callable[..., None] | None = None
        self._has_pools = True
        self._position: tuple[int, Ints] = 0, np.zeros(3, int)  # Runs finished, and the clock.

    @property
    def runs_done(self) -> float:
        """How many runs it has made, counting a share of the present one."""
        finished, clock = self._position
        budget = self.result.budget
        return finished + int(clock[STEPS if budget.steps else EPISODES]) / budget.size

    def work(self, runs: Iterable[int]) -> None:
        result = self.result
        for finished, run in enumerate(runs):
            context = new_context(result.problem, result.seed, run)
            self._position = finished, context.clock
            learner = self._run(run, context)
            if self.stop[USED]:
                return
            result.record(run, learner, context)
            del learner  # Or two runs' tables would be in memory at once.

    def _run(self, run: int, context: Context) -> Learner:
        result, clock = self.result, context.clock
        learner = result.settings.build(context)
        worlds = result.settings.worlds(context)
        log = Log(np.zeros(2, np.int64), np.zeros(2), self._mark_every, *result.curves_of(run))
        pools = pools_in(learner) if self._has_pools else []
        self._has_pools = bool(pools)
        gauges = (self.stop, *(pool.gauge for pool in pools))

        phases = zip(worlds.values(), [*list(worlds)[1:], NEVER], strict=True)
        world, until = next(phases)
        for leg, point in self._legs:
            while clock[STEPS] < leg.steps and clock[EPISODES] < leg.episodes:
                if self.stop[USED]:
                    return learner
                if pools and must_pause(gauges):
                    learner = with_room(learner)
                if clock[STEPS] == until:
                    world, until = next(phases)
                limits = leg._replace(steps=until) if until < leg.steps else leg
                args = learner, world, clock, log, limits, gauges
                self._interact = self._interact or interact.bind(*args)
                self._interact(*args)
                if log.place[1] == limits.overlong:
                    raise InputError(
                        f"An episode of {result.settings.name} has not ended after "
                        f"{limits.overlong:,} steps, and may never end. {WAYS_OUT}"
                    )
            if self._recorder and point is not None:
                self._recorder.record(run, point, learner, clock)
        result.total_reward[run] = log.earned[1]
        return learner
