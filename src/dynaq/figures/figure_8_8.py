"""Figure 8.8: On-policy trajectory sampling against uniform sweeps."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_curves, means, panels, save

TASKS = [(1000, 1), (1000, 3), (1000, 10), (10_000, 1)]  # States, and the branching factor b.
CONTROLS = {"on-policy": dq.Trajectories(epsilon=0.1), "uniform": dq.UniformSweeps()}
UPDATES_PER_STATE = np.array([0, 0.2, 0.5, 1, 1.5, 2, 3, 4, 5, 7.5, 10, 15, 20])


def compute(runs: int = 200, seed: int = 0) -> pd.DataFrame:
    curves = []
    for states, b in TASKS:
        times = (UPDATES_PER_STATE * states).round().astype(int)
        values: dict[str, list[Any]] = {label: [] for label in CONTROLS}
        for run in range(seed * runs, (seed + 1) * runs):
            task = dq.load("branching", states=states, branching=b, seed=run)
            for label, control in CONTROLS.items():
                planned = dq.plan(task, control, updates=times[-1], checkpoints=times, seed=run)
                values[label].append(planned.checkpoints.greedy_values)
        curves += [
            means(v, states=states, b=b, control=c, updates=times) for c, v in values.items()
        ]
    return pd.concat(curves).assign(gamma=task.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    tasks = numbers.groupby(["states", "b"])
    title = "Figure 8.8: the greedy policy as planning goes on"
    figure, _ = panels(title, numbers, 1, len(tasks), (12.5, 3.9))
    for axes, ((states, b), curves) in zip(figure.axes, tasks, strict=True):
        axes.set_title(f"{states:,} states, b = {b}", size=11)
        draw_curves(axes, curves, "updates", "", by="control")
        axes.locator_params("x", nbins=2)
    figure.axes[0].set_ylabel("value of the start state")
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-8.8")
