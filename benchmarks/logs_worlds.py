"""The worlds and logging policies that advice from logs is judged on."""

import importlib.util
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

import dynaq as dq


class Family(NamedTuple):
    world: Callable[[int], dq.MDP]  # By seed.
    steps: int  # Episodes are cut at this length.


@cache
def icu_sepsis():
    """The ICU-Sepsis MDP and its clinicians' policy, from the tables in the PyPI package."""
    package = Path(importlib.util.find_spec("icu_sepsis").origin).parent
    tables = np.load(package / "envs" / "assets" / "dynamics.npz")
    P, R, start = tables["tx_mat"], tables["r_mat"], tables["d_0"]
    world = dq.MDP.from_arrays(P, R, 1, start=start, terminal=[713, 714, 715], name="ICU-Sepsis")
    rows = enumerate(tables["expert_policy"][:713])
    return world, {state: {a: p for a, p in enumerate(row.tolist()) if p} for state, row in rows}


def noisy_garnet(seed, states=30, actions=4, noise=0.5):
    """Four successors to a pair, and rewards with noise."""
    rng, rows = np.random.default_rng(seed), []
    for state, action in np.ndindex(states, actions):
        mean, successors = rng.random(), rng.choice(states, 4, replace=False).tolist()
        for after, chance in zip(successors, rng.dirichlet(np.ones(4)), strict=True):
            rows += [(state, action, after, chance / 2, mean + sign * noise) for sign in (1, -1)]
    return dq.MDP.from_outcomes(rows, gamma=0.95)


def machine_replacement(seed, ages=10):
    """A machine wears out. Running a broken one is dear, and a repair takes time."""
    wear, rows = np.random.default_rng(seed).uniform(0.4, 0.8), []
    for age in range(ages):
        cost = 20 if age == ages - 1 else 0.1 * age
        rows += [(age, "run", age, 1 - wear, -cost)]
        rows += [(age, "run", min(age + 1, ages - 1), wear, -cost)]
        rows += [(age, "repair", "quick", 0.6, -2), (age, "repair", "slow", 0.1, -10)]
        rows += [(age, "repair", min(age + 1, ages - 1), 0.3, -cost)]
    rows += [("quick", "run", 0, 0.8, 0), ("quick", "run", "quick", 0.2, -2)]
    rows += [("slow", "run", "slow", 1, -10), ("slow", "repair", "quick", 0.6, -2)]
    rows += [("slow", "repair", "slow", 0.4, -10)]
    return dq.MDP.from_outcomes(rows, gamma=0.95, start=0)


def random_maze(seed, slip, side=7):
    rng = np.random.default_rng([seed, side])
    while True:
        cells = np.where(rng.random((side, side)) < 0.2, "#", ".")
        cells[0, 0], cells[-1, -1] = "S", "G"
        maze = dq.maze("\n".join(map("".join, cells)), slip=slip)
        if dq.solve(maze).start_value > 0.01:
            return maze


def nothing_matters(seed, states=12, actions=3, rare=0.5):
    """Every action does the same, so no advice is better. A loss comes with the chance `rare`."""
    rng, rows = np.random.default_rng(seed), []
    for state in range(states):
        successors, mean = [*rng.choice(states, 3, replace=False).tolist(), "end"], rng.normal()
        chances = [*0.85 * rng.dirichlet(np.ones(3)), 0.15]
        for action in range(actions):
            for after, chance in zip(successors, chances, strict=True):
                rows += [(state, action, after, chance * rare, mean - 1 / rare)]
                rows += [(state, action, after, chance * (1 - rare), mean + 1 / (1 - rare))]
    return dq.MDP.from_outcomes(rows, gamma=1, terminal=["end"], start=0)


def rare_crashes(seed, legs=8, actions=4):
    """A journey in which every action is as likely to crash. The bill comes a step later."""
    rng, rows = np.random.default_rng(seed), [("crashed", 0, legs, 1, -300)]
    for leg, crash in enumerate(rng.uniform(0.001, 0.01, legs)):
        for action in range(actions):
            rows += [(leg, action, leg + 1, (1 - crash) / 2, fare) for fare in (0.5, 1.5)]
            rows += [(leg, action, "crashed", crash, 0)]
    return dq.MDP.from_outcomes(rows, gamma=1, terminal=[legs], start=0)


def only_noise(seed, states=1000, actions=3):
    """Actions lead to different states, and every reward is a toss of a coin."""
    rng = np.random.default_rng(seed)
    rows = [
        (state, action, after, 1 / 6, reward)
        for state, action in np.ndindex(states, actions)
        for after in rng.integers(states, size=3).tolist()
        for reward in (-1, 1)
    ]
    return dq.MDP.from_outcomes(rows, gamma=0.9)


def ladder(seed, ends=False):
    """Resting at the foot pays about 1, and the top 100 to 100,000. Either may end the episode."""
    rng, rows = np.random.default_rng(seed), []
    top, grip, prize = int(rng.integers(4, 8)), rng.uniform(0.4, 0.7), 10 ** rng.uniform(2, 5)
    for rung in range(top + 1):
        after, paid = (0, prize) if rung == top else (rung + 1, 0)
        rows += [(rung, "climb", after, grip, paid, ends and rung == top)]
        rows += [(rung, "climb", 0, 1 - grip, 0, False)]
        for wage in (0.8, 1.2):
            rows += [(rung, "rest", max(rung - 1, 0), 0.5, wage * (rung == 0), ends and rung == 0)]
    return dq.MDP.from_outcomes(rows, gamma=0.95, start=0)


def built_in(name, **options):
    return lambda seed: dq.load(name, **options)


#: The method and its constants were settled on these, and on ICU-Sepsis.
SETTLED_ON = {
    "noisy random MDPs": Family(noisy_garnet, 30),
    "slippery Dyna maze": Family(built_in("dyna-maze", slip=0.2), 300),
    "FrozenLake 4x4": Family(built_in("FrozenLake-v1"), 100),
    "nothing matters": Family(nothing_matters, 200),
    "nothing matters, rare losses": Family(lambda seed: nothing_matters(seed, 6, 5, 0.02), 200),
    "nothing matters, rarer losses": Family(lambda seed: nothing_matters(seed, 4, 4, 0.005), 200),
    "nothing matters, rarest losses": Family(lambda seed: nothing_matters(seed, 4, 4, 0.001), 200),
    "only noise, 1,000 states": Family(only_noise, 20),
    "inventory": Family(built_in("inventory", capacity=10, gamma=0.95), 30),
    "blackjack": Family(built_in("blackjack"), 50),
    "gambler": Family(built_in("gambler", goal=12), 200),
    "gusty wind": Family(built_in("windy", gusty=True, gamma=0.95), 100),
    "river swim": Family(built_in("river-swim", gamma=0.95), 40),
    "ladders whose prizes end the episode": Family(lambda seed: ladder(seed, ends=True), 40),
}
#: No constant was chosen on these.
REPORTED_ON = {
    "machine replacement": Family(machine_replacement, 40),
    "random MDPs": Family(lambda seed: dq.load("branching", states=50, actions=3, seed=seed), 200),
    "random mazes": Family(lambda seed: random_maze(seed, 0.0), 200),
    "slippery random mazes": Family(lambda seed: random_maze(seed, 0.1), 200),
    "access control": Family(built_in("access-control", gamma=0.9), 40),
    "ladders": Family(ladder, 40),
    "nothing matters, rare crashes": Family(rare_crashes, 50),
}
#: The chance of a random action in place of the best.
LOGGERS = {"random": 1.0, "near-optimal": 0.1}
