"""Learning curves with confidence bands."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from dynaq.core.arrays import Floats, Ints
from dynaq.core.errors import InputError
from dynaq.experiments.budget import Budget
from dynaq.experiments.statistics import mean_interval
from dynaq.experiments.summary import Results, labelled
from dynaq.mdp.mdp import ChangingMDP
from dynaq.mdp.problem import Problem
from dynaq.plots.style import line_style, new_figure, plain, tidy

#: A noisy measure is averaged over neighbours until it has no more points than this.
MOST_POINTS = 100


def plot_curves(results: Results) -> Figure:
    """The mean curves of a list of results, or of {label: result}, with 95% bands."""
    named = labelled(results)
    if len({result.budget.unit for result in named.values()}) != 1:
        raise InputError("Curves need results whose budgets are all in steps or all in episodes.")
    first = next(iter(named.values()))
    problem, runs = first.problem, first.runs
    spread = f"mean of {runs:,} runs with 95% bands" if runs > 1 else "one run"
    figure = new_figure(f"{problem.name}, gamma {problem.gamma:g}: {spread}", 11, 4.4)
    panels = figure.subplots(1, 2)
    for position, result in enumerate(named.values()):
        points, measures = result.curves()
        style = line_style(position)
        for axes, (measure, samples) in zip(panels, measures.items(), strict=True):
            cumulative = measure.startswith("cumulative")
            x, values = (points, samples) if cumulative else _smoothed(points, samples)
            draw_band(axes, x, values, style)
            tidy(axes, "real steps" if result.budget.steps else "episode", measure)
    if first.budget.episodes:
        panels[0].set_yscale("log")
    for axes in panels:
        mark_changes(axes, problem, first.budget)
    lines = panels[0].get_lines()[: len(named)]
    for axes in panels:
        axes.locator_params(axis="x", nbins=5)  # Six-digit steps would run together.
    panels[0].legend(lines, map(plain, named), frameon=False)
    return figure


def draw_band(axes: Axes, x: Any, samples: Floats, style: dict[str, Any]) -> Line2D:
    """The mean of (runs, points), with its 95% band."""
    mean, low, high = mean_interval(samples)
    axes.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)
    return axes.plot(x, mean, marker="o" if len(x) == 1 else None, **style)[0]


def mark_changes(axes: Axes, problem: Problem, budget: Budget) -> None:
    if budget.steps and isinstance(problem, ChangingMDP):
        for step in (step for step in problem.phases if 0 < step < budget.steps):
            axes.axvline(step, color="grey", linestyle="--", linewidth=1)


def _smoothed(points: Ints, samples: Floats) -> tuple[Floats, Floats]:
    firsts = np.arange(0, len(points), -(-len(points) // MOST_POINTS))
    sizes = np.diff(firsts, append=len(points))
    return np.add.reduceat(points, firsts) / sizes, np.add.reduceat(samples, firsts, axis=1) / sizes
