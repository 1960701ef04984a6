"""Example 6.5: Sarsa in the windy gridworld."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_curves, means, panels, save


def compute(runs: int = 100, seed: int = 0) -> pd.DataFrame:
    world = dq.load("windy")  # Exercises 6.9 and 6.10: moves=8, gusty=True.
    result = dq.learn(world, dq.Sarsa(alpha=0.5, epsilon=0.1), steps=8000, runs=runs, seed=seed)
    curve = means(result.cumulative_episodes, agent="Sarsa", steps=result.curve_steps)
    return curve.assign(gamma=world.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, axes = panels("Example 6.5: the windy gridworld", numbers)
    draw_curves(axes, numbers, "steps", "episodes completed", by="agent")
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-example-6.5")
