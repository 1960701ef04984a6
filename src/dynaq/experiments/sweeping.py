"""`sweep`: every agent, setting and problem of a grid, on common seeds."""

import os
import pprint
import random
import shlex
import shutil
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dynaq.agents.settings import settled
from dynaq.core.archive import PathLike
from dynaq.core.arrays import Bools, require_memory
from dynaq.core.errors import InputError
from dynaq.experiments.batches import Batch, Job
from dynaq.experiments.cell import Cell
from dynaq.experiments.columns import MEASURES, RECIPE
from dynaq.experiments.comparison import Entry
from dynaq.experiments.grid import Grid, read_file, read_grid
from dynaq.experiments.keys import Keys
from dynaq.experiments.learning import Progress
from dynaq.experiments.scheduling import Scheduler, ticking, worker_count
from dynaq.experiments.store import Store, described
from dynaq.experiments.sweep_result import Origin, Sweep

Notify = Callable[[str], object]

#: The pace is measured for this long, and an estimate shorter than the second is not worth a line.
PACE_SECONDS, LONG_SECONDS = 2.0, 5.0


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def sweep(
    experiment: Any,
    agents: Any = None,
    *,
    out: PathLike | None = None,
    report: bool = True,
    workers: int | None = None,
    scheduler: Any = None,
    progress: Progress | None = None,
    notify: Notify | None = _to_stderr,
    **keys: Any,
) -> Sweep:
    """Run a grid of problems, agents and settings, and say which is better.

    Run `n` of each cell is run `n` of `learn` with the same seed, wherever it is made.

    Parameters
    ----------
    experiment
        An experiment file, or a dict of the same form. With `agents`, a problem or a list of them.
    agents
        Names, settings, or dicts such as `{"name": "dyna-q", "alpha": [0.1, 1]}`, in which a list
        means each of its values.
    keys
        Any key of an experiment, in place of the file's: `steps`, `episodes`, `runs`, `seed`,
        `gamma`, `max_episode_steps`, `metric` or `checkpoints`.
    out
        A folder for the runs, the tables and the report. Runs that it holds are not made again.
    report
        False leaves out report.html.
    workers, progress
        As in `learn`.
    scheduler
        The address of a Dask scheduler, or a `distributed.Client`.
    notify
        Called with a line on the size of the work and its time. None silences it.

    >>> found = sweep("dyna-maze", ["q-learning", "dyna-q"], steps=2000, runs=10)
    >>> found.comparisons[0].standings[0].entry.agent
    'dyna-q'
    """
    workers, notify = worker_count(workers), notify or (lambda _: None)
    grid, origin = _read(experiment, agents, keys, out)
    work = _Work(grid, notify)
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="dynaq-") if out is None else out)
        store = Store(folder)
        if out is None:
            weakref.finalize(store, shutil.rmtree, folder, ignore_errors=True)
        stack.enter_context(store.writing(notify))
        if jobs := work.missing(store):
            cluster = None
            if scheduler is not None:
                from dynaq.experiments.cluster import Cluster, connected

                cluster = Cluster(stack.enter_context(connected(scheduler)), RECIPE, notify)
            work.make(Scheduler(jobs, RECIPE, workers, cluster=cluster), store, progress)
            store.save()
        found = work.result(store, origin)
        if out is not None:
            found.write(folder, report=report)
    return found


def _read(experiment: Any, agents: Any, keys: dict[str, Any], out: Any) -> tuple[Grid, Origin]:
    keys = {key: value for key, value in keys.items() if value is not None}
    folder = text = None
    if agents is not None:
        given = {"problem": experiment, "agents": agents}
    elif isinstance(experiment, Mapping):
        given = dict(experiment)
    elif isinstance(experiment, str | os.PathLike):
        (given, text), folder = read_file(Path(experiment)), Path(experiment).parent
    else:
        raise InputError("sweep takes an experiment's file or dict, or a problem and its agents.")
    if {"steps", "episodes"} & keys.keys():
        given = {key: value for key, value in given.items() if key not in ("steps", "episodes")}
    grid = read_grid(given | keys, folder)
    if text is None:
        command = f"dq.sweep({pprint.pformat(given | keys, width=100, sort_dicts=False)})"
    elif keys.keys() <= {"runs", "seed", "metric"}:
        options = [str(word) for key, value in keys.items() for word in (f"--{key}", value)]
        words = ["dynaq", "sweep", os.fspath(experiment), *options]
        command = shlex.join([*words, "--out", os.fspath(out or "results")])
    else:
        options = [f"{key}={value!r}" for key, value in keys.items()]
        command = f"dq.sweep({', '.join([repr(os.fspath(experiment)), *options])})"
    return grid, Origin(Path(experiment).name if text is not None else None, text, command)


