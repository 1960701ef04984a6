"""Example 6.6: Sarsa against Q-learning on the cliff."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_curves, means, panels, save

AGENTS = {
    "Sarsa": dq.Sarsa(alpha=0.5, epsilon=0.1),
    "Q-learning": dq.QLearning(alpha=0.5, epsilon=0.1),
}


def compute(runs: int = 1000, seed: int = 0) -> pd.DataFrame:
    cliff, curves = dq.load("cliff"), []
    for label, agent in AGENTS.items():
        result = dq.learn(cliff, agent, episodes=500, runs=runs, seed=seed)
        curves.append(means(result.episode_returns, agent=label, episode=range(1, 501)))
    return pd.concat(curves).assign(gamma=cliff.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, axes = panels("Example 6.6: cliff walking", numbers)
    draw_curves(axes, numbers, "episode", "sum of rewards in the episode", by="agent")
    axes.set_ylim(-100, -15)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-example-6.6")
