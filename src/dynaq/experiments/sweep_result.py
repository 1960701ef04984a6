"""What a sweep found."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dynaq.core.archive import PathLike
from dynaq.core.arrays import Floats
from dynaq.core.errors import InputError, unknown
from dynaq.experiments.columns import COUNTS, MEASURES, curve_times
from dynaq.experiments.comparison import Comparison, Entry, Standing
from dynaq.experiments.grid import Grid
from dynaq.experiments.statistics import Estimate
from dynaq.experiments.store import Store
from dynaq.tables import write_csv

if TYPE_CHECKING:
    import pandas

_STATISTICS = ("mean", "low", "high", "iqm", "iqm_low", "iqm_high")


class Origin(NamedTuple):
    """The experiment's file, if it had one, and the command that repeats it."""

    name: str | None
    text: str | None
    command: str


class Sweep:
    """The outcome of `dq.sweep`. Printing it gives the verdicts.

    Attributes
    ----------
    entries
        The cells of the grid, problem by problem.
    comparisons
        One `Comparison` for each problem.
    computed, reused
        How many runs were made, and how many were found in the store.
    """

    def __init__(
        self,
        grid: Grid,
        entries: list[Entry],
        rows: dict[str, int],
        measures: dict[str, Floats],
        store: Store,
        origin: Origin,
        computed: int,
        reused: int,
    ) -> None:
        self.entries, self.origin, self.computed, self.reused = entries, origin, computed, reused
        self.runs, self.seed = grid.runs, grid.seed
        self._grid, self._rows, self._measures, self._store = grid, rows, measures, store

    @property
    def failures(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.error is not None]

    def scores(
        self, measure: str = "total_reward", entries: Sequence[Entry] | None = None
    ) -> Floats:
        """(entries, runs), with NaN for a failed cell and for a measure that a cell lacks."""
        if measure not in MEASURES:
            raise unknown("measure", measure, MEASURES)
        entries = self.entries if entries is None else entries
        whole = [position for position, entry in enumerate(entries) if entry.error is None]
        scores = np.full((len(entries), self.runs), np.nan)
        scores[whole] = self._measures[measure][[self._rows[str(entries[i].key)] for i in whole]]
        return scores

    @cached_property
    def comparisons(self) -> list[Comparison]:
        size, comparisons = len(self._grid.candidates), []
        for position, setup in enumerate(self._grid.setups):
            entries = self.entries[position * size : (position + 1) * size]
            metric = self._grid.metric or "total_reward"
            scores = self.scores(metric, entries)
            # In a maze every episode pays the same, and only its length tells agents apart.
            if not self._grid.metric and setup.budget.episodes:
                if len(np.unique(scores[~np.isnan(scores)])) == 1:
                    metric, scores = "steps", self.scores("steps", entries)
            comparisons.append(Comparison(setup, metric, entries, scores))
        return comparisons

    def curves(
        self, entries: Sequence[Entry], runs: int | None = None
    ) -> list[dict[str, tuple[Any, Floats]]]:
        """For each entry, {curve: (times, (runs, points))}, for all runs or the first `runs`."""
        keys = list(dict.fromkeys(str(entry.key) for entry in entries if entry.error is None))
        stored = self._store.curves(keys, min(runs or self.runs, self.runs))
        setups = {setup.label: setup for setup in self._grid.setups}
        return [
            {
                name: (setup.checkpoints if "_curve" in name else curve_times(setup.budget), points)
                for name, points in stored.get(str(entry.key), {}).items()
            }
            for entry in entries
            for setup in [setups[entry.problem]]
        ]

    def table(self) -> "pandas.DataFrame":
        """One row for each cell: its mean and interquartile mean over all runs, with intervals."""
        import pandas

        return pandas.DataFrame(self._summary(), columns=self._header())

    def frame(self) -> "pandas.DataFrame":
        """One row for each run of each cell that did not fail."""
        import pandas

        whole = [entry for entry in self.entries if entry.error is None]
        cells = pandas.DataFrame(
            [[e.problem, e.agent, *map(e.varied.get, self._varied), e.key] for e in whole],
            columns=["problem", "agent", *self._varied_columns, "cell"],
        )
        frame = cells.loc[cells.index.repeat(self.runs)].reset_index(drop=True)
        frame["run"] = np.tile(np.arange(self.runs), len(whole))
        for name in MEASURES:
            if not np.isnan(scores := self.scores(name, whole).ravel()).all():
                frame[name] = scores.astype(np.int64) if name in COUNTS else scores
        return frame

    def to_dict(self) -> dict[str, Any]:
        """The findings, as JSON holds them."""
        failures = [_entry(e) | {"problem": e.problem, "error": e.error} for e in self.failures]
        problems = list(map(_comparison, self.comparisons))
        return {"runs": self.runs, "seed": self.seed, "problems": problems, "failures": failures}

    def report(self) -> str:
        """One self-contained HTML page."""
        from dynaq.plots.sweep_report import sweep_report

        return sweep_report(self)

    def write(self, folder: PathLike, *, report: bool = True) -> None:
        """Write summary.csv and report.html."""
        folder = Path(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "report.html").unlink(missing_ok=True)  # It would tell of another sweep.
        except OSError as error:
            raise InputError(f"Cannot write into {folder}: {error.strerror}.") from error
        write_csv(folder / "summary.csv", self._header(), self._summary())
        if report:
            from dynaq.plots.page import write_page

            write_page(self.report(), folder / "report.html")

    @cached_property
    def _varied(self) -> list[str]:
        return list(dict.fromkeys(name for each in self._grid.candidates for name in each.varied))

    @property
    def _varied_columns(self) -> list[str]:
        taken = {"problem", "gamma", "agent", "metric", "runs", "run", "cell", "error"}
        taken |= {*MEASURES, *_STATISTICS}
        return [f"setting.{name}" if name in taken else name for name in self._varied]

    def _header(self) -> list[str]:
        front = ["problem", "gamma", "agent", *self._varied_columns]
        return [*front, "metric", "runs", *_STATISTICS, "cell", "error"]

    def _summary(self) -> Iterator[list[Any]]:
        for comparison in self.comparisons:
            gamma = comparison.setup.scorer.problem.gamma
            known = {id(entry): (*mean, *middle) for entry, mean, middle in comparison.table}
            for entry in comparison.entries:
                numbers = map(_number, known.get(id(entry), [math.nan] * len(_STATISTICS)))
                front = [entry.problem, gamma, entry.agent, *map(entry.varied.get, self._varied)]
                yield [*front, comparison.metric, self.runs, *numbers, entry.key, entry.error]

    def __repr__(self) -> str:
        lines = [
            f"{each.problem}, gamma {each.setup.scorer.problem.gamma:g}: {' '.join(each.verdict)}"
            for each in self.comparisons
        ]
        lines += [f"Failed: {e.label} on {e.problem}: {e.error}" for e in self.failures]
        return "\n".join(lines)


