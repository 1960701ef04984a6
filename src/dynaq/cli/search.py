"""`dynaq search`."""

import re
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dynaq.cli import options
from dynaq.cli.output import print_json, print_table, progress_bar, shown
from dynaq.cli.problem import ProblemOptions, Source, takes_problem
from dynaq.core.errors import InputError, unknown
from dynaq.core.settings import parse_value

if TYPE_CHECKING:
    from dynaq.lookahead.choice import Choice
    from dynaq.mdp.problem import Problem

SIMULATIONS = 100_000
#: With no budget given, a slow problem stops after this long.
SECONDS = 5.0


@takes_problem()
def command(
    source: Source,
    moves: Annotated[
        str | None, Option(metavar="A,B,...", help="Actions to take first, such as 3,3,4.")
    ] = None,
    state: Annotated[
        str | None, Option(help="The state or position.  [default: a sampled start]")
    ] = None,
    method: Annotated[
        str, Option(metavar="NAME[:KEY=VALUE,...]", help="mcts, rollout or cross-entropy.")
    ] = "mcts",
    simulations: Annotated[
        int | None,
        Option(help=f"The budget.  [default: {SIMULATIONS:,}, or {SECONDS:g} seconds if sooner]"),
    ] = None,
    seconds: Annotated[float | None, Option(help="The budget in time.")] = None,
    horizon: Annotated[int | None, Option(help="The most steps in a simulation.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting of the method.")
    ] = None,
    *,
    problem_options: ProblemOptions,
    seed: options.Seed = 0,
    workers: Annotated[int, Option(help="Threads, each with its own tree. 0 is all cores.")] = 1,
    out: options.Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Choose an action by simulating from one state.

    With --out it writes tree.png.
    """
    from dynaq.agents.searchers import Searcher
    from dynaq.lookahead.live import search

    if (name := re.split("[:(]", method)[0]) not in Searcher.registered():
        raise unknown("method", name, Searcher.registered())
    shared = options.parse_pairs(settings, "--set") | options.without_none(
        {"simulations": simulations, "seconds": seconds, "horizon": horizon}
    )
    if not any(key in shared or f"{key}=" in method for key in ("simulations", "seconds")):
        shared |= {"simulations": SIMULATIONS, "seconds": SECONDS}
    (searcher,) = options.parse_settings(Searcher, [method], shared)
    problem = problem_options.load(source)
    options.make_folder(out)
    with progress_bar(searcher.name) as progress:
        choice = search(
            problem,
            searcher,
            None if state is None else _label(state, problem.states, problem),
            seed,
            moves=[_label(move, problem.actions) for move in _split(moves or "", problem)],
            workers=workers or None,
            progress=progress,
        )
    if as_json:
        print_json(_described(choice, seed))
    else:
        _print_report(problem, choice, seed)
    if out:
        from dynaq.plots.style import save_png

        save_png(choice.plot(), out / "tree.png")
        print(f"Wrote tree.png in {out}", file=sys.stderr)


def _split(moves: str, problem: "Problem") -> list[str]:
    """At commas outside brackets, and at spaces unless an action has one in its name."""
    spaced = any(isinstance(action, str) and " " in action for action in problem.actions)
    found = re.split(r",(?![^(]*\))" if spaced else r"(?:\s*,\s*|\s+)(?![^(]*\))", moves.strip())
    if "" in found[:-1]:
        raise InputError(f"--moves has an empty move: {moves!r}.")
    return [move.strip() for move in found if move]


def _label(text: str, labels: Iterable[Any], problem: Any = None) -> Any:
    """The label as typed if there is one, and otherwise the number or tuple that it spells."""
    return text if text in labels or hasattr(problem, "picture") else parse_value(text)


def _ranked(choice: "Choice") -> list[Any]:
    def rank(action: Any) -> tuple[bool, int, float]:
        return action == choice.action, choice.visits[action], choice.values.get(action, 0)

    def by_value(action: Any) -> float:
        return choice.values.get(action, -float("inf"))

    return sorted(choice.visits, key=by_value if choice.errors else rank, reverse=True)


def _described(choice: "Choice", seed: int) -> dict[str, Any]:
    return {
        "problem": choice.problem_name,
        "gamma": choice.gamma,
        "state": choice.state,
        "settings": choice.settings.to_dict(),
        "seed": seed,
        "simulations": choice.simulations,
        "seconds": choice.seconds,
        "action": choice.action,
        "main_line": choice.main_line,
        "actions": [
            {
                "action": action,
                "visits": choice.visits[action],
                "value": choice.values.get(action),
                "error": choice.errors.get(action),
            }
            for action in _ranked(choice)
        ],
        "tree_full": choice.full,
    }


def _print_report(problem: Any, choice: "Choice", seed: int) -> None:
    print(
        f"{choice.problem_name}, gamma {choice.gamma:g}. {choice.simulations:,} simulations in "
        f"{choice.seconds:.2g} s, seed {seed}.\n"
    )
    mover = ""
    if hasattr(problem, "picture"):
        print(f"{problem.picture(choice.state)}\n")
        mover = f" for {'XO'[problem.turn(choice.state)]}" if choice.players == 2 else ""
    elif choice.state is not None:
        print(f"State: {choice.state}\n")
    header = ["action", "visits", f"value{mover}", *["standard error"] * bool(choice.errors)]
    rows = (
        [str(a), f"{choice.visits[a]:,}", shown(choice.values.get(a)), shown(choice.errors.get(a))]
        for a in _ranked(choice)
    )
    print_table(header, [row[: len(header)] for row in rows])
    print(f"\nBest action: {choice.action}")
    print(f"Main line: {', '.join(map(str, choice.main_line))}")
    if choice.full:
        print("The tree stopped growing at its memory limit, and the search went on.")
    print(f"  {choice.settings}")
