"""Results as rows, for tables, JSON and CSV."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from dynaq.core.archive import PathLike
from dynaq.core.arrays import Floats
from dynaq.core.errors import InputError
from dynaq.experiments.result import Result
from dynaq.experiments.statistics import mean_interval

Results = Sequence[Result] | Mapping[str, Result]


def labelled(results: Results) -> dict[str, Result]:
    """Each result under its agent's name, with the settings that tell namesakes apart."""
    if isinstance(results, Mapping):
        return dict(results)
    named: dict[str, Result] = {}
    for result in results:
        own = result.settings
        namesakes = [other.settings for other in results if other.settings.name == own.name]
        differences = [
            f"{key}={getattr(own, key)}"
            for key in own.field_names()
            if getattr(own, key) is not None
            and any(getattr(other, key) != getattr(own, key) for other in namesakes)
        ]
        label = " ".join([own.name, *differences])
        named[f"{label} ({len(named) + 1})" if label in named else label] = result
    return named


def summarize(result: Result) -> dict[str, Any]:
    """Means over the runs. Where values cannot be exact, `unscored` says why."""
    row: dict[str, Any] = {
        "settings": result.settings.to_dict(),
        "total_reward": _estimate(result.total_reward),
        "steps": float(result.steps.mean()),
        "episodes": float(result.episodes.mean()),
        "updates": float(result.updates.mean()),
    }
    if checkpoints := result.checkpoints:
        scores = {"value_error": checkpoints.value_error}
        if result.settings.has_q:
            scores["greedy_value"] = checkpoints.greedy_values
        row["checkpoints"] = [
            {result.budget.unit: time} | {k: _estimate(v[:, point]) for k, v in scores.items()}
            for point, time in enumerate(checkpoints.at.tolist())
        ]
    row |= {"greedy_value": None, "optimal_value": None}
    try:
        if (policy := result.settings.predicted_policy(result.problem)) is not None:
            row["value_error"] = _estimate(_value_errors(result, policy))
        if policy is None or result.settings.has_q:
            row["optimal_value"] = float(result.optimal_values.mean())
        if result.settings.has_q:
            row["greedy_value"] = _estimate(result.greedy_values)
    except InputError as reason:
        row["unscored"] = str(reason)
    return row


def _value_errors(result: Result, policy: Any) -> Floats:
    scorer = result.cell.scorer
    return scorer.value_errors(result.values, result.steps, scorer.truths(policy))


def _estimate(samples: Any) -> dict[str, float | None]:
    parts = mean_interval(samples)._asdict().items()
    return {name: None if math.isnan(value) else float(value) for name, value in parts}


def write_curves(results: Results, path: PathLike) -> None:
    """One row for each agent and point, with each measure's mean and 95% interval."""
    from dynaq.tables import write_csv

    rows, header = [], []
    for label, result in labelled(results).items():
        points, measures = result.curves()
        columns = {result.budget.unit[:-1]: points.tolist()}
        for measure, samples in measures.items():
            for suffix, values in zip(("", "_low", "_high"), mean_interval(samples), strict=True):
                cells = [None if math.isnan(value) else value for value in values.tolist()]
                columns[measure.replace(" ", "_") + suffix] = cells
        header = ["agent", "gamma", *columns]
        rows += [(label, result.problem.gamma, *row) for row in zip(*columns.values(), strict=True)]
    write_csv(path, header, rows)
