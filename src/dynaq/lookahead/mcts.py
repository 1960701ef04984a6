"""Monte Carlo tree search (Sutton and Barto, section 8.11).

Returns at a node are measured against the span of those seen there, so that no setting depends on
the scale of the rewards.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from dynaq.core.arrays import Records, frozen
from dynaq.core.parts import as_int, compilable, part
from dynaq.core.random import Random
from dynaq.lookahead.dynamics import Dynamics, sign
from dynaq.lookahead.playouts import Playout
from dynaq.lookahead.states import State
from dynaq.lookahead.tree import MISSING, ROOT, Tree

VISIT = np.dtype([("reward", "f8"), ("node", "u4"), ("edge", "u4")])

_LOG = frozen(np.log(np.maximum(np.arange(1024), 2)))


@compilable
def _log(count: int) -> float:
    """Within 1% of the logarithm, at a fraction of its cost."""
    rest = 0.0
    while count >= len(_LOG):
        count, rest = count >> 5, rest + _LOG[32]
    return rest + _LOG[np.uint64(count)]


class Prior(Protocol):
    def weight(self, state: State, action: int) -> float:
        """How promising a legal action is. The weights of a state need not sum to 1."""


class TreePolicy(Protocol):
    def prepare(self, tree: Tree, index: int, state: State) -> None:
        """See a node that has just been expanded."""

    def select(self, tree: Tree, index: int) -> int:
        """The edge to follow from a node."""


@part
class UCT(NamedTuple):
    """Each action once, and then the highest Q + c sqrt(ln N / n) (Kocsis and Szepesvári, 2006)."""

    exploration: float

    def prepare(self, tree: Tree, index: int, state: State) -> None:
        pass

    def select(self, tree: Tree, index: int) -> int:
        node = tree.node(index)
        first, size, visits = as_int(node["first"]), as_int(node["size"]), as_int(node["visits"])
        if visits < size:
            return first + visits
        span = node["high"] - node["low"]
        scale = self.exploration * math.sqrt(_log(visits)) * (span if span > 0 else 1.0)
        chosen, top = first, -np.inf
        for position in range(first, first + size):
            edge = tree.edge(position)
            score = edge["value"] - node["low"] + scale * edge["doubt"]
            chosen, top = position if score > top else chosen, max(score, top)
        return chosen


@part
class PUCT(NamedTuple):
    """The highest Q + c P sqrt(N) / (1 + n) (Rosin, 2011). An untried action has the mean Q."""

    exploration: float
    prior: Prior

    def prepare(self, tree: Tree, index: int, state: State) -> None:
        first, size = as_int(tree.node(index)["first"]), as_int(tree.node(index)["size"])
        total = 0.0
        for position in range(first, first + size):
            edge = tree.edge(position)
            edge["value"] = self.prior.weight(state, as_int(edge["action"]))
            total += edge["value"]
        for position in range(first, first + size):
            edge = tree.edge(position)
            edge["prior"], edge["value"] = edge["value"] / total if total > 0 else 1 / size, 0.0

    def select(self, tree: Tree, index: int) -> int:
        node = tree.node(index)
        first, size, visits = as_int(node["first"]), as_int(node["size"]), as_int(node["visits"])
        span, mean = node["high"] - node["low"], 0.0
        for position in range(first, first + size):
            mean += tree.edge(position)["value"] * tree.edge(position)["visits"] / max(visits, 1)
        scale = self.exploration * math.sqrt(visits + 1)
        chosen, top = first, -np.inf
        for position in range(first, first + size):
            edge = tree.edge(position)
            value = edge["value"] if edge["visits"] else mean
            score = (value - node["low"]) / span if span > 0 else 0.0
            score += scale * edge["prior"] / (1.0 + edge["visits"])
            chosen, top = position if score > top else chosen, max(score, top)
        return chosen


@part
class TreeSearch(NamedTuple):
    tree: Tree
    dynamics: Dynamics
    playout: Playout
    horizon: int
    random: Random
    policy: TreePolicy
    widening: float
    path: Records  # As long as the tree may be deep.

    def begin(self, state: State) -> None:
        self.tree.plant(state)

    def simulate(self) -> None:
        tree, state = self.tree, self.tree.state(ROOT)
        node, depth, terminated = ROOT, 0, False
        while node != MISSING and self.is_open(node, state):
            edge = self.policy.select(tree, node)  # Selection
            side = sign(as_int(tree.node(node)["turn"]))
            action = as_int(tree.edge(edge)["action"])
            state, reward, terminated = self.dynamics.step(state, action, self.random)
            visit = self.path[np.uint64(depth)]
            visit["node"], visit["edge"], visit["reward"] = node, edge, side * reward
            depth += 1
            if terminated or depth == len(self.path):
                break
            node = tree.child(edge, state)
            if node == MISSING:
                if self.is_crowded(edge):
                    outcomes = tree.edge(edge)
                    node = as_int(outcomes["first"]) + self.random.below(as_int(outcomes["size"]))
                    state = tree.state(node)
                else:
                    tree.add_child(edge, state, self.dynamics)  # Expansion
        value = 0.0
        if not terminated:
            value = self.playout.value(state, self.horizon - depth, self.random)  # Simulation
        self.back_up(depth, value)  # Backup

    def is_open(self, node: int, state: State) -> bool:
        """Whether the node has edges. It gets them now if there is room."""
        if self.tree.node(node)["size"] == 0:
            if not self.tree.expand(node, state, self.dynamics, self.random):
                return False
            self.policy.prepare(self.tree, node, state)
        return True

    def is_crowded(self, index: int) -> bool:
        """Progressive widening: an action tried n times has at most k sqrt(n) outcomes as nodes."""
        edge = self.tree.edge(index)
        return float(edge["size"]) ** 2 > self.widening**2 * edge["visits"]

    def back_up(self, depth: int, value: float) -> None:
        for level in range(depth - 1, -1, -1):
            visit = self.path[np.uint64(level)]
            node = as_int(visit["node"])
            value = visit["reward"] + self.playout.gamma * value
            side = sign(as_int(self.tree.node(node)["turn"]))
            self.tree.record(node, as_int(visit["edge"]), side * value)

    def merit(self, edge: int) -> tuple[float, float]:
        """The action tried most is chosen."""
        return float(self.tree.edge(edge)["visits"]), self.tree.edge(edge)["value"]
