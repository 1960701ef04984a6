"""Example 6.2: TD(0) against Monte Carlo on the random walk."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_curves, means, panels, save

AGENTS = {
    f"TD, alpha {alpha}": dq.TD(alpha=alpha, initial_v=0.5) for alpha in (0.05, 0.1, 0.15)
} | {
    f"MC, alpha {alpha}": dq.MonteCarloPrediction(alpha=alpha, visits="every", initial_v=0.5)
    for alpha in (0.01, 0.02, 0.03, 0.04)
}


def compute(runs: int = 100, seed: int = 0) -> pd.DataFrame:
    walk, tables = dq.load("random-walk"), []
    for label, agent in AGENTS.items():
        result = dq.learn(walk, agent, episodes=100, runs=runs, seed=seed, checkpoints=range(101))
        assert result.checkpoints
        errors = result.checkpoints.value_error
        tables.append(means(errors, measure="error", curve=label, episodes=range(101), state=None))

    values = {"true values": dq.solve(walk).values}
    for count in (1, 10, 100):
        result = dq.learn(walk, dq.TD(alpha=0.1, initial_v=0.5), episodes=count, seed=seed)
        values[f"after episode {count}"] = result.values[0]
    for label, v in values.items():
        tables.append(means([v[1:-1]], measure="value", curve=label, state=list("ABCDE")))
    return pd.concat(tables).assign(gamma=walk.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, (left, right) = panels("Example 6.2: the random walk", numbers, 1, 2, (10.5, 4.4))
    draw_curves(
        left, numbers[numbers.measure == "value"], "state", "value, in one run of TD", "curve"
    )
    draw_curves(right, numbers[numbers.measure == "error"], "episodes", "RMS error", "curve")
    right.set_ylim(0, 0.3)
    right.legend(frameon=False, ncols=2)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-example-6.2")
