"""Figure 3.5: The gridworld's optimal values and actions."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_cells, panels, save


def compute() -> pd.DataFrame:
    world = dq.load("gridworld")
    solution = dq.solve(world)
    best = [" ".join(solution.best_actions(state)) for state in world.states]
    cells = pd.DataFrame(list(world.states), columns=["row", "column"])
    return cells.assign(value=solution.values, actions=best, gamma=world.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(
        "Figure 3.5: optimal values and actions", numbers, 1, 2, (8, 4.3)
    )
    draw_cells(left, numbers.drop(columns="actions"))
    draw_cells(right, numbers)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-3.5")
