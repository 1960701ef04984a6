"""Figure 8.3: Greedy actions halfway through the second episode, with and without planning."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_cells, panels, save
from dynaq.plots.maze_map import greedy_actions


def compute(seed: int = 0) -> pd.DataFrame:
    maze, tables = dq.load("dyna-maze"), []
    cells = pd.DataFrame(list(maze.states), columns=["row", "column"])
    cells["mark"] = maze.grid[cells.row, cells.column]  # type: ignore[attr-defined]
    for n in (0, 50):
        agent = dq.DynaQ(planning_steps=n, alpha=0.1, epsilon=0.1)
        first, second = dq.learn(maze, agent, episodes=2, seed=seed).episode_steps[0]
        q = dq.learn(maze, agent, steps=first + second // 2, seed=seed).q[0]  # The same run again.
        actions = [" ".join(np.compress(row, list(maze.actions))) for row in greedy_actions(q)]
        tables.append(cells.assign(planning_steps=n, value=q.max(axis=1), actions=actions))
    return pd.concat(tables).assign(gamma=maze.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    agents = numbers.groupby("planning_steps")
    title = "Figure 8.3: halfway through the second episode"
    figure, _ = panels(title, numbers, 1, len(agents), (10, 4))
    for axes, (n, cells) in zip(figure.axes, agents, strict=True):
        axes.set_title(f"{n} planning steps")
        draw_cells(axes, cells, scale=(0, 1))
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-8.3")
