"""Figure 5.1: Monte Carlo prediction of blackjack, sticking only on 20 or 21."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_heat, panels, save

EPISODES = [10_000, 500_000]


def compute(seed: int = 0) -> pd.DataFrame:
    game = dq.load("blackjack", naturals=False)
    policy = {state: "stick" if state[0] >= 20 else "hit" for state in game.states}
    hands = pd.DataFrame(list(game.states), columns=["player_sum", "dealer_card", "usable_ace"])
    agent, exact = dq.MonteCarloPrediction(policy=policy), dq.evaluate(game, policy).values
    tables = []
    for episodes in EPISODES:
        result = dq.learn(game, agent, episodes=episodes, seed=seed)
        tables.append(hands.assign(episodes=episodes, value=result.values[0], exact_value=exact))
    return pd.concat(tables).assign(gamma=game.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    shown = [(f"{count:,} episodes", part, "value") for count, part in numbers.groupby("episodes")]
    shown.append(("exact", shown[0][1], "exact_value"))
    title = "Figure 5.1: the values of sticking on 20 or 21"
    figure, grid = panels(title, numbers, 2, len(shown), (10.5, 6.2))
    for pair, (label, part, column) in zip(grid.T, shown, strict=True):
        for axes, usable in zip(pair, [True, False], strict=True):
            axes.set_title(f"{label}, {'usable' if usable else 'no usable'} ace", size=11)
            hands = part[part.usable_ace == usable]
            heat = draw_heat(
                axes, hands, "dealer_card", "player_sum", column, cmap="RdBu", vmin=-1, vmax=1
            )
    figure.colorbar(heat, ax=grid, label="value", shrink=0.8)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-5.1")