def _number(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _estimate(estimate: Estimate) -> dict[str, float | None]:
    return dict(zip(estimate._fields, map(_number, estimate), strict=True))


def _entry(entry: Entry) -> dict[str, Any]:
    return {"agent": entry.agent, "varied": entry.varied}


def _standing(standing: Standing) -> dict[str, Any]:
    entry, mean, middle = standing
    return _entry(entry) | _estimate(mean) | {"interquartile_mean": _estimate(middle)}


def _comparison(comparison: Comparison) -> dict[str, Any]:
    setup = comparison.setup
    return {
        "problem": comparison.problem,
        "gamma": setup.scorer.problem.gamma,
        setup.budget.unit: setup.budget.size,
        "metric": comparison.metric,
        "verdict": " ".join(comparison.verdict),
        "scoring_runs": comparison.scoring_runs,
        "standings": [
            _standing(each) | {"settings": each.entry.settings.to_dict()}
            for each in comparison.standings
        ],
        "differences": [
            _entry(rival)
            | {
                "lead": _estimate(lead),
                "probability_of_improvement": _estimate(chance),
                "clear": clear,
            }
            for rival, lead, chance, clear in comparison.differences
        ],
        "sensitivity": [
            {"setting": setting, "agent": agent, "value": value} | _estimate(mean)
            for setting, agents in comparison.sensitivity.items()
            for agent, values in agents.items()
            for value, mean in values.items()
        ],
        "cells": list(map(_standing, comparison.table)),
    }
