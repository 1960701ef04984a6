"""Exercise 8.2: Why Dyna-Q+ leads even before the maze changes.

Dyna-Q+ differs in two ways: it plans on untried actions, and it adds a bonus. With kappa 0 it has
only the first, which tells the two apart.
"""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_bars, means, panels, save

CHANGES = {"blocking-maze": 1000, "shortcut-maze": 3000}
AGENTS = {
    "Dyna-Q": dq.DynaQ(alpha=1),
    "Dyna-Q+, kappa 0": dq.DynaQPlus(alpha=1, kappa=0),
    "Dyna-Q+": dq.DynaQPlus(alpha=1, kappa=0.001),
}


def compute(runs: int = 200, seed: int = 0) -> pd.DataFrame:
    rows = []
    for name, change in CHANGES.items():
        maze = dq.load(name, changes_at=10**9)  # So even a long first episode sees no change.
        for label, agent in AGENTS.items():
            measures = {
                "steps to the first goal": dq.learn(
                    maze, agent, episodes=1, runs=runs, seed=seed
                ).steps,
                "reward before the change": dq.learn(
                    maze, agent, steps=change, runs=runs, seed=seed
                ).total_reward,
            }
            rows += [means(v, maze=name, measure=m, agent=label) for m, v in measures.items()]
    return pd.concat(rows).assign(gamma=maze.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    shape = numbers.maze.nunique(), numbers.measure.nunique()
    figure, _ = panels("Exercise 8.2: before the change", numbers, *shape, (10, 4.8))
    groups = numbers.groupby(["maze", "measure"], sort=False)
    for axes, ((maze, measure), bars) in zip(figure.axes, groups, strict=True):
        draw_bars(axes, bars, f"{maze}: {measure}", by="agent")
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-exercise-8.2")
