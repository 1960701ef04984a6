"""`dynaq evaluate`."""

from typing import Annotated

from typer import Argument

from dynaq.cli import exact, options
from dynaq.cli.output import progress_bar
from dynaq.cli.problem import ProblemOptions, Source, takes_problem


@takes_problem(without=("max_episode_steps",))
def command(
    source: Source,
    policy: Annotated[
        str,
        Argument(
            metavar="POLICY", help="random, optimal, or a file with state and action columns."
        ),
    ],
    method: exact.Method = "auto",
    tol: exact.Tolerance = 1e-6,
    horizon: exact.Horizon = None,
    criterion: exact.Criterion = None,
    max_iterations: exact.MaxIterations = None,
    *,
    problem_options: ProblemOptions,
    rows: options.Rows = 50,
    out: options.Out = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the exact values of a policy on a known model.

    With --out it writes evaluation.csv and, for a maze, maze.png.
    """
    from dynaq.solvers import evaluate

    problem = problem_options.load(source, unchanging=True)
    options.make_folder(out, writes=["evaluation.csv"], reads=[source, policy])
    with progress_bar(f"Evaluating on {problem.name}") as progress:
        evaluation = evaluate(
            problem, policy, tol=tol, method=method, horizon=horizon, criterion=criterion,
            max_iterations=max_iterations, progress=progress,
        )  # fmt: skip
    exact.show(evaluation, rows, out, as_json)
