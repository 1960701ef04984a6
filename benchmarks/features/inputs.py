"""The inputs that several areas share. No other suite uses these generators."""

from typing import NamedTuple

import gymnasium
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet
from scipy import sparse

import dynaq as dq
from benchmarks.features.feature import given

GAMMA, ACTIONS, OUTCOMES = 0.97, 3, 4


class Network(NamedTuple):
    """By state, action and outcome, flat."""

    successor: np.ndarray
    chances: np.ndarray
    reward: np.ndarray


@given
def network(n):
    """A ring with hops of heavy-tailed length. Every step costs, until the last state ends it."""
    rng, shape = np.random.default_rng(n), (n, ACTIONS, OUTCOMES)
    hops = (1 + rng.pareto(0.6, shape).clip(max=n)).astype(int) * rng.choice([-1, 1], shape)
    successor = (np.arange(n)[:, None, None] + hops) % (n - 1)
    successor[rng.random(n) < 0.15, :, -1] = n - 1
    reward = -rng.gamma(2, size=shape).round(2)
    successor[[0, -1], :, -1] = successor[-1] = n - 1
    reward[-1] = 0
    chances = rng.dirichlet([4, 3, 2, 1], shape[:2])
    return Network(successor.ravel(), chances.ravel(), reward.ravel())


@given
def arrays(network, n):
    pair = np.arange(n * ACTIONS).repeat(OUTCOMES)
    P = sparse.csr_matrix((network.chances, (pair, network.successor)), (n * ACTIONS, n))
    return P, np.bincount(pair, network.chances * network.reward).reshape(n, ACTIONS)


@given
def mdp(arrays, n):
    return dq.MDP.from_arrays(*arrays, gamma=GAMMA, terminal=[n - 1])


@given
def outcomes(network, n):
    """The network as a frame, with text labels."""
    pair = np.arange((n - 1) * ACTIONS).repeat(OUTCOMES)
    successor, chances, reward = (column[: len(pair)] for column in network)
    names = pa.array([f"depot {state:x}" for state in range(n - 1)] + ["end"])
    columns = {
        "state": names.take(pair // ACTIONS),
        "action": pa.array(["road", "rail", "air"]).take(pair % ACTIONS),
        "next_state": names.take(successor),
        "probability": chances,
        "reward": reward,
        "terminated": successor == n - 1,
    }
    return pa.table(columns).to_pandas()


def written(frame, path):
    if path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        write = parquet.write_table if path.suffix == ".parquet" else csv.write_csv
        write(pa.Table.from_pandas(frame, preserve_index=False), path)
    return path


@given
def model_csv(outcomes, folder):
    return written(outcomes, folder / "model.csv")


@given
def saved_mdp(mdp, folder):
    mdp.save(folder / "model.npz")
    return folder / "model.npz"


@given
def rooms(n):
    """A maze of about `n` cells: rooms of 4 x 4, with a door in each wall."""
    side = 5 * max(2, round(n**0.5 / 5)) - 1
    rng, cells = np.random.default_rng(n), np.full((side, side), ".")
    for view in (cells, cells.T):
        view[4::5] = "#"
    for view in (cells, cells.T):
        for wall in view[4::5]:
            wall[np.arange(0, side, 5) + rng.integers(4, size=side // 5 + 1)] = "."
    cells[side // 2 // 5 * 5, 0], cells[0, -1] = "S", "G"
    return "\n".join(map("".join, cells))


@given
def rooms_file(rooms, folder):
    (folder / "rooms.txt").write_text(rooms)
    return folder / "rooms.txt"


@given
def maze(rooms):
    return dq.maze(rooms, slip=0.05)


@given
def log_frame(n):
    """`n` rows in episodes of 25, on a network of n / 100 states with a lopsided logger."""
    states, episodes, rng = max(20, n // 100), n // 25, np.random.default_rng(n)
    successor, chances, reward = network(states)
    bounds = chances.reshape(-1, OUTCOMES).cumsum(axis=1)[:, :-1]
    state, outcome = rng.integers(states - 1, size=episodes), np.empty((episodes, 25), int)
    for step in range(25):
        pair = state * ACTIONS + rng.choice(ACTIONS, episodes, p=[0.6, 0.3, 0.1])
        outcome[:, step] = pair * OUTCOMES + (rng.random((episodes, 1)) > bounds[pair]).sum(axis=1)
        state = successor[outcome[:, step]] % (states - 1)
    outcome, names = outcome.ravel(), pa.array([f"depot {state:x}" for state in range(states)])
    columns = {
        "episode": np.arange(episodes).repeat(25),
        "state": names.take(outcome // (ACTIONS * OUTCOMES)),
        "action": pa.array(["road", "rail", "air"]).take(outcome // OUTCOMES % ACTIONS),
        "reward": (reward[outcome] + rng.normal(size=len(outcome))).round(2),
        "next_state": names.take(successor[outcome] % (states - 1)),
    }
    return pa.table(columns).to_pandas()


@given
def log_csv(log_frame, folder):
    return written(log_frame, folder / "log.csv")


def numbered(frame):
    """The least that a table's labels need: a number each."""
    return pd.factorize(pd.concat([frame.state, frame.next_state])), pd.factorize(frame.action)


class Corridor(gymnasium.Env):
    """A user's env with no table, and so quick that all the cost of stepping it shows."""

    observation_space, action_space = gymnasium.spaces.Discrete(40), gymnasium.spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place = 20
        return self.place, {}

    def step(self, action):
        self.place += int(action) - 1 if self.np_random.random() < 0.7 else 1
        return self.place, -1.0, self.place in (0, 39), False, {}


def walk(env, steps):
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist():
        if any(env.step(action)[2:4]):
            env.reset()
