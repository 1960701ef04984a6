"""The files of `dynaq fit --out`: the policy as a table, and a report to read."""

from itertools import islice
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dynaq.core.archive import PathLike
from dynaq.core.errors import InputError
from dynaq.offline.advice import Advice
from dynaq.offline.summary import HEADER, cells, figure, paragraphs
from dynaq.plots.page import render, write_page
from dynaq.plots.style import PALETTE, new_figure, tidy
from dynaq.tables import write_csv

MOST_SHOWN = 500  # States in each table of the report. The CSV file has them all.


def write_advice(advice: Advice, folder: PathLike) -> None:
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write into the folder {folder}: {error.strerror}.") from error
    columns = advice.columns()
    write_csv(folder / "policy.csv", columns, zip(*columns.values(), strict=True))
    write_page(advice_page(advice), folder / "report.html")


def advice_page(advice: Advice) -> str:
    summary, ranked = advice.summary(), advice.ranked
    read, verdict, caveats = paragraphs(summary)
    changes, states = summary["changes"], summary["states_with_decisions"]
    kept = map(cells, islice(ranked(skip=changes), MOST_SHOWN))
    return render(
        "advice.html",
        title=f"Advice from {summary['log']}",
        read=read,
        verdict=verdict,
        caveats=caveats,
        better=advice.verdict == "better",
        gain=_gain_figure(advice) if changes and np.isfinite(advice.gain_interval).all() else None,
        header=HEADER,
        changes=list(map(cells, islice(ranked(), min(changes, MOST_SHOWN)))),
        all_changes=changes,
        kept=[[state, logged, visits] for state, _, logged, _, visits, _ in kept],
        all_kept=states - changes,
        deterministic=advice.deterministic,
    )


def _gain_figure(advice: Advice) -> Figure:
    picture = new_figure("", 7, 1.5)
    axes, (low, high) = picture.subplots(), advice.gain_interval
    colour = {"better": PALETTE[2], "worse": PALETTE[1]}.get(advice.verdict, PALETTE[0])
    axes.axvline(0, color="black", linewidth=1)
    axes.plot([low, high], [0, 0], color=colour, linewidth=3, marker="|", markersize=14)
    axes.plot(advice.gain, 0, "o", color=colour, markersize=9)
    axes.annotate(figure(advice.gain), (advice.gain, 0.35), ha="center")
    tidy(axes, "gain in return over the logged behaviour", "")
    axes.set(yticks=[], ylim=(-0.7, 1))
    axes.spines["left"].set_visible(False)
    axes.margins(x=0.08)
    return picture
