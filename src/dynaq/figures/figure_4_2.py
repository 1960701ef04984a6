"""Figure 4.2: Policy iteration on Jack's car rental."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_heat, panels, save


def compute() -> pd.DataFrame:
    rental = dq.load("car-rental")
    policy = dict.fromkeys(rental.states, 0)  # Never move a car.
    lots = pd.DataFrame(list(rental.states), columns=["first_lot", "second_lot"])
    rounds: list[pd.DataFrame] = []
    while True:
        evaluation = dq.evaluate(rental, policy)
        rounds.append(
            lots.assign(policy=len(rounds), moved=policy.values(), value=evaluation.values)
        )
        greedy = [rental.actions[best] for best in evaluation.q.argmax(axis=1)]
        if greedy == list(policy.values()):
            return pd.concat(rounds).assign(gamma=rental.gamma)
        policy = dict(zip(rental.states, greedy, strict=True))


def draw(numbers: pd.DataFrame) -> Figure:
    policies, most = numbers.groupby("policy"), numbers.moved.abs().max()
    rows = len(policies) // 3 + 1
    figure, grid = panels("Figure 4.2: Jack's car rental", numbers, rows, 3, (10.5, 3.2 * rows))
    for axes, (count, policy) in zip(grid.flat, policies, strict=False):
        axes.set_title(f"policy {count}")
        moves = draw_heat(
            axes, policy, "second_lot", "first_lot", "moved", cmap="RdBu", vmin=-most, vmax=most
        )
    figure.colorbar(moves, ax=grid.flat[2], label="cars moved to the second lot")
    last, *unused = grid.flat[len(policies) :]
    last.set_title(f"values of policy {count}")
    figure.colorbar(draw_heat(last, policy, "second_lot", "first_lot", "value", cmap="YlGnBu"))
    for axes in unused:
        axes.remove()
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-4.2")
