"""An MDP under a fixed policy is a Markov chain, whose step needs one draw and one look-up."""

from typing import NamedTuple

import numpy as np

from dynaq.core.arrays import Floats, Ints, Records, frozen
from dynaq.core.parts import as_int, part
from dynaq.core.random import HALF_RANGE, Random
from dynaq.core.sampling import alias_table
from dynaq.lookahead.dynamics import Step
from dynaq.mdp.table import Table

#: A slot of an alias table. It yields its own outcome if 32 random bits are at most `keep`, and
#: otherwise passes on to the slot `other`. `first` and `mask` give the place that follows.
SLOT = np.dtype(
    [("reward", "f8"), ("first", "u4"), ("mask", "u4"), ("keep", "u4"), ("other", "u4")]
)
ENDED = HALF_RANGE - 1
#: With several slots to an outcome, few are shared, and the processor can guess that none passes.
SLOTS_PER_OUTCOME = 4


@part
class Chain(NamedTuple):
    """Each state has a power of two of slots. A place is the first of them, and their mask."""

    offsets: Ints
    slots: Records
    owners: Ints

    def enter(self, state: int) -> tuple[int, int]:
        first = as_int(self.offsets[state])
        return first, as_int(self.offsets[state + 1]) - first - 1

    def step(self, place: tuple[int, int], random: Random) -> Step:
        for_slot, for_coin = random.halves()
        slot = self.slots[np.uint64(place[0] + (for_slot & place[1]))]
        while for_coin > slot["keep"]:
            slot = self.slots[slot["other"]]
        first = as_int(slot["first"])
        return (first, as_int(slot["mask"])), slot["reward"], first == ENDED

    def state(self, place: tuple[int, int]) -> int:
        return as_int(self.owners[place[0]])


def markov_chain(table: Table, pair_chances: Floats) -> Chain:
    """The chain in which each legal pair is taken with its chance."""
    owners, after, reward, chances = _distinct_outcomes(table, pair_chances)
    counts = np.bincount(owners, minlength=len(table.first_pair) - 1)
    wanted = np.where(counts > 1, SLOTS_PER_OUTCOME * counts, 1)
    sizes = 1 << np.ceil(np.log2(wanted)).astype(np.int64)
    offsets = np.r_[0, sizes.cumsum()]
    total = int(offsets[-1])

    # After the slots that are drawn comes one for each outcome, which never passes.
    pure = np.zeros(len(owners), SLOT)
    pure["reward"], pure["keep"] = reward, HALF_RANGE - 1
    pure["first"], pure["mask"] = np.where(after < 0, ENDED, offsets[after]), sizes[after] - 1
    filled = offsets[owners] + np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    chance, outcome = np.zeros(total), np.zeros(total, np.int64)
    chance[offsets[:-1]] = 1  # A terminal state has one slot, which is never drawn.
    chance[filled], outcome[filled] = chances, np.arange(len(owners))
    alias = alias_table(chance, offsets)
    own, other, keep = outcome, outcome[alias.other], alias.keep.astype(np.int64)
    swapped = keep < HALF_RANGE // 2  # The likelier of a slot's two outcomes becomes its own.
    drawn = pure[np.where(swapped, other, own)]
    drawn["keep"] = np.where(swapped, HALF_RANGE - keep, keep) - 1
    drawn["other"] = total + np.where(swapped, own, other)
    states = np.arange(len(sizes), dtype=np.uint32).repeat(sizes)
    return Chain(frozen(offsets), frozen(np.concatenate([drawn, pure])), frozen(states))


def _distinct_outcomes(table: Table, pair_chances: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """Their states in order, next states or -1 for an end, rewards and chances."""
    per_pair = np.diff(table.first_outcome)
    chances = table.probability * pair_chances.repeat(per_pair)
    after = np.where(table.terminated, -1, table.next_state)
    columns = table.pair_states().repeat(per_pair), after, table.reward
    order = np.lexsort(columns[::-1])
    order = order[chances[order] > 0]
    owners, after, reward = columns[0][order], after[order], table.reward[order]
    differs = (np.diff(owners) != 0) | (np.diff(after) != 0) | (reward[1:] != reward[:-1])
    firsts = np.flatnonzero(np.r_[True, differs])
    return owners[firsts], after[firsts], reward[firsts], np.add.reduceat(chances[order], firsts)
