"""Each searcher on a table, a game and a user's simulators, and as an agent."""

import random
from typing import NamedTuple

import pyspiel
from numba import njit

import dynaq as dq
from benchmarks import yardsticks
from benchmarks.features import inputs
from benchmarks.features.feature import Feature, Size, Yardstick, given

HORIZON = 30
COMPILED, PLAIN = Size("simulations", 100, 10_000), Size("simulations", 100, 300)
SEARCHERS = dq.MCTS, dq.Rollout, dq.CrossEntropy
OPENINGS = {"tic-tac-toe": [1], "connect-four": [0, 6, 2, 2, 5], "backgammon": []}


@given
def wide_network():
    return inputs.network(5000)


@given
def wide_mdp(wide_network):
    return dq.load(inputs.mdp(inputs.arrays(wide_network, 5000), 5000), start=0)


class Reservoir:
    """Release 0 to 3 units a day for a falling price, while it rains at random."""

    gamma = 0.97

    def start(self, random):
        return 10

    def actions(self, level):
        return range(min(level, 3) + 1)

    def step(self, level, release, random):
        return min(level - release + int(4 * random.random()), 20), release**0.5, False


@dq.part
class CompiledReservoir(NamedTuple):
    gamma: float = 0.97

    def start(self, random):
        return 10

    def n_actions(self, level):
        return min(level, 3) + 1

    def step(self, level, release, random):
        return min(level - release + int(4 * random.uniform()), 20), release**0.5, False


def reservoir_alone(steps):
    simulator, level = Reservoir(), 10
    for _ in range(steps):
        level, _, _ = simulator.step(level, random.choice(simulator.actions(level)), random)


@njit(cache=True)
def reservoir_loop(steps):
    x, level, total = yardsticks.U(1), 10, 0.0
    for _ in range(steps):
        x, release = yardsticks.draw(x, min(level, 3) + 1)
        x, rain = yardsticks.draw(x, 4)
        level, total = min(level - int(release) + int(rain), 20), total + release**0.5
    return total


def open_spiel(name, moves):
    def job(n):
        game = pyspiel.load_game(name.replace("-", "_"))
        state = game.new_initial_state()
        for move in moves or [0] * state.is_chance_node():
            state.apply_action(move)
        evaluator = pyspiel.RandomRolloutEvaluator(1, 0)
        return pyspiel.MCTSBot(game, evaluator, 2.0, n, 4000, False, 0, False).mcts_search(state)

    return Yardstick("OpenSpiel's MCTS", job)


def on_game(kind, name):
    size = Size("simulations", 10, 20) if name == "backgammon" else COMPILED._replace(usual=3000)
    return Feature(
        f"search {kind.name} {name}",
        size,
        lambda n: dq.search(name, kind(simulations=n), moves=OPENINGS[name]),
        open_spiel(name, OPENINGS[name]),
    )


def searcher(kind):
    def search(problem, n):
        return dq.search(problem, kind(simulations=n, horizon=HORIZON))

    memory = {"memory": 10 if kind is dq.MCTS else 1}
    yield Feature(
        f"search {kind.name} table",
        COMPILED._replace(**memory),
        lambda wide_mdp, n: search(wide_mdp, n),
        PLAYOUTS,
    )
    yield Feature(
        f"search {kind.name} compiled simulator",
        COMPILED._replace(**memory),
        lambda n: search(CompiledReservoir(), n),
        Yardstick("bare playouts", lambda n: reservoir_loop(n * HORIZON)),
    )
    yield Feature(
        f"search {kind.name} python simulator",
        PLAIN._replace(**memory),
        lambda n: search(Reservoir(), n),
        Yardstick("the simulator alone", lambda n: reservoir_alone(n * HORIZON)),
    )
    yield Feature(
        f"learn {kind.name}",
        COMPILED._replace(memory=1),
        lambda wide_mdp, n: dq.learn(
            wide_mdp, kind(simulations=100, horizon=HORIZON), steps=n // 100
        ),
        PLAYOUTS,
    )


def search_live(wide_mdp, n):
    live = dq.Search(wide_mdp, dq.MCTS(horizon=HORIZON))
    return [live.run(100).action for _ in range(n // 100)]


@given
def corridor():
    env = inputs.Corridor()
    env.reset(seed=0)
    return env


@given
def choice(wide_mdp, n):
    return dq.search(wide_mdp, dq.MCTS(simulations=n, horizon=HORIZON))


PLAYOUTS = Yardstick(
    "bare playouts", lambda wide_network, n: yardsticks.playouts(*wide_network, n, HORIZON)
)
FEATURES = [
    *(feature for kind in SEARCHERS for feature in searcher(kind)),
    *(on_game(dq.MCTS, name) for name in OPENINGS),
    on_game(dq.Rollout, "connect-four"),
    Feature(
        "search cross-entropy connect-four",  # A sequence of actions needs a fixed opponent.
        PLAIN,
        lambda n: dq.search(
            dq.load("connect-four", opponent="random"), dq.CrossEntropy(simulations=n)
        ),
        open_spiel("connect-four", []),
    ),
    Feature(
        "search an OpenSpiel game",
        PLAIN,
        lambda n: dq.search(pyspiel.load_game("nim"), dq.MCTS(simulations=n)),
        open_spiel("nim", []),
    ),
    Feature(
        "search a stepped env",
        PLAIN,
        lambda corridor, n: dq.search(corridor, dq.MCTS(simulations=n, horizon=15)),
        Yardstick("the env alone", lambda corridor, n: inputs.walk(corridor, 15 * n)),
    ),
    Feature("search a little at a time", COMPILED, search_live, PLAYOUTS),
    Feature(
        "check_simulator",
        Size("episodes", 2, 10, memory=1),
        lambda n: dq.check_simulator(Reservoir(), episodes=n, steps=200),
        Yardstick("the simulator alone", lambda n: reservoir_alone(200 * n)),
    ),
    Feature(
        "learn a SimulatorProblem",
        Size("steps", 100, 10_000, memory=1),
        lambda n: dq.learn(
            dq.SimulatorProblem(Reservoir(), range(4), max_states=21), "q-learning", steps=n
        ),
        Yardstick("the simulator alone", lambda n: reservoir_alone(n)),
    ),
]
