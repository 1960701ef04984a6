"""Figure 7.2: n-step TD on the 19-state random walk."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_curves, means, panels, save

LENGTHS = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512]
ALPHAS = [0.005, 0.01, 0.025, *(twentieths / 20 for twentieths in range(1, 21))]


def compute(runs: int = 100, seed: int = 0) -> pd.DataFrame:
    walk, curves = dq.load("random-walk", states=19), []
    for n in LENGTHS:
        errors = []
        for alpha in ALPHAS:  # One seed gives every setting the same walks, as in the book.
            agent = dq.NStepTD(n=n, alpha=alpha)
            result = dq.learn(walk, agent, episodes=10, runs=runs, seed=seed, checkpoints=10)
            assert result.checkpoints
            errors.append(result.checkpoints.value_error.mean(axis=1))
        curves.append(means(np.transpose(errors), n=n, alpha=ALPHAS))
    return pd.concat(curves).assign(gamma=walk.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, axes = panels("Figure 7.2: n-step TD on the random walk", numbers)
    draw_curves(axes, numbers, "alpha", "RMS error, over the first 10 episodes", by="n")
    axes.set(xlim=(0, 1), ylim=(0.25, 0.55))
    axes.legend(title="n", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-7.2")
