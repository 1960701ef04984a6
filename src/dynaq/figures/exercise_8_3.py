"""Exercise 8.3: Why Dyna-Q+'s lead narrows before the shortcut opens."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_curves, means, panels, save

STEPS, WINDOW = 3000, 500
AGENTS = {"Dyna-Q+": dq.DynaQPlus(alpha=1, kappa=0.001), "Dyna-Q": dq.DynaQ(alpha=1)}


def compute(runs: int = 300, seed: int = 0) -> pd.DataFrame:
    maze, ends = dq.load("shortcut-maze"), np.arange(WINDOW, STEPS + 1, WINDOW)
    totals, rows = {}, []
    for label, agent in AGENTS.items():
        result = dq.learn(maze, agent, steps=STEPS, runs=runs, seed=seed)
        totals[label] = result.cumulative_reward[:, np.isin(result.curve_steps, ends)]
        rows.append(
            means(np.diff(totals[label], prepend=0), measure="rate", agent=label, steps=ends)
        )
    lead = totals["Dyna-Q+"] - totals["Dyna-Q"]
    rows.append(means(lead, measure="lead", agent="Dyna-Q+ less Dyna-Q", steps=ends))
    return pd.concat(rows).assign(gamma=maze.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, (left, right) = panels("Exercise 8.3: the cost of exploring", numbers, 1, 2, (10, 4))
    rates, lead = numbers[numbers.measure == "rate"], numbers[numbers.measure == "lead"]
    draw_curves(left, rates, "steps", f"reward in the past {WINDOW} steps", by="agent")
    draw_curves(right, lead, "steps", "lead in cumulative reward", by="agent")
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-exercise-8.3")
