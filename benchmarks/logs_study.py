"""How good advice from logs truly is, and how often its interval and verdict are right.

`python -m benchmarks.logs_study [settled|reported|FAMILY] [LOGS]` prints a row for each cell.
"""

import sys
from functools import cache
from typing import NamedTuple

import numpy as np

import dynaq as dq
from benchmarks.logs_worlds import LOGGERS, REPORTED_ON, SETTLED_ON

EPISODES = 10, 100, 1_000, 10_000
WORLDS = 5  # Of each family.
ROUNDING = 1e-6


class Trial(NamedTuple):
    gain: float  # The true one.
    possible: float
    estimate: float
    low: float
    high: float

    @property
    def covered(self):
        return self.low - ROUNDING <= self.gain <= self.high + ROUNDING

    @property
    def open(self):
        return np.isinf(self.high - self.low)

    @property
    def no_better(self):
        return self.gain <= ROUNDING

    @property
    def said_better(self):
        return self.low > 0


class Setting:
    """A world, and the policy that logs it."""

    def __init__(self, world, logger):
        self.world, self.logger = world, logger
        self.logged = dq.evaluate(world, logger, tol=1e-8).start_value
        self.possible = dq.solve(world).start_value - self.logged

    def trial(self, episodes, seed, steps=None, **options):
        world = self.world
        log = dq.record(world, self.logger, episodes=episodes, max_episode_steps=steps, seed=seed)
        advice = dq.fit(log, world.gamma, **options)
        # The advice is silent on states that the log never reached, so nothing changes there.
        value = dq.evaluate(world, {**self.logger, **advice.policy}, tol=1e-8).start_value
        return Trial(value - self.logged, self.possible, advice.gain, *advice.gain_interval)


@cache
def setting(family, seed, epsilon):
    world, logger = family.world(seed), {}
    for state, best in dq.solve(world).policy.items():
        legal = world.actions_in(state)
        logger[state] = {a: epsilon / len(legal) + (1 - epsilon) * (a == best) for a in legal}
    return Setting(world, logger)


def cells(families, logs):
    """(family, logger, episodes) with its trials. The largest logs get 40 each."""
    for name, family in families.items():
        for logger, epsilon in LOGGERS.items():
            for episodes in EPISODES:
                seeds = range(1000, 1000 + (logs if episodes < 10_000 else 40))
                trials = [
                    setting(family, seed % WORLDS, epsilon).trial(episodes, seed, family.steps)
                    for seed in seeds
                ]
                yield (name, logger, episodes), trials


def share_of_possible(trials):
    """The mean true gain as a share of the mean possible one, and its standard error."""
    gains, possible = np.array([trial[:2] for trial in trials]).T
    if possible.mean() < 10 * ROUNDING:
        return np.nan, np.nan
    return gains.mean() / possible.mean(), gains.std(ddof=1) / len(gains) ** 0.5 / possible.mean()


def describe(cell, trials):
    share, error = share_of_possible(trials)
    no_better = [trial for trial in trials if trial.no_better]
    return (
        *cell,
        "-" if np.isnan(share) else f"{share:.2f} ± {error:.2f}",
        f"{np.mean([trial.covered for trial in trials]):.0%}",
        f"{np.mean([trial.open for trial in trials]):.0%}",
        f"{np.mean([trial.said_better for trial in trials]):.0%}",
        f"{sum(trial.said_better for trial in no_better)} of {len(no_better)}",
    )


if __name__ == "__main__":
    groups = {name: {name: family} for name, family in (SETTLED_ON | REPORTED_ON).items()}
    groups |= {"settled": SETTLED_ON, "reported": REPORTED_ON}
    families = groups[sys.argv[1] if sys.argv[1:] else "reported"]
    print("| family | logger | episodes | of possible gain | covered | open | better | falsely |")
    print("| --- " * 8 + "|")
    for cell, trials in cells(families, int(sys.argv[2]) if sys.argv[2:] else 100):
        print("| " + " | ".join(map(str, describe(cell, trials))) + " |", flush=True)
