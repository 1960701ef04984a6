"""Figure 8.5: Dyna-Q and Dyna-Q+ in a maze where a shortcut opens."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_curves, means, panels, save

CHANGE, STEPS = 3000, 6000
AGENTS = {
    "Dyna-Q+": dq.DynaQPlus(planning_steps=50, alpha=1, epsilon=0.1, kappa=0.001),
    "Dyna-Q": dq.DynaQ(planning_steps=50, alpha=1, epsilon=0.1),
}


def compute(runs: int = 200, seed: int = 0) -> pd.DataFrame:
    maze, curves = dq.load("shortcut-maze", changes_at=CHANGE), []
    for label, agent in AGENTS.items():
        result = dq.learn(maze, agent, steps=STEPS, runs=runs, seed=seed)
        curves.append(means(result.cumulative_reward, agent=label, steps=result.curve_steps))
    return pd.concat(curves).assign(gamma=maze.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, axes = panels("Figure 8.5: the shortcut maze", numbers)
    axes.axvline(CHANGE, color="grey", linestyle="--", label="the wall changes")
    draw_curves(axes, numbers, "steps", "cumulative reward", by="agent")
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-8.5")
