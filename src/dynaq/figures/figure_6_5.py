"""Figure 6.5: Maximization bias, in Q-learning and Double Q-learning."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_curves, means, panels, save

EPSILON = 0.1
AGENTS = {
    "Q-learning": dq.QLearning(alpha=0.1, epsilon=EPSILON),
    "Double Q-learning": dq.DoubleQLearning(alpha=0.1, epsilon=EPSILON),
}


def compute(runs: int = 10_000, seed: int = 0) -> pd.DataFrame:
    problem, curves = dq.load("maximization-bias"), []
    for label, agent in AGENTS.items():
        result = dq.learn(problem, agent, episodes=300, runs=runs, seed=seed)
        went_left = result.episode_steps == 2  # Going right ends the episode at once.
        curves.append(means(100 * went_left, agent=label, episode=range(1, 301)))
    return pd.concat(curves).assign(gamma=problem.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, axes = panels("Figure 6.5: maximization bias", numbers)
    axes.axhline(100 * EPSILON / 2, color="grey", linestyle="--", label="optimal")
    draw_curves(axes, numbers, "episode", "% of runs that go left from A", by="agent")
    axes.set_ylim(0, 100)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-6.5")
