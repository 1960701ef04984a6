"""Following a policy through counted outcomes: what it is worth, and where it spends its time."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph, linalg

from dynaq.core.arrays import Bools, Floats
from dynaq.offline.counts import Counts, Layout

#: Keeps every chain solvable at gamma = 1, even one that idles for ever.
LARGEST_DISCOUNT = 1 - 1e-10
MOST_FACTORED = 300  # States. A larger chain is solved by iteration, unless that stalls.


@dataclass(frozen=True)
class Futures:
    """What follows each outcome: its next state's value, an ending, or a dead end."""

    layout: Layout
    gamma: float
    dead: Bools  # (outcomes,)
    dead_value: float

    @cached_property
    def continues(self) -> Bools:
        return ~(self.layout.terminated | self.dead)

    @cached_property
    def discount(self) -> Floats:
        return np.where(self.continues, min(self.gamma, LARGEST_DISCOUNT), 0.0)

    def paid(self, counts: Counts) -> Floats:
        """The reward of each outcome, with the value of any dead end that it enters."""
        return counts.reward + self.gamma * self.dead_value * self.dead

    def targets(self, counts: Counts, values: Floats) -> Floats:
        """r + gamma V(s') for each outcome."""
        return self.paid(counts) + self.discount * values[self.layout.next_state]


class Chain:
    """The Markov chain that takes each outcome with chance `weights`, given its state."""

    def __init__(self, futures: Futures, weights: Floats) -> None:
        layout, size = futures.layout, futures.layout.n_states
        offsets = layout.first_outcome[layout.first_pair].astype(np.int32)
        parts = weights * futures.discount, layout.next_state, offsets
        self.moves = sparse.csr_array(parts, shape=(size, size))

    def values(self, rewards: Floats, guess: Floats | None = None) -> Floats:
        """V = r + gamma P V."""
        return _solved(self.moves, rewards, guess)

    def occupancy(self, start: Floats) -> Floats:
        """The discounted number of visits to each state: d = start + gamma P' d."""
        return np.maximum(_solved(self.moves.T, start, None), 0)


def _solved(moves: Any, constant: Floats, guess: Floats | None) -> Floats:
    size, scale = len(constant), abs(constant).max()
    if scale == 0:
        return np.zeros(size)
    if size > MOST_FACTORED:
        system = linalg.LinearOperator((size, size), lambda x: x - moves @ x, dtype=float)
        guess = None if guess is None else guess / scale
        target = constant / scale
        # BiCGSTAB is the quicker, but it can break down, and its own residual can drift.
        for method, most in ((linalg.bicgstab, 50), (linalg.gmres, 15)):
            with np.errstate(all="ignore"):
                found, _ = method(system, target, guess, rtol=1e-9, maxiter=most)
                if np.linalg.norm(system @ found - target) <= 2e-9 * np.linalg.norm(target):
                    return found * scale
    # A chain that mixes too slowly for iteration is local, so its factors stay sparse.
    return linalg.splu((sparse.eye_array(size) - moves).tocsc()).solve(constant)


def can_end(layout: Layout, taken: Bools, ends: Bools) -> Bools:
    """The states from which the outcomes in `taken` lead to one of those in `ends`."""
    end = layout.n_states
    targets = np.where(ends, end, layout.next_state)[taken]
    edges = np.ones(len(targets), bool), (targets, layout.outcome_state[taken])
    backwards = sparse.csr_array(edges, shape=(end + 1, end + 1))
    reached = np.zeros(end + 1, bool)
    reached[csgraph.breadth_first_order(backwards, end, return_predecessors=False)] = True
    return reached[:end]
