"""`learn`: many independent runs of one agent, on all cores."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from dynaq.agents.settings import settled
from dynaq.core.arrays import counters
from dynaq.core.errors import whole
from dynaq.core.pool import USED
from dynaq.experiments.budget import budget_for
from dynaq.experiments.result import Result
from dynaq.experiments.runner import Runner
from dynaq.problems.loading import load

Progress = Callable[[float], object]
TICK_SECONDS = 0.1


def learn(
    problem: Any,
    settings: Any,
    *,
    steps: int | None = None,
    episodes: int | None = None,
    runs: int = 1,
    seed: int = 0,
    workers: int | None = None,
    keep_q: bool = True,
    checkpoints: int | Iterable[int] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Let an agent learn a problem from scratch, `runs` times.

    A run's result depends on the settings, `seed` and its own number alone.

    Parameters
    ----------
    problem
        Anything that `load` takes.
    settings
        An agent's settings, such as `DynaQ(planning_steps=50)`, or its name.
    steps, episodes
        The budget of each run. With neither, a number of steps is chosen by the problem's size.
    workers
        The number of threads; all cores by default. A stepped env runs in the calling thread.
    keep_q
        False keeps the values of the first run only, and just the greedy policy of the others.
    checkpoints
        When to score the values and the greedy policy against the true MDP: a count of even steps,
        or a list, in the budget's unit. See `result.checkpoints`. The runs stay the same.
    progress
        Called ten times a second, from another thread, with the share of the work that is done.

    >>> result = learn("dyna-maze", "dyna-q", episodes=50, runs=30)
    >>> result.episode_steps.shape
    (30, 50)
    """
    problem = load(problem)
    runs, seed = whole("runs", runs, 1), whole("seed", seed, 0, 2**128)
    workers = available_cores() if workers is None else whole("workers", workers, 1)
    settings = settled(settings, problem)
    budget = budget_for(problem, steps, episodes)
    result = Result(problem, settings, budget, runs, seed, keep_q, checkpoints)

    stop, queue = counters(2), iter(range(runs))
    runners = [Runner(result, stop) for _ in range(1 if problem.holds_gil else min(workers, runs))]
    with _reporting(progress, lambda: sum(runner.runs_done for runner in runners) / runs):
        if problem.holds_gil:
            runners[0].work(queue)
            return result
        # Even one worker gets a thread: compiled code cannot hear Ctrl-C, but a waiting caller can.
        threads = ThreadPoolExecutor(len(runners))
        try:
            pending = {threads.submit(runner.work, queue) for runner in runners}
            while pending:
                done, pending = wait(pending, TICK_SECONDS, FIRST_EXCEPTION)
                for future in done:
                    future.result()
        finally:
            stop[USED] = 1
            threads.shutdown(wait=False)
    return result


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _reporting(progress: Progress | None, share_done: Callable[[], float]) -> Iterator[None]:
    if progress is None:
        yield
        return
    finished = threading.Event()

    def tick() -> None:
        while not finished.wait(TICK_SECONDS):
            progress(share_done())

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        finished.set()
        ticker.join()
    progress(1.0)
