"""What the scripts share: means over runs, a few kinds of panel, and saving."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from dynaq.experiments.statistics import mean_interval
from dynaq.plots.maze_map import draw_grid
from dynaq.plots.style import PALETTE, line_style, new_figure, save_png, tidy
from dynaq.problems.maze import MOVES
from dynaq.tables import write_frame


def means(samples: Any, **columns: Any) -> pd.DataFrame:
    """`columns`, then the mean over runs and its 95% interval: a row for each point.

    `samples` is (runs,) or (runs, points).
    """
    samples = np.asarray(samples, float)
    estimate = mean_interval(samples.reshape(len(samples), -1))
    return pd.DataFrame(columns | estimate._asdict() | {"runs": len(samples)})


def panels(
    title: str, numbers: pd.DataFrame, rows: int = 1, columns: int = 1, size: Any = (7, 4.4)
) -> tuple[Figure, Any]:
    """A figure of `size` inches, and its axes. The title gains the `gamma` of `numbers`."""
    figure = new_figure(f"{title} (gamma {numbers['gamma'].iloc[0]:g})", *size)
    return figure, figure.subplots(rows, columns)


def draw_curves(axes: Axes, numbers: pd.DataFrame, x: str, y_label: str, by: str) -> None:
    """A line of `means` against the column `x`, with its band, for each value of `by`."""
    for position, (label, curve) in enumerate(numbers.groupby(by, sort=False)):
        style = line_style(position)
        axes.fill_between(curve[x], curve.low, curve.high, color=style["color"], alpha=0.2, lw=0)
        axes.plot(curve[x], curve["mean"], label=label, **style)
    tidy(axes, x.replace("_", " "), y_label)
    axes.legend(frameon=False)


def draw_bars(axes: Axes, numbers: pd.DataFrame, x_label: str, by: str) -> None:
    """A bar for each row of `means`, with its interval, named by the column `by`."""
    errors = [numbers["mean"] - numbers.low, numbers.high - numbers["mean"]]
    bars = axes.barh(numbers[by], numbers["mean"], xerr=errors, color=PALETTE, height=0.6)
    axes.bar_label(bars, fmt="%.3g", padding=3)
    tidy(axes, x_label, "")
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.yaxis.grid(False)


def draw_cells(axes: Axes, cells: pd.DataFrame, scale: Any = (None, None)) -> None:
    """A grid coloured by `value`, from the low to the high end of `scale`.

    `cells` has a `row` and a `column`; those that it lacks are walls. The values are written in,
    unless it has `actions` to draw as arrows, such as "up left". It may `mark` an S or a G.
    """
    shape = cells.row.max() + 1, cells.column.max() + 1
    grid, values = np.full(shape, "#"), np.zeros(shape)
    arrows, where = np.zeros((*shape, len(MOVES)), bool), (cells.row, cells.column)
    grid[where], values[where] = cells.get("mark", "."), cells.value
    if "actions" in cells:
        arrows[where] = [[move in actions.split() for move in MOVES] for actions in cells.actions]
    shade = Normalize(*scale)
    shade.autoscale_None(values[where])
    draw_grid(axes, grid, values, arrows, shade)
    if "actions" not in cells:
        for cell in cells.itertuples():
            ink = "white" if shade(cell.value) > 0.55 else "black"
            axes.text(
                cell.column, cell.row, f"{cell.value:z.1f}", color=ink, ha="center", va="center"
            )


def draw_heat(axes: Axes, numbers: pd.DataFrame, x: str, y: str, z: str, **style: Any) -> Any:
    """The column `z` as colour over the whole numbers `x` and `y`. Returns it for a colour bar."""
    grid = numbers.pivot(index=y, columns=x, values=z)
    axes.set(xlabel=x.replace("_", " "), ylabel=y.replace("_", " "))
    axes.locator_params(integer=True)
    return axes.pcolormesh(grid.columns, grid.index, grid.to_numpy(float), **style)


def save(numbers: pd.DataFrame, figure: Figure, stem: str | Path) -> tuple[Path, Path]:
    """Write `stem`.png and `stem`.csv, and return their paths."""
    picture, table = Path(f"{stem}.png"), Path(f"{stem}.csv")
    write_frame(table, numbers)
    save_png(figure, picture)
    return picture, table
