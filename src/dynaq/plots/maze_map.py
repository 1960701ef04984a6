"""A maze with its values as colour and its greedy actions as arrows."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from dynaq.core.arrays import Bools, Floats
from dynaq.core.errors import InputError
from dynaq.experiments.summary import Results, labelled
from dynaq.plots.style import new_figure, plain
from dynaq.problems.maze import MOVES, Grid, Maze
from dynaq.solvers import Solution

#: Arrows are too small to read in a maze with more cells than this along a side.
MOST_ARROWS = 80
COLOURS, WALL, GOAL = "YlGnBu", "#3b3b3b", "#ffffff"


def plot_maze(results: Results | Solution) -> Figure:
    """A solution, or what each result's first run learned, on the layout that held at its end."""
    if isinstance(results, Solution):
        return _plot_solution(results)
    named = labelled(results)
    mazes = [maze for result in named.values() if isinstance(maze := result.final_mdp(), Maze)]
    if not named or len(mazes) < len(named):
        raise InputError("A map needs results that were all learned on mazes.")
    tables = {label: result.bonus_free_q[0] for label, result in named.items()}
    return _panels("first run's values and greedy actions", mazes, tables)


def _plot_solution(solution: Solution) -> Figure:
    maze = solution.mdp
    if not isinstance(maze, Maze):
        raise InputError(f"A map needs a maze, and {maze.name} is not one.")
    best = np.zeros(maze.shape, bool)
    if solution.criterion == "discounted":
        best[maze.table.pair_states(), maze.table.action] = solution.best_pairs()
    else:  # Wandering ties with progress, so only the policy's own actions show the way.
        best = np.arange(len(MOVES)) == np.atleast_2d(solution.policy.choices)[0][:, None]
    values = solution.values[:, None]
    q = np.where(best | maze.terminal[:, None], values, -np.inf)
    horizon = f", with {solution.horizon:,} steps left" if solution.horizon else ""
    return _panels(f"optimal values and actions{horizon}", [maze], {"": q})


def _panels(subject: str, mazes: list[Maze], tables: dict[str, Floats]) -> Figure:
    height, width = mazes[0].grid.shape
    columns = min(len(tables), 2)
    rows, side = -(-len(tables) // columns), float(np.clip(0.16 * max(height, width), 5, 10))
    title = f"{mazes[0].name}, gamma {mazes[0].gamma:g}: {subject}"
    panel_height = side * float(np.clip(height / width, 0.25, 1.3))
    figure = new_figure(title, columns * side + 1.8, rows * (panel_height + 0.4) + 0.5)
    values = [q.max(axis=1) for q in tables.values()]
    low, high = min(map(np.min, values)), max(map(np.max, values))
    scale = Normalize(low, high if high > low else low + 1)
    for position, (maze, (label, q)) in enumerate(zip(mazes, tables.items(), strict=True)):
        axes = figure.add_subplot(rows, columns, position + 1, title=plain(label))
        image = draw_maze(axes, maze, q, scale)
    figure.colorbar(image, ax=figure.axes, label="value of the best action", shrink=0.8)
    return figure


def plot_layouts(mazes: dict[int, Maze]) -> Figure:
    """A maze's walls, start and goal: one panel for each layout, under the step of its change."""
    height, width = mazes[0].grid.shape
    figure = Figure(figsize=(3.4 * len(mazes), 3.4 * min(height / width, 1.3) + 0.3), dpi=130)
    figure.set_layout_engine("constrained")
    for position, (step, maze) in enumerate(mazes.items()):
        title = f"after {step:,} steps" if step else "at first" if len(mazes) > 1 else ""
        axes = figure.add_subplot(1, len(mazes), position + 1, title=title)
        draw_maze(axes, maze, np.zeros(maze.shape), Normalize(0, 1))
    return figure


def draw_maze(axes: Axes, maze: Maze, q: Floats, scale: Normalize) -> AxesImage:
    return draw_grid(axes, maze.grid, *on_grid(maze, q), scale)


def on_grid(maze: Maze, q: Floats) -> tuple[Floats, Bools]:
    """Each cell's value, and its arrows: the best actions of a cell whose actions differ."""
    cells, best = maze.states, q.max(axis=1, keepdims=True)
    values, arrows = np.full(maze.grid.shape, np.nan), np.zeros((*maze.grid.shape, 4), bool)
    values[cells.rows, cells.columns] = best[:, 0]
    arrows[cells.rows, cells.columns] = (q == best) & (q.min(axis=1, keepdims=True) < best)
    arrows[(maze.grid == "#") | (maze.grid == "G")] = False
    return values, arrows


def draw_grid(axes: Axes, grid: Grid, values: Floats, arrows: Bools, scale: Normalize) -> AxesImage:
    colours = colormaps[COLOURS].with_extremes(bad=WALL)
    shown = np.where(grid == "#", np.nan, values)
    image = axes.imshow(shown, cmap=colours, norm=scale, interpolation="nearest")
    axes.set(xticks=[], yticks=[])
    if max(grid.shape) <= MOST_ARROWS and arrows.any():
        rows, columns, action = arrows.nonzero()
        down, right = np.array(list(MOVES.values()))[action].T * 0.42
        ink = np.where(np.asarray(scale(values[rows, columns])) > 0.55, "white", "black")
        axes.quiver(
            columns, rows, right, down, color=ink, pivot="tail", angles="xy", scale_units="xy",
            scale=1, units="xy", width=0.04, headwidth=4,
        )  # fmt: skip
    for mark in "SG":
        for row, column in np.argwhere(grid == mark)[:100]:
            box = {"boxstyle": "round,pad=0.15", "facecolor": GOAL, "linewidth": 0.5}
            shift = 0.28 if mark == "S" else 0
            size = float(np.clip(200 / max(grid.shape), 6, 9 if mark == "S" else 14))
            axes.text(
                column - shift, row - shift, mark, ha="center", va="center", size=size, bbox=box
            )
    return image
