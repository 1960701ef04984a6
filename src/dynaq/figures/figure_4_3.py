"""Figure 4.3: Value iteration on the gambler's problem."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import panels, save
from dynaq.plots.style import line_style, tidy

HEADS = 0.4
SWEEPS = [1, 2, 3, 32]


def compute() -> pd.DataFrame:
    game = dq.load("gambler", heads=HEADS)
    capitals = list(game.states)[1:-1]
    numbers = pd.DataFrame({"capital": capitals})
    for sweep in SWEEPS:
        planned = dq.plan(game, update="value-iteration", updates=sweep * len(capitals))
        numbers[f"sweep_{sweep}"] = planned.values[capitals]
    solution = dq.solve(game, tol=1e-12)
    best = [solution.best_actions(capital) for capital in capitals]
    return numbers.assign(
        final_value=solution.values[capitals],
        smallest_stake=[min(stakes) for stakes in best],
        best_stakes=[" ".join(map(str, stakes)) for stakes in best],
        gamma=game.gamma,
    )


def draw(numbers: pd.DataFrame) -> Figure:
    figure, (left, right) = panels("Figure 4.3: the gambler's problem", numbers, 1, 2, (10.5, 4.2))
    for position, column in enumerate(numbers.filter(like="sweep_")):
        left.plot(
            numbers.capital, numbers[column], label=column.replace("_", " "), **line_style(position)
        )
    left.plot(numbers.capital, numbers.final_value, "k:", label="final value")
    ties = numbers.set_index("capital").best_stakes.str.split().explode().astype(int)
    right.bar(numbers.capital, numbers.smallest_stake, label="the smallest")
    right.plot(ties.index, ties, "k.", markersize=3, label="best stakes")
    for axes, y_label in [(left, "value"), (right, "stake")]:
        tidy(axes, "capital", y_label)
        axes.legend(frameon=False, loc="upper left")
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-4.3")
