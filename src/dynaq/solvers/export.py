"""A solution as rows in the problem's own labels."""

from collections.abc import Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from dynaq.core.archive import PathLike
from dynaq.mdp.policy import NO_ACTION, PolicyByStep
from dynaq.tables import label_text, write_csv

if TYPE_CHECKING:
    from dynaq.solvers.results import Solution


def solution_rows(solution: "Solution") -> Iterator[dict[str, Any]]:
    """A row for each state and, with a horizon, for each step. A terminal state has no action."""
    mdp, policy = solution.problem, solution.policy
    actions = list(mdp.actions)
    for step in range(solution.horizon or 1):
        numbers = {"value": solution.values}
        when: dict[str, int] = {}
        if isinstance(policy, PolicyByStep):
            numbers, when = {"value": solution.values_by_step[step]}, {"step": step}
        elif solution.criterion == "average":
            numbers = {"gain": solution.gain, "bias": solution.bias}
        choices = (policy.at(step) if isinstance(policy, PolicyByStep) else policy).choices
        best_pairs = np.flatnonzero(solution.best_pairs(step))
        best = mdp.table.action[best_pairs].tolist()
        bounds = best_pairs.searchsorted(mdp.table.first_pair).tolist()
        columns = (choices.tolist(), *((values + 0.0).tolist() for values in numbers.values()))
        rows = zip(mdp.states, bounds, bounds[1:], *columns, strict=False)
        for state, first, last, choice, *values in rows:
            yield {
                **when,
                "state": state,
                **dict(zip(numbers, values, strict=True)),
                "action": None if choice == NO_ACTION else actions[choice],
                "best_actions": [actions[action] for action in best[first:last]],
            }


def write_solution(solution: "Solution", path: PathLike) -> None:
    about = {"gamma": solution.problem.gamma, "error_bound": solution.error_bound}

    def cells(row: dict[str, Any]) -> list[Any]:
        row["best_actions"] = " | ".join(map(label_text, row["best_actions"]))
        return [*row.values(), *about.values()]

    rows = solution_rows(solution)
    first = next(rows)
    write_csv(path, [*first, *about], map(cells, chain([first], rows)))
