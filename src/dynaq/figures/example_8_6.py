"""Example 8.6: Real-time dynamic programming against value iteration, on a racetrack."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import dynaq as dq
from dynaq.figures.tools import means, panels, save

EPISODES = 4000


def compute(runs: int = 25, seed: int = 0) -> pd.DataFrame:
    track = dq.load("racetrack", track="C", max_speed=None)
    swept = dq.plan(track, dq.UniformSweeps(theta=1e-4), update="value-iteration")
    rtdp = [
        dq.plan(track, "rtdp", episodes=EPISODES, seed=seed * runs + run) for run in range(runs)
    ]
    rows = [means([swept.sweeps], method="DP", measure="sweeps")]
    rows.append(means([plan.episodes for plan in rtdp], method="RTDP", measure="episodes"))
    for method, plans in {"DP": [swept], "RTDP": rtdp}.items():
        counts = np.array([plan.update_counts[~track.terminal] for plan in plans])
        measures = {
            "updates": counts.sum(axis=1),
            "% of states updated at most 100 times": 100 * (counts <= 100).mean(axis=1),
            "% of states updated at most 10 times": 100 * (counts <= 10).mean(axis=1),
            "% of states never updated": 100 * (counts == 0).mean(axis=1),
            "estimated steps to the finish": [-plan.start_value for plan in plans],
        }
        rows += [means(each, method=method, measure=name) for name, each in measures.items()]
    late = [plan.episode_steps[-500:].mean() for plan in rtdp]
    rows.append(means(late, method="RTDP", measure="steps in each of the last 500 episodes"))
    return pd.concat(rows).assign(gamma=track.gamma)


def draw(numbers: pd.DataFrame) -> Figure:
    figure, axes = panels("Example 8.6: RTDP on a racetrack", numbers, size=(7, 3.4))
    text = numbers["mean"].map(lambda mean: f"{mean:,.0f}" if mean >= 1000 else f"{mean:.4g}")
    cells = numbers.assign(text=text).pivot(index="measure", columns="method", values="text")
    cells = cells.loc[numbers.measure.unique()].fillna("-").reset_index()
    table = axes.table(
        cells.to_numpy(),
        colLabels=["", *cells.columns[1:]],
        colWidths=[3, 1, 1],
        bbox=(0, 0, 1, 1),
        edges="B",
    )
    table.auto_set_font_size(False)
    for (_, column), cell in table.get_celld().items():
        cell.set(edgecolor="lightgrey")
        cell.set_text_props(ha="right" if column else "left")
    axes.set_axis_off()
    return figure


if __name__ == "__main__":
    numbers = compute()
    save(numbers, draw(numbers), "my-example-8.6")
