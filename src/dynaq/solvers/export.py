"""A result of `solve` or `evaluate` as a table in the problem's own labels."""

from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dynaq.mdp.labels import Label
from dynaq.mdp.policy import Policy, chosen_actions

if TYPE_CHECKING:
    from dynaq.solvers.results import Evaluation, Solution

Columns = dict[str, NDArray[Any]]
#: Puts the best actions of a state into one cell.
Joiner = Callable[[Iterable[Label]], Any]


def value_columns(result: "Evaluation", step: int) -> Columns:
    """The states and their values."""
    count = len(result.values)
    numbers = {"value": result.values_by_step[step] if result.horizon else result.values}
    if result.criterion == "average":
        numbers = {"gain": result.gain, "bias": result.bias}
    when = {"step": np.full(count, step)} if result.horizon else {}
    states = np.fromiter(result.problem.states, object, count)
    return when | {"state": states} | {name: each + 0.0 for name, each in numbers.items()}


def action_columns(solution: "Solution", policy: Policy, step: int, joined: Joiner) -> Columns:
    """The actions of each state. That of a terminal state is None."""
    forms, labels = solution.problem.forms, list(solution.problem.actions)
    actions = chosen_actions(policy)
    pairs = np.flatnonzero(solution.best_pairs(step))
    best, bounds = tuple(forms.action[pairs].tolist()), pairs.searchsorted(forms.first_pair)
    cell = cache(lambda positions: joined(labels[position] for position in positions))
    cells = (cell(best[first:last]) for first, last in pairwise(bounds.tolist()))
    return {"action": actions, "best_actions": np.fromiter(cells, object, len(actions))}


def as_rows(columns: Columns) -> list[dict[str, Any]]:
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return list(map(dict, map(zip, repeat(tuple(columns)), rows)))


def as_frame(columns: Columns) -> Any:
    import pandas as pd

    frame = pd.DataFrame(columns)
    for name, column in columns.items():  # Labels stay as they are, unless all are whole numbers.
        if column.dtype == object and pd.api.types.infer_dtype(column, skipna=False) == "integer":
            frame[name] = frame[name].infer_objects()
    return frame
