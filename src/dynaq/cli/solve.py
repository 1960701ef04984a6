"""`dynaq solve`."""

import math
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from dynaq.cli import options
from dynaq.cli.output import print_json, print_table, print_written, progress_bar, shown_label
from dynaq.cli.problem import ProblemOptions, Source, takes_problem
from dynaq.core.errors import InputError
from dynaq.core.wording import counted

if TYPE_CHECKING:
    from dynaq.solvers import Solution

MOST_TIES_SHOWN = 6
MEANINGS = {
    "discounted": "Values are expected discounted returns.",
    "total": "Values are expected total rewards.",
    "finite-horizon": "Values and actions are for the first step; --json and --out give each step.",
    "average": "The gain is the reward per step in the long run, whatever gamma is.",
}


@takes_problem(without=("max_episode_steps",))
def command(
    source: Source,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="auto, value-iteration, in-place, policy-iteration, modified-policy-iteration "
            "or linear-program.",
        ),
    ] = "auto",
    tol: Annotated[float, Option(help="The most by which any value may be wrong.")] = 1e-6,
    horizon: Annotated[int | None, Option(help="Plan for just this many steps.")] = None,
    criterion: Annotated[
        str | None, Option(metavar="NAME", help="'average' for the reward per step.")
    ] = None,
    max_iterations: Annotated[
        int | None, Option(help="Stop after this many rounds.  [default: no limit]")
    ] = None,
    *,
    problem_options: ProblemOptions,
    rows: options.Rows = 50,
    out: options.Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the optimal values and policy of a known model.

    With --out it writes solution.csv and, for a maze, maze.png.
    """
    from dynaq.solvers import solve

    problem = problem_options.load(source, unchanging=True)
    options.make_folder(out)
    if out and (out / "solution.csv").resolve() == Path(source).resolve():
        raise InputError(f"--out {out} would write the solution over the model. Choose another.")
    with progress_bar(f"Solving {problem.name}") as progress:
        solution = solve(
            problem, tol=tol, method=method, horizon=horizon, criterion=criterion,
            max_iterations=max_iterations, progress=progress,
        )  # fmt: skip
    if out:  # First, since a reader such as `head` may close standard output.
        print_written(solution.write(out), out)
    if as_json:
        print_json(solution.to_dict())
    else:
        _print_report(solution, list(islice(solution.problem.states, rows)))


def _print_report(solution: "Solution", states: list[Any]) -> None:
    mdp, tol = solution.problem, solution.tol
    decimals = min(max(math.ceil(-math.log10(tol)), 2), 15)

    def fixed(value: float) -> str:
        return f"{value:z,.{decimals}f}" if abs(value) < 1e15 else f"{value:.15g}"

    horizon = f", horizon {solution.horizon:,}" if solution.horizon else ""
    print(
        f"{mdp.name}: {len(mdp.states):,} states, {len(mdp.actions):,} actions, "
        f"gamma {mdp.gamma:.15g}{horizon}.\n"
    )
    numbers = {"value": solution.values}
    if solution.criterion == "average":
        numbers = {"gain": solution.gain, "bias": solution.bias}
    if states:
        table = [
            [shown_label(state), *_actions(solution, state), *map(fixed, values)]
            for state, *values in zip(states, *numbers.values(), strict=False)
        ]
        header = ["state", "action", "tied with", *numbers]
        kept = [at for at in range(len(header)) if any(cells[at] for cells in table)]
        print_table(
            [header[at] for at in kept],
            ([cells[at] for at in kept] for cells in table),
            left=len(kept) - len(numbers),
        )
        if hidden := len(mdp.states) - len(states):
            print(f"... and {hidden:,} more. Raise --rows, or use --out or --json for all.")
        print()
    name = next(iter(numbers))
    print(f"Start {name}: {fixed(solution.start_value)}. {MEANINGS[solution.criterion]}")
    rounds = counted(solution.iterations, "iteration")
    print(f"Error bound: {_rounded_up(solution.error_bound)}, by {solution.method} in {rounds}.")
    if not solution.converged:
        print("NOT CONVERGED: --max-iterations stopped it, so these actions may not be the best.")
    elif solution.error_bound > tol:
        print(f"The tolerance {tol:g} is finer than 64-bit numbers allow for this problem.")


def _actions(solution: "Solution", state: Any) -> tuple[str, str]:
    if not (best := solution.best_actions(state)):
        return "(terminal)", ""
    action = solution.action(state)
    ties = [shown_label(each) for each in best if each != action]
    if len(ties) > MOST_TIES_SHOWN:
        ties[MOST_TIES_SHOWN - 1 :] = [f"and {len(ties) - MOST_TIES_SHOWN + 1:,} more"]
    return shown_label(action), ", ".join(ties)


def _rounded_up(bound: float) -> str:
    """Two digits that are still a bound."""
    from decimal import ROUND_UP, Context

    return f"{float(Context(2, ROUND_UP).create_decimal(repr(bound))):.2g}"
