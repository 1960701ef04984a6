"""Exercise 8.4: The exploration bonus in acting alone, against the bonus in planning."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_bars, means, panels, save

MAZES = {"blocking-maze": (1000, 3000), "shortcut-maze": (3000, 6000)}  # The change, and the end.
AGENTS = {
    "Dyna-Q": dq.DynaQ(alpha=1),
    "Dyna-Q+": dq.DynaQPlus(alpha=1, kappa=0.001),
    "acting, kappa 0.001": dq.DynaQActingBonus(alpha=1, kappa=0.001, epsilon=0),
    "acting, kappa 0.01": dq.DynaQActingBonus(alpha=1, kappa=0.01, epsilon=0),
}


def compute(runs: int = 100, seed: int = 0) -> pd.DataFrame:
    rows = []
    for name, (change, end) in MAZES.items():
        maze = dq.load(name, changes_at=change)
        for label, agent in AGENTS.items():
            result = dq.learn(maze, agent, steps=end, runs=runs, seed=seed)
            by_step = dict(zip(result.curve_steps, result.cumulative_reward.T, strict=True))
            measures = {
                "reward before the change": by_step[change],
                "reward in the last 1,000 steps": by_step[end] - by_step[end - 1000],
                "% that end on a shortest path": 100
                * np.isclose(result.greedy_values, result.optimal_values, rtol=1e-3),
            }
            rows += [means(v, maze=name, measure=m, agent=label) for m, v in measures.items()]
    numbers = pd.concat(rows, ignore_index=True).assign(gamma=maze.gamma)
    shares, ends = numbers.measure.str.startswith("%"), ["low", "high"]
    numbers.loc[shares, ends] = numbers.loc[shares, ends].clip(0, 100)
    return numbers


def draw(numbers: pd.DataFrame) -> Figure:
    shape = numbers.maze.nunique(), numbers.measure.nunique()
    figure, _ = panels("Exercise 8.4: a bonus for acting alone", numbers, *shape, (11.5, 5.2))
    groups = numbers.groupby(["maze", "measure"], sort=False)
    for axes, ((maze, measure), bars) in zip(figure.axes, groups, strict=True):
        draw_bars(axes, bars, measure, by="agent")
        axes.set_title(maze, size=10)
        axes.tick_params(labelleft=measure == numbers.measure.iloc[0])
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-exercise-8.4")