class _Work:
    """The distinct cells of a grid, and the measures of their runs as they become known."""

    def __init__(self, grid: Grid, notify: Notify) -> None:
        self.grid, self.notify = grid, notify
        self.entries: list[Entry] = []
        self.cells: dict[Cell, tuple[int, Entry]] = {}
        self.rows: dict[str, int] = {}
        self.errors: dict[str | None, str] = {}
        self.computed = self.reused = 0
        total = len(grid.setups) * len(grid.candidates) * grid.runs
        require_memory(total * 120, f"The scores of {total:,} runs", "Use fewer runs or cells.")
        keys = Keys()
        for setup in grid.setups:
            for agent, varied, settings in grid.candidates:
                try:
                    settings = settled(settings, setup.scorer.problem)
                except InputError as reason:
                    self.entries.append(
                        Entry(setup.label, agent, varied, settings, None, str(reason))
                    )
                    continue
                cell = Cell(setup.scorer, settings, setup.budget, grid.seed, setup.checkpoints)
                self.entries.append(
                    Entry(setup.label, agent, varied, settings, key := keys.of(cell))
                )
                if key not in self.rows:
                    self.rows[key] = len(self.rows)
                    self.cells[cell] = self.rows[key], self.entries[-1]
        if keys.unreadable:
            notify(
                f"Your code holds {keys.unreadable}, in which no change could be seen. So runs "
                "that use it are never reused."
            )
        self.measures = {name: np.full((len(self.rows), grid.runs), np.nan) for name in MEASURES}

    def missing(self, store: Store) -> list[Job]:
        """Take in the stored runs, and list the others."""
        for rows, runs, measures in store.measures(self.rows, self.grid.runs):
            for name, values in measures.items():
                self.measures[name][rows, runs] = values
        absent = np.isnan(self.measures["steps"])
        self.reused = absent.size - int(absent.sum())
        self.notify(
            f"Cells x runs: {len(self.entries):,} x {self.grid.runs:,}. "
            f"{self.reused:,} runs stored, {absent.size - self.reused:,} to make."
        )
        jobs = [
            (cell, runs) for cell, (row, _) in self.cells.items() for runs in _spans(absent[row])
        ]
        random.Random(0).shuffle(jobs)  # The first ones then tell the pace of all.
        return jobs

    def make(self, scheduler: Scheduler, store: Store, progress: Progress | None) -> None:
        @cache
        def description(cell: Cell) -> dict[str, Any]:
            entry = self.cells[cell][1]
            return described(str(entry.key), entry.problem, cell)

        def collect(batches: list[tuple[Cell, Batch]]) -> None:
            for cell, batch in batches:
                row, entry = self.cells[cell]
                if batch.error:
                    self.errors.setdefault(entry.key, _explained(batch.error))
                elif batch.runs:
                    store.add(description(cell), batch)
                    self.computed += len(batch.runs)
                    for name in batch.rows.keys() & MEASURES:
                        self.measures[name][row, batch.runs.start : batch.runs.stop] = batch.rows[
                            name
                        ]
            store.save_if_due()

        estimate_at = None

        def tick() -> None:
            nonlocal estimate_at
            share = scheduler.share_done()
            if share and estimate_at is None:
                estimate_at = time.monotonic() + PACE_SECONDS
            if (
                estimate_at
                and time.monotonic() > estimate_at
                and (left := scheduler.seconds_left())
            ):
                estimate_at = np.inf
                if left > LONG_SECONDS:
                    self.notify(f"About {_duration(left)} to go. Ctrl-C stops it.")
            if progress:
                progress(share)

        with ticking(tick):
            scheduler.run(collect)
        if progress:
            progress(1.0)

    def result(self, store: Store, origin: Origin) -> Sweep:
        entries = [
            entry._replace(error=self.errors[entry.key]) if entry.key in self.errors else entry
            for entry in self.entries
        ]
        counts = self.computed, self.reused
        return Sweep(self.grid, entries, self.rows, self.measures, store, origin, *counts)


def _spans(marked: Bools) -> list[range]:
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).tolist()
    return list(map(range, edges[::2], edges[1::2]))


def _explained(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _duration(seconds: float) -> str:
    for unit, size in (("years", 365 * 86_400), ("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{seconds:.0f} seconds"
