"""Learning curves with confidence bands."""

import numpy as np
from matplotlib.figure import Figure

from dynaq.core.arrays import Floats, Ints
from dynaq.core.errors import InputError
from dynaq.experiments.statistics import mean_interval
from dynaq.experiments.summary import Results, labelled
from dynaq.mdp.mdp import ChangingMDP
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
    for position, (label, result) in enumerate(named.items()):
        points, measures = result.curves()
        style = line_style(position)
        for axes, (measure, samples) in zip(panels, measures.items(), strict=True):
            cumulative = measure.startswith("cumulative")
            x, values = (points, samples) if cumulative else _smoothed(points, samples)
            mean, low, high = mean_interval(values)
            axes.plot(x, mean, label=plain(label), marker="o" if len(x) == 1 else None, **style)
            axes.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)
            tidy(axes, "real steps" if result.budget.steps else "episode", measure)
    if first.budget.episodes:
        panels[0].set_yscale("log")
    elif isinstance(problem, ChangingMDP):
        for axes in panels:
            for step in (step for step in problem.phases if 0 < step < first.budget.size):
                axes.axvline(step, color="grey", linestyle="--", linewidth=1)
    panels[0].legend(frameon=False)
    return figure


def _smoothed(points: Ints, samples: Floats) -> tuple[Floats, Floats]:
    firsts = np.arange(0, len(points), -(-len(points) // MOST_POINTS))
    sizes = np.diff(firsts, append=len(points))
    return np.add.reduceat(points, firsts) / sizes, np.add.reduceat(samples, firsts, axis=1) / sizes
