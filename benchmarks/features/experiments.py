"""Sweeps, statistics, pictures and replays."""

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy import stats

import dynaq as dq
from benchmarks.features.feature import Feature, Size, Yardstick, given

SAMPLES, CELLS = Size("runs", 10, 20_000), Size("cells", 80, 900)
AGENTS = [dq.Sarsa(alpha=alpha) for alpha in (0.1, 0.2, 0.4, 0.8)]


@given
def windy():
    return dq.load("windy", moves=8, gusty=True)


def sweep(windy, n, folder=None):
    return dq.sweep(windy, AGENTS, steps=5000, runs=n, out=folder, notify=None)


@given
def swept(windy, n, folder):
    return sweep(windy, n, folder / "store")


@given
def alphas(n):
    return [dq.Sarsa(alpha=alpha) for alpha in np.linspace(0.01, 1, n)]


@given
def samples(n):
    return np.random.default_rng(n).standard_t(3, (2, n))


@given
def curves(windy, n):
    return dq.learn(windy, "sarsa", episodes=200, runs=n)


@given
def maze_result(maze):
    return dq.learn(maze, "q-learning", steps=2000)


@given
def replay(maze):
    return dq.replay(maze, dq.DynaQ(), steps=2000, frames=20)


def draw(folder, method, data):
    figure = Figure()
    getattr(figure.subplots(), method)(data)
    figure.savefig(folder / "plain.png")


def plain_gif(folder):
    noise = np.random.default_rng(0).integers(256, size=(20, 30, 30), dtype=np.uint8)
    first, *rest = (Image.fromarray(frame).resize((600, 600), Image.NEAREST) for frame in noise)
    first.save(folder / "plain.gif", save_all=True, append_images=rest)


def statistic(function, peer, arguments):
    return Feature(
        function.__name__,
        SAMPLES,
        lambda samples: function(*samples[:arguments]),
        Yardstick("SciPy", lambda samples: peer(*samples[:arguments])),
    )


RUNS = Size("runs a cell", 4, 40)
LEARNING = Yardstick(
    "`learn` for each cell",
    lambda windy, n: [dq.learn(windy, each, steps=5000, runs=n, keep_q=False) for each in AGENTS],
)
FEATURES = [
    Feature("sweep", RUNS, lambda windy, n: sweep(windy, n).to_dict(), LEARNING),
    Feature("sweep with store and report", RUNS, swept, LEARNING),
    Feature(
        "sweep again",
        RUNS,
        lambda swept, windy, n, folder: sweep(windy, n, folder / "store"),
        LEARNING,
    ),
    Feature(
        "sweep many cells",
        Size("cells", 4, 50),
        lambda windy, alphas: dq.sweep(windy, alphas, steps=1000, runs=4, notify=None).to_dict(),
        Yardstick(
            "`learn` for each cell",
            lambda windy, alphas: [dq.learn(windy, each, steps=1000, runs=4) for each in alphas],
        ),
    ),
    statistic(dq.mean_interval, lambda runs: stats.ttest_1samp(runs, 0).confidence_interval(), 1),
    statistic(dq.interquartile_mean, lambda runs: stats.trim_mean(runs, 0.25), 1),
    statistic(dq.paired_difference, stats.ttest_rel, 2),
    statistic(dq.probability_of_improvement, stats.mannwhitneyu, 2),
    Feature(
        "learning_regret",
        CELLS._replace(usual=300),
        lambda maze_result: dq.learning_regret(maze_result),
        Yardstick("solving for that horizon", lambda maze: dq.solve(maze, horizon=2000)),
    ),
    Feature(
        "plot_curves",
        Size("runs", 2, 30),
        lambda curves, folder: dq.plot_curves([curves]).savefig(folder / "curves.png"),
        Yardstick(
            "Matplotlib's line",
            lambda curves, folder: draw(folder, "plot", curves.episode_steps.mean(0)),
        ),
    ),
    Feature(
        "plot_maze",
        CELLS,
        lambda maze_result, folder: dq.plot_maze(maze_result).savefig(folder / "maze.png"),
        Yardstick(
            "Matplotlib's image", lambda n, folder: draw(folder, "imshow", np.eye(round(n**0.5)))
        ),
    ),
    Feature(
        "plot tree",
        Size("simulations", 100, 10_000, time=1, memory=1),
        lambda choice, folder: choice.plot().savefig(folder / "tree.png"),
        Yardstick("Matplotlib's line", lambda folder: draw(folder, "plot", [0, 1])),
    ),
    Feature(
        "replay to_html",
        CELLS,
        lambda maze, folder: replay(maze).to_html(folder / "replay.html"),
        Yardstick(
            "`learn` with 20 checkpoints",
            lambda maze: dq.learn(maze, dq.DynaQ(), steps=2000, checkpoints=20),
        ),
    ),
    Feature(
        "replay to_gif",
        CELLS,
        lambda replay, folder: replay.to_gif(folder / "replay.gif"),
        Yardstick("Pillow's GIF of as many frames", plain_gif),
    ),
]
