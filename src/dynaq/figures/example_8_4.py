"""Example 8.4: Prioritized sweeping against Dyna-Q, on ever finer mazes."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_curves, means, panels, save

SCALES = [(1, 1), (1, 2), (2, 2), (2, 4), (4, 4), (4, 8), (8, 8), (8, 16)]
AGENTS = {
    "Dyna-Q": dq.DynaQ(planning_steps=5, alpha=1, epsilon=0.1),
    "prioritized sweeping": dq.PrioritizedSweeping(planning_steps=5, alpha=1, epsilon=0.1),
}
SLACK = 1.2  # A maze is solved once the greedy path is at most this many times the shortest.
# Testing a policy costs more than an episode does, so later tests come about 10% apart.
TESTED_EPISODES = np.geomspace(1, 3000, 85).round()


def compute(runs: int = 20, seed: int = 0) -> pd.DataFrame:
    rows = []
    for scale in SCALES:
        maze = dq.load("dyna-maze", scale=scale)
        # A path of n steps is worth gamma ** (n - 1). Half a step more keeps rounding out of it.
        shortest = 1 + round(math.log(dq.solve(maze, tol=1e-12).start_value, maze.gamma))
        enough = maze.gamma ** (int(SLACK * shortest) - 0.5)
        for label, agent in AGENTS.items():
            result = dq.learn(
                maze, agent, episodes=TESTED_EPISODES[-1], checkpoints=TESTED_EPISODES,
                until_value=enough, runs=runs, seed=seed, keep_q=False,
            )  # fmt: skip
            row = means(result.updates, agent=label, states=len(maze.states))
            unsolved = (result.greedy_values < enough).sum()
            rows.append(row.assign(real_steps=result.steps.mean(), unsolved=unsolved))
    return pd.concat(rows).assign(gamma=maze.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, axes = panels("Example 8.4: prioritized sweeping on mazes", numbers)
    sweeping = numbers[numbers.agent == "prioritized sweeping"]
    charged = sweeping["mean"] + sweeping.real_steps  # Dyna-Q's count has one for each real step.
    draw_curves(axes, numbers, "states", "updates until solved", by="agent")
    axes.plot(sweeping.states, charged, "k--", label="the same, plus its real steps")
    axes.set(xscale="log", yscale="log", ylim=(numbers["mean"].min() / 2, None))
    axes.set_xticks(sweeping.states, sweeping.states)
    axes.xaxis.minorticks_off()
    axes.legend(frameon=False)
    if unsolved := numbers.unsolved.sum():
        note = f"{unsolved} of {numbers.runs.sum()} runs ended unsolved, and count as they stood"
        axes.text(0.99, 0.02, note, ha="right", size=9, transform=axes.transAxes)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-example-8.4")
