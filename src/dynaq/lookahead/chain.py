"""An MDP under a fixed policy is a Markov chain, whose step needs one draw and one look-up."""

from typing import NamedTuple

import numpy as np

from dynaq.core.arrays import Floats, Ints, Records, frozen, require_memory
from dynaq.core.parts import as_int, part
from dynaq.core.random import Random
from dynaq.core.sampling import alias_table
from dynaq.lookahead.dynamics import Step
from dynaq.mdp.table import Table

#: A slot of an alias table, with both of its outcomes written out.
SLOT = np.dtype(
    [
        ("place", "i8"),
        ("other_place", "i8"),
        ("reward", "f8", 2),
        ("keep", "u4"),
        ("state", "u4"),
    ]
)
ENDED = -1


@part
class Chain(NamedTuple):
    """Each state has a power of two of slots. A place holds their first, and a mask above it."""

    places: Ints
    slots: Records

    def enter(self, state: int) -> int:
        return self.places[state]

    def step(self, place: int, random: Random) -> Step:
        for_slot, for_coin = random.halves()
        slot = self.slots[np.uint32(place + (for_slot & (place >> 32)))]
        own, other, passed = slot["place"], slot["other_place"], for_coin >= slot["keep"]
        place = other if passed else own
        return place, slot["reward"][np.uint8(passed)], place == ENDED

    def state(self, place: int) -> int:
        return as_int(self.slots[np.uint32(place)]["state"])


def markov_chain(table: Table, pair_chances: Floats) -> Chain:
    """The chain in which each legal pair is taken with its chance."""
    per_pair = np.diff(table.first_outcome)
    chances = table.probability * pair_chances.repeat(per_pair)
    possible = np.flatnonzero(chances)
    owners = table.pair_states().repeat(per_pair)[possible]
    counts = np.bincount(owners, minlength=len(table.first_pair) - 1)
    sizes = 1 << np.ceil(np.log2(np.maximum(counts, 1))).astype(np.int64)
    first = np.r_[0, sizes.cumsum()]
    require_memory(100 * first[-1], "Following this rollout policy", "Leave rollout_policy out.")
    places = first[:-1] | (sizes - 1) << 32

    filled = first[owners] + np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
    chance, reward, place = np.zeros(first[-1]), np.zeros(first[-1]), np.full(first[-1], ENDED)
    chance[first[:-1]] = 1  # A terminal state has one slot, which ends at once.
    chance[filled], reward[filled] = chances[possible], table.reward[possible]
    place[filled] = np.where(table.terminated[possible], ENDED, places[table.next_state[possible]])
    alias = alias_table(chance, first)

    slots = np.zeros(first[-1], SLOT)
    slots["place"], slots["other_place"] = place, place[alias.other]
    slots["reward"] = np.c_[reward, reward[alias.other]]
    slots["keep"], slots["state"] = alias.keep, np.arange(len(sizes)).repeat(sizes)
    return Chain(frozen(places), frozen(slots))
