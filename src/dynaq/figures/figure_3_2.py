"""Figure 3.2: The gridworld's values under the random policy."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_cells, panels, save


def compute() -> pd.DataFrame:
    world = dq.load("gridworld")
    cells = pd.DataFrame(list(world.states), columns=["row", "column"])
    return cells.assign(value=dq.evaluate(world, "random").values, gamma=world.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, axes = panels("Figure 3.2: the random policy's values", numbers, size=(5.4, 4.4))
    draw_cells(axes, numbers)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-3.2")
