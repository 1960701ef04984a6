"""Figure 4.1: Iterative policy evaluation on a small gridworld."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_cells, panels, save

SWEEPS = [1, 2, 3, 10]


def compute() -> pd.DataFrame:
    world = dq.load("small-gridworld")
    # k two-array sweeps from 0 give the reward that is expected in the next k steps.
    values = {"0": np.zeros(len(world.states))}
    values |= {str(k): dq.evaluate(world, "random", horizon=k).values for k in SWEEPS}
    values["infinity"] = dq.evaluate(world, "random", tol=1e-10).values
    rows = [
        (k, *state, value, greedy_actions(world, state, v))
        for k, v in values.items()
        for state, value in zip(world.states, v, strict=True)
    ]
    columns = ["sweeps", "row", "column", "value", "actions"]
    return pd.DataFrame(rows, columns=columns).assign(gamma=world.gamma)


def greedy_actions(world: Any, state: Any, values: Any) -> str:
    q = {
        action: sum(
            chance * (reward + world.gamma * values[world.states.index(after)])
            for chance, after, reward, _ in world.outcomes(state, action)
        )
        for action in world.actions_in(state)
    }
    return " ".join(action for action in q if q[action] > max(q.values()) - 1e-8)


def draw(numbers: pd.DataFrame) -> Figure:
    title = "Figure 4.1: the random policy's values after k sweeps, and the greedy actions"
    sweeps, scale = numbers.groupby("sweeps", sort=False), (numbers.value.min(), 0)
    figure, axes = panels(title, numbers, 2, len(sweeps), (13, 4.9))
    for (above, below), (k, cells) in zip(axes.T, sweeps, strict=True):
        above.set_title(f"k = {k}")
        draw_cells(above, cells.drop(columns="actions"), scale)
        draw_cells(below, cells, scale)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-4.1")
