"""The default method, which chooses each round's work from the problem's shape and its progress.

1. Where states mix quickly, a few sweeps settle the differences between values, and the bounds
   supply the constant. This is modified policy iteration.
2. Where a policy's equations are cheap to solve exactly, it is policy iteration.
3. Where value flows a long way from a goal, sweeps in place follow it outwards.
4. Where sweeps in place still make headway, each round leaps to where they are heading.
5. When they make none, a general sparse solver takes over.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import count

import numpy as np

from dynaq.core.arrays import Ints
from dynaq.mdp import graph
from dynaq.solvers.bellman import Bellman, sweep_in_place
from dynaq.solvers.chain import Chain

FEW_OUTCOMES = 5000
#: The share of the Bellman residual that a round of evaluation aims to leave.
SHARE = 0.01
#: Sweeps that each leave more than this share of the change are worth replacing.
SLOW_RATE = 0.8
#: No state of a shallow problem is further than this from the best states.
SHALLOW = 20
SWEEPS_PER_ROUND = 8
#: Rounds of modified policy iteration that may fail to halve the residual.
SLOW_ROUNDS = 4


def automatic(bellman: Bellman) -> Iterator[None]:
    chain = Chain(bellman)
    outwards = _Outwards(bellman, chain)
    if not bellman.equations.factors:  # Otherwise these moves have been found to need step 5.
        if bellman.gamma < 1 and bellman.n_outcomes >= FEW_OUTCOMES:
            yield from _while_mixing(bellman, chain, outwards)
        yield from _while_cheap(bellman, chain, outwards)
        if not outwards.shallow:
            yield from _while_flowing(bellman, chain, outwards)
        yield from _while_settling(bellman, chain)
    while True:
        chain.solve(accuracy=SHARE / 10)
        yield
        if not outwards.shallow:
            outwards.sweep(5 * SWEEPS_PER_ROUND)
            yield


def _budget(chain: Chain) -> float:
    """The multiply-adds for which an exact solution is a bargain."""
    return 50 * chain.size + 5 * chain.bellman.n_outcomes + 1e6


def _while_mixing(bellman: Bellman, chain: Chain, outwards: "_Outwards") -> Iterator[None]:
    slow_rate, slow_rounds = SLOW_RATE, 0
    while slow_rounds < SLOW_ROUNDS or outwards.shallow:
        chain.pack()
        bellman.adopt_backup()
        before = change = bellman.residual
        wanted = max(SHARE * change, bellman.goal / 2, bellman.noise)
        for sweeps in count(1):
            change = chain.sweep()
            if change <= wanted:
                break
            if sweeps >= 3 and change > bellman.residual * slow_rate**sweeps:
                if slow_rate > SLOW_RATE:
                    return
                # Sweeps that beat the discount do mix, and nothing but elimination would be faster.
                slow_rate = min(0.98, bellman.gamma**4)
                if change > bellman.residual * slow_rate**sweeps or chain.cost() <= _budget(chain):
                    return
        yield
        slow_rounds += bellman.residual > before / 2
    # Each policy is soon evaluated, but news of a far reward moves by only one state a round.
    outwards.sweep(0)
    yield


def _while_cheap(bellman: Bellman, chain: Chain, outwards: "_Outwards") -> Iterator[None]:
    dynamics, gamma = bellman.dynamics, bellman.gamma
    small = bellman.n_outcomes < 4 * FEW_OUTCOMES
    one_policy = not small and bellman.one_policy
    if small and not bellman.warm:
        sweep_in_place(dynamics, gamma, chain.natural, 8, True, bellman.values, bellman.choice)
    level = 0.0
    for rounds in count():
        if not chain.eliminate(_budget(chain), level=level):
            if outwards.shallow or not outwards.narrow:
                return
            if not chain.eliminate(_budget(chain), level=level, reorder=True):
                return
        yield
        if not (bellman.anchored or small):
            # The bounds need only differences between values, and those round less.
            estimate = (bellman.backed_up[0] - gamma * bellman.values[0]) / (1 - gamma)
            bellman.values[:-1] += level
            level = estimate
        # Policy iteration spreads news by one state a round, and a sweep in place by many.
        sweeps_are_cheap = bellman.n_outcomes <= 8 * chain.size + FEW_OUTCOMES
        if rounds >= (2 if sweeps_are_cheap and not small else 12) and not one_policy:
            outwards.sweep(0)
        elif sweeps_are_cheap:
            passes = 8 if small else 2
            sweep_in_place(
                dynamics, gamma, chain.natural, passes, True, bellman.values, bellman.choice
            )


def _while_flowing(bellman: Bellman, chain: Chain, outwards: "_Outwards") -> Iterator[None]:
    if not bellman.warm:
        # From below, the best action is the one that leads to states already updated.
        dynamics, acting = bellman.dynamics, ~bellman.dynamics.ended
        worst = np.maximum.reduceat(dynamics.reward, dynamics.first_pair[acting]).min()
        steps = bellman.n_states if bellman.gamma == 1 else 1 / (1 - bellman.gamma)
        bellman.values[acting] = min(worst, 0) * steps
    for rounds in range(10 + outwards.depth // (3 * SWEEPS_PER_ROUND)):
        # A policy that has settled may be cheap to solve exactly, though the first ones were not.
        if not (rounds >= 8 and rounds.bit_count() == 1 and chain.eliminate(_budget(chain))):
            outwards.sweep(SWEEPS_PER_ROUND)
            if bellman.one_policy:  # With a choice, a leap past the values would mislead it.
                chain.extrapolate()
        yield


def _while_settling(bellman: Bellman, chain: Chain) -> Iterator[None]:
    least, slow_rounds = np.inf, 0
    while slow_rounds < SLOW_ROUNDS:
        bellman.adopt_backup()
        chain.pack(chain.natural)
        for _ in range(SWEEPS_PER_ROUND):
            chain.sweep_in_place()
        chain.extrapolate()
        yield
        halved = bellman.residual < least / 2
        least, slow_rounds = (bellman.residual, 0) if halved else (least, slow_rounds + 1)


class _Outwards:
    """Sweeps in place, in order of distance from the states that are best to be in."""

    def __init__(self, bellman: Bellman, chain: Chain) -> None:
        self._bellman, self._chain = bellman, chain

    @cached_property
    def _layout(self) -> tuple[Ints, int]:
        self._chain.release()
        return _outward_order(self._bellman)

    @property
    def depth(self) -> int:
        return self._layout[1]

    @property
    def shallow(self) -> bool:
        return self.depth <= SHALLOW

    @property
    def narrow(self) -> bool:
        return self.depth * SHALLOW >= self._bellman.n_states

    def sweep(self, evaluations: int) -> None:
        """Improve the policy with one sweep, and evaluate it with more."""
        bellman, chain, order = self._bellman, self._chain, self._layout[0]
        sweep_in_place(
            bellman.dynamics, bellman.gamma, order, 1, True, bellman.values, bellman.choice
        )
        if evaluations:
            chain.pack(order)
        for _ in range(evaluations):
            if chain.sweep_in_place() <= bellman.goal / 2:
                break


def _outward_order(bellman: Bellman) -> tuple[Ints, int]:
    """Every state, nearest first to those with the best reward or an end, and the most steps."""
    dynamics, sources = bellman.dynamics, graph.predecessors(bellman.dynamics, pooled=True)
    best = dynamics.reward.max()
    goals = dynamics.ended if best <= 0 else np.zeros(bellman.n_states + 1, bool)
    if best > dynamics.reward.min():
        paying = np.flatnonzero(dynamics.reward == best).astype(np.uint32)
        goals[dynamics.first_pair.searchsorted(paying, "right") - 1] = True
    goals[0] |= not (dynamics.ends or goals[:-1].any())
    steps, order = graph.search_back(sources, goals, np.ones(bellman.n_states, bool))
    unreached = np.flatnonzero(steps[:-1] == graph.UNREACHED).astype(np.uint32)
    depth = int(steps[order[-1]]) if len(order) else 0
    return np.concatenate([order[order < bellman.n_states], unreached]), depth
