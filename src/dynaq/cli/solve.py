"""`dynaq solve`."""

from dynaq.cli import exact, options
from dynaq.cli.output import progress_bar
from dynaq.cli.problem import ProblemOptions, Source, takes_problem


@takes_problem(without=("max_episode_steps",))
def command(
    source: Source,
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
    """Find the optimal values and policy of a known model.

    With --out it writes solution.csv and, for a maze, maze.png.
    """
    from dynaq.solvers import solve

    problem = problem_options.load(source, unchanging=True)
    options.make_folder(out, writes=["solution.csv"], reads=[source])
    with progress_bar(f"Solving {problem.name}") as progress:
        solution = solve(
            problem, tol=tol, method=method, horizon=horizon, criterion=criterion,
            max_iterations=max_iterations, progress=progress,
        )  # fmt: skip
    exact.show(solution, rows, out, as_json)
