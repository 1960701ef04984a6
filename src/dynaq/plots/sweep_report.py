"""The report of a sweep: its pictures, and the page."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dynaq.core.arrays import Floats
from dynaq.experiments.comparison import Comparison, Entry, brief
from dynaq.experiments.metrics import METRICS
from dynaq.experiments.statistics import Estimate
from dynaq.experiments.sweep_result import Sweep
from dynaq.experiments.sweep_tables import differences_table, heading, standings_table
from dynaq.plots.curves import draw_band, mark_changes
from dynaq.plots.page import render
from dynaq.plots.style import line_style, new_figure, plain, tidy

# What a page can hold and still be read. summary.csv and the store have everything.
MOST_PICTURED, MOST_SECTIONS, MOST_LINES, MOST_ROWS, MOST_CURVE_RUNS = 16, 200, 10, 200, 1000

CURVE_WORDS = {
    "cumulative_reward": "cumulative reward",
    "episode_steps": "steps per episode",
    "episode_returns": "return per episode",
    "greedy_value_curve": "greedy value",
    "value_error_curve": "value error",
}

Curves = dict[str, tuple[Any, Floats]]


def sweep_report(sweep: Sweep) -> str:
    comparisons = sweep.comparisons[:MOST_SECTIONS]
    drawn = [s.entry for each in comparisons[:MOST_PICTURED] for s in each.standings[:MOST_LINES]]
    held_out = any(each.held_out for each in comparisons)
    stored = sweep.curves(drawn, MOST_CURVE_RUNS * (1 + held_out))
    curves = dict(zip(map(id, drawn), stored, strict=True))
    sections = [
        {
            "comparison": each,
            "heading": heading(each, sweep.seed),
            "standings": standings_table(each.standings, each.metric),
            "differences": differences_table(each),
            "table": standings_table(each.table[:MOST_ROWS], each.metric),
            "curves": _curves(each, curves) if pictured else None,
            "sensitivity": plot_sensitivity(each) if pictured and each.sensitivity else None,
        }
        for position, each in enumerate(comparisons)
        for pictured in [position < MOST_PICTURED and bool(each.standings)]
    ]
    return render(
        "sweep.html",
        title=f"Sweep of {sweep.origin.name or _problems(sweep)}",
        sweep=sweep,
        sections=sections,
        overview=[_overview(each) for each in sweep.comparisons[:MOST_SECTIONS]],
        failures=[[e.problem, e.label, e.error] for e in sweep.failures[:MOST_ROWS]],
        most_pictured=MOST_PICTURED,
    )


def _problems(sweep: Sweep) -> str:
    count = len(sweep.comparisons)
    return sweep.comparisons[0].problem if count == 1 else f"{count:,} problems"


def _overview(comparison: Comparison) -> list[str]:
    if not comparison.standings:
        return [comparison.problem, "-", "-", "-", "-"]
    entry, mean, _ = comparison.standings[0]
    clear = "yes" if all(each.clear for each in comparison.differences) else "no"
    words = METRICS[comparison.metric].words
    return [
        comparison.problem,
        entry.label,
        clear if comparison.differences else "-",
        words,
        brief(mean.mean),
    ]


def _style(comparison: Comparison, entry: Entry) -> dict[str, Any]:
    """An agent keeps its colour in every picture. A lone agent's second setting takes the next."""
    agents = list(dict.fromkeys(each.agent for each in comparison.entries))
    ranked = [standing.entry for standing in comparison.standings]
    second = entry is not ranked[0] and entry.agent == ranked[0].agent
    return line_style(agents.index(entry.agent) + second)


def _panels(title: str, count: int) -> tuple[Figure, list[Axes]]:
    columns = 2 if count == 4 else min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(title, 10 if count > 1 else 7, 3.4 * rows + 0.8)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _legend(figure: Figure, lines: dict[str, Any]) -> None:
    labels = [plain(label if len(label) <= 90 else f"{label[:87]}...") for label in lines]
    columns = min(
        len(labels), max(1, int(10 * figure.get_figwidth()) // (8 + max(map(len, labels))))
    )
    figure.set_figheight(figure.get_figheight() + 0.2 * (len(labels) // columns))
    figure.legend(lines.values(), labels, loc="outside lower center", ncols=columns, frameon=False)


def _curves(comparison: Comparison, curves: dict[int, Curves]) -> Figure:
    entries = [standing.entry for standing in comparison.standings[:MOST_LINES]]
    scoring = slice(1, None, 2) if comparison.held_out else slice(MOST_CURVE_RUNS)
    measures = [_measures(curves[id(entry)], scoring) for entry in entries]
    names = list(dict.fromkeys(name for own in measures for name in own))
    runs, budget = min(comparison.scoring_runs, MOST_CURVE_RUNS), comparison.setup.budget
    title = f"Mean of {runs:,} runs, with 95% bands" if runs > 1 else "One run"
    figure, panels = _panels(title, len(names))
    lines = {}
    for name, axes in zip(names, panels, strict=True):
        for entry, own in zip(entries, measures, strict=True):
            if name in own:
                lines[entry.label] = draw_band(axes, *own[name], _style(comparison, entry))
        tidy(axes, "real steps" if budget.steps else "episode", name)
        mark_changes(axes, comparison.setup.scorer.problem, budget)
        if name == CURVE_WORDS["episode_steps"]:
            axes.set_yscale("log")
    _legend(figure, lines)
    return figure


def _measures(curves: Curves, runs: slice) -> Curves:
    measures = {}
    for name, (times, points) in curves.items():
        measures[CURVE_WORDS[name]] = times, points[runs]
        if name == "cumulative_reward":
            rate = np.diff(points[runs], prepend=0) / np.diff(times, prepend=0)
            measures["reward per step"] = times, rate
    return measures


def plot_sensitivity(comparison: Comparison) -> Figure:
    """The metric against each varied setting, averaged over the agent's other settings."""
    figure, panels = _panels("Sensitivity, with 95% intervals", len(comparison.sensitivity))
    agents = list(dict.fromkeys(entry.agent for entry in comparison.entries))
    lines = {}
    for axes, (setting, own) in zip(panels, comparison.sensitivity.items(), strict=True):
        values = list(dict.fromkeys(value for means in own.values() for value in means))
        numeric = all(type(value) in (int, float) for value in values)
        places = {value: value if numeric else place for place, value in enumerate(values)}
        for agent, means in own.items():
            order = sorted(means, key=places.__getitem__)
            mean, low, high = Estimate(*np.array([means[value] for value in order]).T)
            style = line_style(agents.index(agent))
            style["linestyle"] = style["linestyle"] if numeric else "none"
            x = [places[value] for value in order]
            (lines[agent],) = axes.plot(x, mean, marker="o", markersize=4, **style)
            axes.vlines(x, low, high, color=style["color"], linewidth=1.2)
        if numeric and min(values) > 0 and max(values) / min(values) >= 50:
            axes.set_xscale("log")
        elif not numeric:
            labels = [plain(f"{value!s:.45}") for value in values]
            axes.set_xticks(range(len(values)), labels, rotation=15, ha="right")
        tidy(axes, setting, comparison.metric.replace("_", " "))
        axes.margins(x=0.05 if numeric else 0.3)
    _legend(figure, lines)
    return figure
