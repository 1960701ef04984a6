"""What each of many deterministic policies is worth from the start.

A curve needs thousands of these, and only at the start states. Where every step discounts or may
end, sweeps of just the states that a policy reaches give MacQueen's two-sided bounds on that.
"""

import math
from typing import NamedTuple

import numpy as np

from dynaq.core.arrays import Floats, Ints, frozen
from dynaq.core.kernels import kernel
from dynaq.core.parts import as_int, compilable
from dynaq.mdp.mdp import MDP
from dynaq.mdp.policy import Policy
from dynaq.mdp.table import Table
from dynaq.solvers import evaluate

#: The error allowed, as a share of the largest reward.
ACCURACY = 1e-8
#: Where sweeps might take more multiply-adds than this, the solver's methods are quicker.
MOST_WORK = 3e8


class Reached(NamedTuple):
    """The chain on the states that a policy reaches, numbered in the order of finding."""

    state: Ints
    row_of: Ints  # Counting from 1, so that 0 means not reached.
    first: Ints
    next_row: Ints
    weight: Floats
    reward: Floats
    values: Floats  # (2, states): the old sweep's and the new one's.


def kept_share(mdp: MDP) -> float:
    """The most of the future that one step keeps: gamma times the best chance of going on."""
    table = mdp.table
    going_on = np.add.reduceat(table.probability * ~table.terminated, table.first_outcome[:-1])
    return mdp.gamma * float(going_on.max())


def start_values(mdp: MDP, choices: Ints) -> Floats:
    """For each row of `choices`, which holds the position of a legal action in each state."""
    table, kept, states = mdp.table, kept_share(mdp), len(mdp.states)
    size = len(table.reward)
    sweeps = (
        math.log(ACCURACY * (1 - kept)) / math.log(max(kept, 0.01)) if kept < 1 - 1e-9 else math.inf
    )
    if sweeps * size > MOST_WORK:
        rows, which = np.unique(choices, axis=0, return_inverse=True)
        return np.array([evaluate(mdp, Policy(mdp, row)).start_value for row in rows])[which]
    indices = (np.zeros(count, np.uint32) for count in (states, states, states + 1, size))
    floats = np.zeros(size), np.zeros(states), np.zeros((2, states))
    chain, starts = Reached._make([*indices, *floats]), np.flatnonzero(mdp.start)
    tolerance = ACCURACY * float(abs(table.reward).max())
    fixed = table, mdp.gamma, starts, mdp.start[starts], chain, tolerance, int(sweeps) + 2
    rows = frozen(choices.astype(np.int32, order="C"))
    worth = _start_value.bind(*fixed, frozen(np.zeros(0, np.int32)))
    return np.array([worth(*fixed, row) for row in rows])


@kernel
def _start_value(
    table: Table,
    gamma: float,
    starts: Ints,
    chances: Floats,
    chain: Reached,
    tolerance: float,
    most_sweeps: int,
    choice: Ints,
) -> float:
    count, least_kept, most_kept = _explore(table, gamma, starts, chain, choice)
    old, new, below, above = chain.values[0], chain.values[1], 0.0, 0.0
    for _ in range(most_sweeps):
        low, high = np.inf, -np.inf
        for row in range(count):
            value = chain.reward[row]
            for i in range(np.uint64(chain.first[row]), chain.first[row + 1]):
                value += chain.weight[i] * old[chain.next_row[i]]
            low, high = min(low, value - old[row]), max(high, value - old[row])
            new[row] = value
        old, new = new, old
        least, most = least_kept / (1 - least_kept), most_kept / (1 - most_kept)
        below, above = min(low * least, low * most), max(high * least, high * most)
        if above - below <= tolerance:
            break
    # The estimate nearest to the last sweep's, so that a sum which is complete stays exact.
    worth = min(max(below, 0.0), above)
    for row in range(len(starts)):
        worth += chances[row] * old[row]
    return worth


@compilable
def _explore(
    table: Table, gamma: float, starts: Ints, chain: Reached, choice: Ints
) -> tuple[int, float, float]:
    """Fill `chain`. Returns its size, and the least and the most that a row keeps."""
    count, size, row, least, most = len(starts), 0, 0, 1.0, 0.0
    for position in range(count):
        chain.state[position], chain.row_of[starts[position]] = starts[position], position + 1
    while row < count:
        state, reward, kept = as_int(chain.state[row]), 0.0, 0.0
        for pair in range(table.first_pair[state], table.first_pair[state + 1]):
            if table.action[pair] != choice[state]:
                continue
            for i in range(table.first_outcome[pair], table.first_outcome[pair + 1]):
                reward += table.probability[i] * table.reward[i]
                if not table.terminated[i]:
                    next_state = table.next_state[i]
                    if chain.row_of[next_state] == 0:
                        chain.state[count], chain.row_of[next_state] = next_state, count + 1
                        count += 1
                    chain.next_row[size] = chain.row_of[next_state] - 1
                    chain.weight[size] = gamma * table.probability[i]
                    kept, size = kept + chain.weight[size], size + 1
        chain.reward[row], chain.values[0, row], chain.first[row + 1] = reward, 0.0, size
        row, least, most = row + 1, min(least, kept), max(most, kept)
    for row in range(count):
        chain.row_of[chain.state[row]] = 0
    return count, least, most
