"""Figure 8.2: Dyna-Q in a maze, with 0, 5 and 50 planning steps."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_curves, means, panels, save


def compute(runs: int = 30, seed: int = 0) -> pd.DataFrame:
    maze, curves = dq.load("dyna-maze"), []
    for n in (0, 5, 50):
        agent = dq.DynaQ(planning_steps=n, alpha=0.1, epsilon=0.1)
        result = dq.learn(maze, agent, episodes=50, runs=runs, seed=seed)
        curves.append(means(result.episode_steps, planning_steps=n, episode=range(1, 51)))
    return pd.concat(curves).assign(gamma=maze.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, axes = panels("Figure 8.2: Dyna-Q in a maze", numbers)
    later = numbers[numbers.episode > 1]  # The first is the same random walk for every agent.
    draw_curves(axes, later, "episode", "steps per episode", by="planning_steps")
    axes.set_ylim(bottom=0)
    axes.legend(title="planning steps", frameon=False)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-8.2")
