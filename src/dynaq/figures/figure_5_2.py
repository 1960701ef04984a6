"""Figure 5.2: Blackjack's optimal policy, by Monte Carlo with exploring starts."""

import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import draw_heat, panels, save

STEPS = 20_000_000


def compute(seed: int = 0) -> pd.DataFrame:
    game = dq.load("blackjack", naturals=False)
    result, solution = dq.learn(game, dq.MonteCarloES(), steps=STEPS, seed=seed), dq.solve(game)
    hands = pd.DataFrame(list(game.states), columns=["player_sum", "dealer_card", "usable_ace"])
    return hands.assign(
        action=[result.policy[state] for state in game.states],
        exact_action=[solution.action(state) for state in game.states],
        value=result.values[0],
        exact_value=solution.values,
        gamma=game.gamma,
    )


def draw(numbers: pd.DataFrame) -> Figure:
    figure, grid = panels("Figure 5.2: blackjack by exploring starts", numbers, 2, 2, (8.4, 6.6))
    place = "dealer_card", "player_sum"
    for (left, right), usable in zip(grid, [True, False], strict=True):
        hands = numbers[numbers.usable_ace == usable].assign(sticks=lambda h: h.action == "stick")
        ace = "usable ace" if usable else "no usable ace"
        left.set_title(f"{ace}: stick (dark) or hit", size=11)
        draw_heat(left, hands, *place, "sticks", cmap="Blues", vmin=-0.2, vmax=1.5)
        if len(wrong := hands[hands.action != hands.exact_action]):
            left.plot(wrong.dealer_card, wrong.player_sum, "kx", label="not the exact best")
            left.legend()
        right.set_title(f"{ace}: values", size=11)
        heat = draw_heat(right, hands, *place, "value", cmap="RdBu", vmin=-1, vmax=1)
    figure.colorbar(heat, ax=grid, label="value", shrink=0.8)
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-figure-5.2")
