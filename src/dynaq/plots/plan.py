"""The picture of what `dq.plan` returns."""

from contextlib import suppress
from pathlib import Path

from matplotlib.figure import Figure

from dynaq.core.errors import InputError
from dynaq.planning.result import Plan
from dynaq.plots.maze_map import plot_maze
from dynaq.plots.style import line_style, new_figure, save_pictures, tidy
from dynaq.problems.maze import is_maze


def plot_plan(plan: Plan) -> Figure:
    problem, seen = plan.problem, plan.checkpoints
    if not len(seen.at):
        if not is_maze(problem):
            raise InputError(f"{problem.name} is no maze, so plan with checkpoints= for a picture.")
        return plot_maze(plan)
    figure = new_figure(
        f"{problem.name}, gamma {problem.gamma:g}: {plan.settings.control}", 11, 4.4
    )
    error, worth = figure.subplots(1, 2)
    error.plot(seen.at, seen.value_error, marker=".", **line_style(0))
    worth.plot(seen.at, seen.greedy_values, marker=".", label="greedy policy", **line_style(0))
    worth.plot(seen.at, seen.optimal_values, "--", color="grey", label="optimum")
    worth.legend(frameon=False)
    tidy(error, "updates", "root mean square error of the values")
    tidy(worth, "updates", "exact value from the start")
    return figure


def write_pictures(plan: Plan, folder: Path) -> list[Path]:
    pictures = {}
    if len(plan.checkpoints.at):
        with suppress(InputError):  # There are no exact scores, and `to_dict` says why.
            pictures["curves.png"] = plot_plan(plan)
    if is_maze(plan.problem):
        pictures["maze.png"] = plot_maze(plan)
    return save_pictures(folder, pictures)
