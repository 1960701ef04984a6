"""What a sweep keeps of each run: a few numbers, and thinned curves."""

import numpy as np

from dynaq.core.arrays import Floats, Ints
from dynaq.experiments.batches import Recipe
from dynaq.experiments.budget import Budget, evenly
from dynaq.experiments.result import Result, Rows

CURVE_POINTS = 100
COUNTS = ("steps", "episodes", "updates")
#: The last three need checkpoints.
MEASURES = ("total_reward", *COUNTS, "greedy_value", "value_error", "mean_value_error")
CURVES = (
    "cumulative_reward",
    "episode_steps",
    "episode_returns",
    "greedy_value_curve",
    "value_error_curve",
)


def curve_every(budget: Budget) -> int:
    """The steps or episodes between the points of a stored curve."""
    return budget.mark_every if budget.steps else -(-budget.size // CURVE_POINTS)


def curve_times(budget: Budget) -> Ints:
    return evenly(curve_every(budget), budget.size)


def binned(per_episode: Floats | Ints, budget: Budget) -> Floats:
    """The mean over the episodes up to each point."""
    edges = np.append(0, curve_times(budget))
    return np.add.reduceat(per_episode, edges[:-1], axis=1) / np.diff(edges)


def columns(result: Result, count: int) -> Rows:
    rows = {name: getattr(result, name)[:count] for name in ("total_reward", *COUNTS)}
    if result.budget.steps:
        rows["cumulative_reward"] = result.cumulative_reward[:count]
    else:
        rows["episode_steps"] = binned(result.episode_steps[:count], result.budget)
        rows["episode_returns"] = binned(result.episode_returns[:count], result.budget)
    if checkpoints := result.checkpoints:
        errors = rows["value_error_curve"] = checkpoints.value_error[:count]
        rows |= {"value_error": errors[:, -1], "mean_value_error": errors.mean(axis=1)}
        if result.settings.has_q:
            values = rows["greedy_value_curve"] = checkpoints.greedy_values_of(count)
            rows["greedy_value"] = values[:, -1]
    return {name: column.copy() for name, column in rows.items()}  # Frees the unused rows.


RECIPE = Recipe("scores", columns)
