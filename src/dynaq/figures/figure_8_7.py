"""Figure 8.7: Expected against sample updates, by the branching factor b."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import panels, save
from dynaq.plots.style import line_style, tidy


def compute(seed: int = 0) -> pd.DataFrame:
    rng, curves = np.random.default_rng(seed), []
    for b in (2, 10, 100, 1000, 10_000):
        # Each state is one trial. The rewards of its b outcomes stand for its successors' values.
        trials = max(20, 20_000 // b)
        values = rng.normal(size=(trials, b))
        values += 1 - values.mean(axis=1, keepdims=True)  # So an estimate of 0 is wrong by 1.
        rows = ((s, "go", s, 1 / b, v, True) for s in range(trials) for v in values[s].tolist())
        task = dq.MDP.from_outcomes(rows, gamma=1)

        t = np.unique(np.geomspace(1, 2 * b, 40).round()).astype(int)
        sampled = dq.plan(
            task, backup="sample", alpha=dq.PerVisit(), updates=2 * b * trials,
            checkpoints=[0, *t * trials], seed=seed,
        )  # fmt: skip
        expected = dq.plan(task, backup="expected", checkpoints=[0, trials])
        before, after = expected.checkpoints.value_error
        curve = {
            "b": b,
            "computations": [0, *t],
            "sample_error": sampled.checkpoints.value_error,
            "formula": [1, *np.sqrt((b - 1) / (b * t))],
            "expected_error": [before, *np.where(t < b, before, after)],  # One update costs b.
        }
        curves.append(pd.DataFrame(curve))
    return pd.concat(curves).assign(gamma=task.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, axes = panels("Figure 8.7: expected against sample updates", numbers)
    for position, (b, curve) in enumerate(numbers.groupby("b")):
        share = curve.computations / b
        axes.plot(share, curve.sample_error, label=f"sample, b = {b:,}", **line_style(position))
        (formula,) = axes.plot(share, curve.formula, "k:", linewidth=1)
    formula.set_label(r"$\sqrt{(b - 1) / (bt)}$")
    first = numbers[numbers.b == numbers.b.min()]
    axes.step(
        first.computations / first.b, first.expected_error, "grey", where="post", label="expected"
    )
    tidy(axes, "successor values computed", "RMS error")
    axes.set_xticks([0, 1, 2], ["0", "b", "2b"])
    axes.legend(frameon=False, loc="upper right", fontsize=9)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-8.7")
