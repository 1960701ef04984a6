"""Merging each set of states that an agent can wander in for ever into a single state."""

import numpy as np

from dynaq.core.arrays import Bools, Floats, Ints, frozen
from dynaq.mdp import graph
from dynaq.mdp.dynamics import Dynamics, select


class Quotient:
    """`original` with each end component merged into one of its states, its leader.

    The leader has every pair that leaves the component, and one that stands for staying: it pays
    `payment` (by state, equal within a component) and ends the episode. States keep their numbers.
    """

    def __init__(self, original: Dynamics, component: Ints, inside: Bools, payment: Floats) -> None:
        self._original, self._inside, self._owner = original, inside, original.pair_states
        count, inner = original.n_states, np.flatnonzero(inside)
        members = self._owner[inner]
        _, firsts, groups = np.unique(component[members], return_index=True, return_inverse=True)
        self.leader = np.arange(count + 1, dtype=np.uint32)
        self.leader[members] = members[firsts][groups]
        self._merges = bool((self.leader[members] != members).any())

        kept = ~inside
        kept[inner[firsts]] = True
        self.pairs = np.flatnonzero(kept)
        if self._merges:
            self.pairs = self.pairs[self.leader[self._owner[self.pairs]].argsort(kind="stable")]
        owners = self.leader[self._owner[self.pairs]]
        merged, stays = select(original, self.pairs, owners), inside[self.pairs]
        next_state = self.leader[merged.next_state] if self._merges else merged.next_state.copy()
        next_state[stays.repeat(merged.outcome_counts)] = count
        reward = merged.reward.copy()
        reward[stays] = payment[owners[stays]]
        self.dynamics = merged._replace(
            next_state=frozen(next_state), reward=frozen(reward), ends=True
        )

    def lift(self, choice: Ints) -> Ints:
        """The choice in the original that walks to each leader's way out, or else stays inside."""
        lifted, inner = self._original.first_pair[:-1].copy(), np.flatnonzero(self._inside)[::-1]
        lifted[self._owner[inner]] = inner
        chosen = self.pairs[choice[self.dynamics.pair_counts > 0]]
        chosen = chosen[~self._inside[chosen]]
        lifted[self._owner[chosen]] = chosen
        if self._merges:
            exits = np.zeros(len(self.leader), bool)
            exits[self._owner[chosen]] = True
            sources = graph.predecessors(self._original)
            graph.approach(self._original, sources, exits, self._inside, lifted)
        return lifted
