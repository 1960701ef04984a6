"""Which states lead where, whatever the rewards."""

import numpy as np

from dynaq.core.arrays import Bools
from dynaq.mdp.mdp import MDP


def can_end(mdp: MDP) -> Bools:
    """The states from which some way of acting has a chance of terminating."""
    from scipy.sparse import csgraph, csr_array

    table, end = mdp.table, len(mdp.states)
    offsets = table.first_outcome[np.append(table.first_pair, table.first_pair[-1])]
    targets = np.where(table.terminated, end, table.next_state)
    edges = csr_array((table.probability, targets, offsets), shape=(end + 1, end + 1))
    ends = np.append(mdp.terminal, True)
    ends[csgraph.breadth_first_order(edges.T, end, return_predecessors=False)] = True
    return ends[:end]
