"""What a fit found, as plain data and in words. The command and the report both show this."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from dynaq.offline.gain import CONFIDENCE
from dynaq.offline.improvement import LEAST_TRIES
from dynaq.tables import label_text

if TYPE_CHECKING:
    from dynaq.offline.advice import Advice, StateAdvice

KEEP = "keep current behaviour"
ASSUMPTION = (
    "This assumes that the logged state holds all that drove the decisions and their outcomes. "
    "If whoever decided knew more than the log shows, the advice and its interval can be wrong."
)
MOST_NAMED = 5
_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?")


def summarize(advice: "Advice") -> dict[str, Any]:
    log, study = advice.log, advice.study
    acting, pairs = int(np.count_nonzero(study.layout.acts)), len(study.layout.pair_state)
    return {
        "log": log.name,
        "gamma": advice.gamma,
        "method": advice.method,
        "rows": len(log),
        "episodes": study.log.episodes,
        "states": len(log.states),
        "states_with_decisions": acting,
        "actions": len(log.actions),
        "pairs_tried": pairs,
        "share_of_pairs_tried": pairs / (acting * len(log.actions)),
        "dead_ends": advice.dead_ends,
        "dead_end_value": study.futures.dead_value,
        "deterministic": advice.deterministic,
        "changes": int(np.count_nonzero(advice.choices.chosen)),
        "held_out_rows": advice.held_out_rows,
        "measured_from": "episode starts" if np.isfinite(study.start[1]) else "logged states",
        "logged_value": advice.logged_value,
        "gain": advice.gain,
        "gain_interval": list(advice.gain_interval),
        "verdict": advice.verdict,
        "notes": list(_notes(advice)),
        "assumption": ASSUMPTION,
    }


def _notes(advice: "Advice") -> Iterable[str]:
    study, dead_ends = advice.study, advice.dead_ends
    if dead_ends:
        named = ", ".join(map(label_text, dead_ends[:MOST_NAMED]))
        if len(dead_ends) > MOST_NAMED:
            named += f" and {len(dead_ends) - MOST_NAMED:,} more states"
        loops = ", or only a loop does" if study.layout.acts[study.dead_ends].any() else ""
        yield (
            f"Nothing follows {named} in the log{loops}. Such a dead end is valued at the worst "
            f"that the log suggests, {figure(study.futures.dead_value)}. If episodes end there, "
            "say so with --terminal STATE or --terminal dead-ends (terminal= in Python)."
        )
    for kind, labels in (("states", advice.log.states), ("actions", advice.log.actions)):
        if alike := _look_alikes(labels):
            yield (
                f"{alike[0]!r} and {alike[1]!r} count as different {kind}. If such labels mean the "
                "same, write them the same."
            )
    if advice.method == "plain":
        yield "The plain count model trusts every lucky row, so its policy can do real harm."
    if advice.method == "plain" and not advice.deterministic:
        yield "This policy has seen every row. The gain is of a refit without the held-out ones."
    if advice.deterministic and not advice.options.deterministic:
        yield (
            f"The world is taken to be deterministic: {study.repeats:,} rows repeat a state and "
            "action, and none has another outcome. --stochastic (deterministic=False) overrules it."
        )
    if len(study.log) >= 100 and study.whole.visits.max() < 2 * LEAST_TRIES:
        if not advice.deterministic:
            yield "States hardly ever recur. If they are measurements, round them into groups."
    if study.cut_off:
        yield f"Not counted: {counted(study.cut_off, 'row')} whose next state is not in the log."
    if study.after_the_end:
        yield f"Not counted: {counted(study.after_the_end, 'row')} in states declared terminal."
    if np.isinf(advice.gain_interval[0]):
        yield "Every way through the log earns the same, so it says nothing about what is better."
    yield from advice.log.notes


def _look_alikes(labels: Iterable[Any]) -> tuple[str, str] | None:
    """Two labels that differ only in case, width, a full stop, or how they write a number."""
    first: dict[Any, str] = {}
    for label in (label for label in labels if isinstance(label, str)):
        text = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        key = Decimal(label) if _NUMBER.fullmatch(label) else text
        if first.setdefault(key, label) != label:
            return first[key], label
    return None


def paragraphs(summary: dict[str, Any]) -> tuple[list[str], list[str], list[str]]:
    """The sentences of what was read, of the verdict, and of the caveats."""
    facts = (counted(summary[f"{noun}s"], noun) for noun in ("row", "episode", "state", "action"))
    read = [
        f"{summary['log']}: {', '.join(facts)}; gamma {summary['gamma']:g}.",
        f"{summary['share_of_pairs_tried']:.0%} of state-action pairs were tried. "
        f"{counted(len(summary['dead_ends']), 'dead end')}.",
    ]
    low, high = map(figure, summary["gain_interval"])
    basis = f"estimated on {counted(summary['held_out_rows'], 'held-out row')}"
    if summary["deterministic"]:
        basis = "worked out along the logged outcomes, which do not vary"
    verdict = [
        f"Verdict: {summary['verdict']}. The advice changes {summary['changes']:,} of "
        f"{counted(summary['states_with_decisions'], 'state')} with decisions.",
        f"Gain over the logged behaviour: {figure(summary['gain'])} ({CONFIDENCE:.0%} interval "
        f"{low} to {high}), {basis}.",
        f"The logged behaviour returns about {figure(summary['logged_value'])}, on average over "
        f"the {summary['measured_from']}.",
    ]
    return read, verdict, [*summary["notes"], summary["assumption"]]


HEADER = "state", "advice", "logged behaviour", "tried", "visits", "advantage"


def cells(row: "StateAdvice") -> list[str]:
    """One state's advice under `HEADER`."""
    shares = sorted(row.logged.items(), key=lambda item: -item[1])
    logged = ", ".join(f"{label_text(action)} {share:.0%}" for action, share in shares[:MOST_NAMED])
    return [
        label_text(row.state),
        f"change to {label_text(row.action)}" if row.change else KEEP,
        logged + (f", {len(shares) - MOST_NAMED} more" if len(shares) > MOST_NAMED else ""),
        f"{row.tried:,}" if row.change else "",
        f"{row.visits:,}",
        figure(row.advantage) if row.change else "",
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value + 0:.3g}"
