"""The search tree: nodes are states, edges are actions, and an edge's children are its outcomes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dynaq.core.arrays import Ints, Records, counters, require_memory
from dynaq.core.parts import as_int, part
from dynaq.core.random import Random
from dynaq.lookahead.dynamics import Dynamics
from dynaq.lookahead.states import State, get, put, state_dtype

#: `low` and `high` span the returns seen. Returns are those of the player to move at the node.
NODE = np.dtype(
    [
        ("low", "f8"),
        ("high", "f8"),
        ("first", "u4"),
        ("size", "u4"),
        ("visits", "u4"),
        ("turn", "u4"),
    ]
)
#: `doubt` is 1 / sqrt(visits), kept so that selection need not work it out for every action.
EDGE = np.dtype(
    [
        ("value", "f8"),
        ("doubt", "f4"),
        ("prior", "f4"),
        ("visits", "u4"),
        ("action", "i4"),
        ("first", "u4"),
        ("size", "u4"),
    ]
)
ROOT, MISSING = 0, -1
LINE = 64
ROOT_BYTES = 10_000  # More than the node of the longest tuple that Numba compiles.
NODES, EDGES, REFUSED = range(3)


@part
class Tree(NamedTuple):
    """A node's edges lie side by side, and so do an edge's children.

    A node gets its edges only when it is reached a second time, which most never are.
    """

    nodes: Records
    states: Records
    edges: Records
    used: Ints  # How many NODES and EDGES there are, and whether any was REFUSED for lack of room.
    like: State
    node_bytes: int
    most_bytes: int

    def plant(self, state: State) -> None:
        """Forget everything, and make `state` the root."""
        self.used[NODES], self.used[EDGES], self.used[REFUSED] = 1, 0, 0
        self.set_leaf(ROOT, state)

    def node(self, index: int) -> Any:
        return self.nodes[np.uint64(index)]  # Unsigned, to spare the test for a negative index.

    def edge(self, index: int) -> Any:
        return self.edges[np.uint64(index)]

    def state(self, node: int) -> State:
        return get(self.states, node, self.like)

    def set_leaf(self, index: int, state: State) -> None:
        node = self.node(index)
        node["low"], node["high"], node["size"], node["visits"] = np.inf, -np.inf, 0, 0
        put(self.states, index, state)

    def has_room(self, nodes: int, edges: int) -> bool:
        nodes, edges = self.used[NODES] + nodes, self.used[EDGES] + edges
        fits = nodes <= len(self.nodes) and edges <= len(self.edges)
        if fits and nodes * self.node_bytes + edges * self.edges.itemsize <= self.most_bytes:
            return True
        self.used[REFUSED] = 1
        return False

    def expand(self, index: int, state: State, dynamics: Dynamics, random: Random) -> bool:
        """Give a node its edges, in random order so that no action is favoured."""
        first, size = self.used[EDGES], dynamics.n_actions(state)
        if not self.has_room(0, size):
            return False
        self.used[EDGES] += size
        node = self.node(index)
        node["first"], node["size"], node["turn"] = first, size, dynamics.turn(state)
        for position in range(size):
            edge = self.edge(first + position)
            other = self.edge(first + random.below(position + 1))
            edge["value"], edge["doubt"], edge["prior"] = 0.0, 0.0, 0.0
            edge["visits"], edge["first"], edge["size"] = 0, 0, 0
            edge["action"] = other["action"]
            other["action"] = dynamics.action(state, position)
        return True

    def child(self, edge: int, state: State) -> int:
        """The node of the outcome `state`, or MISSING."""
        node = as_int(self.edge(edge)["first"])
        end = node + as_int(self.edge(edge)["size"])
        while node < end:
            if self.state(node) == state:
                return node
            node += 1
        return MISSING

    def add_child(self, index: int, state: State, dynamics: Dynamics) -> None:
        edge = self.edge(index)
        first, size = as_int(edge["first"]), as_int(edge["size"])
        if size & (size - 1) == 0:  # A block is full at each power of two, and moves to a larger.
            if not self.has_room(max(2 * size, 1), 0):
                return
            old, first = first, self.used[NODES]
            self.used[NODES] += max(2 * size, 1)
            for offset in range(size):
                self.copy_node(old + offset, self, first + offset)
        edge["first"], edge["size"] = first, size + 1
        self.set_leaf(first + size, dynamics.kept(state))

    def copy_node(self, index: int, other: "Tree", there: int) -> None:
        other.nodes[there] = self.nodes[index]
        put(other.states, there, self.state(index))

    def record(self, index: int, taken: int, value: float) -> None:
        """Count one return that followed the edge `taken` of a node."""
        node, edge = self.node(index), self.edge(taken)
        node["visits"] += 1
        node["low"], node["high"] = min(node["low"], value), max(node["high"], value)
        edge["visits"] += 1
        share = 1.0 / edge["visits"]
        edge["value"] += share * (value - edge["value"])
        edge["doubt"] = np.sqrt(np.float32(share))

    def reached(self, action: int, state: State) -> int:
        """The node to which `action` at the root led if its outcome was `state`, or MISSING."""
        first = as_int(self.nodes[ROOT]["first"])
        for edge in range(first, first + as_int(self.nodes[ROOT]["size"])):
            if self.edges[edge]["action"] == action:
                return self.child(edge, state)
        return MISSING

    def copy_subtree(self, top: int, other: "Tree") -> None:
        """Make `other`, which has as much room, the subtree under `top`. Breadth first."""
        other.plant(self.state(top))
        self.copy_node(top, other, ROOT)
        index = ROOT
        while index < other.used[NODES]:
            node = other.nodes[index]
            old, size = as_int(node["first"]), as_int(node["size"])
            node["first"] = other.used[EDGES]
            for edge in range(old, old + size):
                self.copy_edge(edge, other)
            index += 1

    def copy_edge(self, index: int, other: "Tree") -> None:
        other.edges[other.used[EDGES]] = self.edges[index]
        edge, first = other.edges[other.used[EDGES]], other.used[NODES]
        old, size, block = as_int(edge["first"]), as_int(edge["size"]), 0
        while block < size:
            block = max(2 * block, 1)
        for offset in range(block):
            if offset < size:
                self.copy_node(old + offset, other, first + offset)
            else:
                other.set_leaf(first + offset, self.like)
        edge["first"] = first
        other.used[EDGES] += 1
        other.used[NODES] += block


class Room(NamedTuple):
    """How large a tree may get."""

    simulations: int
    actions: int  # The most that any state allows.
    most_bytes: int
    state_bytes: int = 0  # What Python holds for each node.


def tree_room(
    simulations: int, root_actions: int, most_actions: int, limit: int, state_bytes: int
) -> Room:
    """The room for a tree of `limit` bytes. The root and its actions always fit."""
    require_memory(limit, "The tree", "Lower memory_mb.")
    least = root_actions * EDGE.itemsize + state_bytes + ROOT_BYTES
    return Room(simulations, most_actions, max(limit, least), state_bytes)


def new_tree(like: State, room: Room, allocate: Callable[..., Any] = np.empty) -> Tree:
    """Its arrays are as large as it could need. Only the pages that it fills take up memory."""
    dtype = state_dtype(like)
    node_bytes = NODE.itemsize + dtype.itemsize + room.state_bytes
    # A simulation adds a node and expands one. Blocks of children take under 4 places a node.
    nodes = min(4 * room.simulations, room.most_bytes // node_bytes) + 1
    edges = min((room.simulations + 1) * room.actions, room.most_bytes // EDGE.itemsize)
    arrays = _carved(allocate, [(nodes, NODE), (nodes, dtype), (edges, EDGE)])
    tree = Tree._make((*arrays, counters(3), like, node_bytes, room.most_bytes))
    tree.plant(like)
    return tree


def _carved(allocate: Callable[..., Any], shapes: list[tuple[int, np.dtype[Any]]]) -> list[Records]:
    """Arrays from one block, each at the start of a cache line.

    The allocator hands a single block on to the next search, where it would return several to the
    system. Faulting those in again takes a fifth of a short search.
    """
    block = allocate(sum(count * dtype.itemsize + LINE for count, dtype in shapes), np.uint8)
    arrays, offset, address = [], 0, block.ctypes.data
    for count, dtype in shapes:
        offset += -(address + offset) % LINE
        arrays.append(np.ndarray(count, dtype, block, offset))
        offset += count * dtype.itemsize
    return arrays
