"""What a search found, and its tree in the problem's own labels."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from dynaq.lookahead.states import State
from dynaq.lookahead.subjects import Subject
from dynaq.lookahead.tree import EDGES, NODES, REFUSED, ROOT, Tree
from dynaq.mdp.labels import Label

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Branch(NamedTuple):
    """An action at a node. Its value is the mean return of the player who takes it."""

    action: Label
    visits: int
    value: float
    outcomes: list["Node"]  # The most visited first. An outcome that ends the episode has no node.


class Node:
    """A state in the tree. It reads the live tree, so take it anew from the root after a run."""

    def __init__(
        self, tree: Tree, index: int, subject: Subject, label: Callable[[State], Label]
    ) -> None:
        self._tree, self._index, self._subject, self._label = tree, index, subject, label

    @property
    def state(self) -> Label:
        return self._label(self._tree.state(self._index))

    @property
    def visits(self) -> int:
        """The simulations that took an action here."""
        return int(self._tree.nodes[self._index]["visits"])

    @property
    def turn(self) -> int | None:
        """The player to move, once an action has been tried."""
        return int(self._tree.nodes[self._index]["turn"]) if self.visits else None

    @property
    def branches(self) -> list[Branch]:
        """The actions that have been tried, the most visited first."""
        node, found = self._tree.nodes[self._index], []
        edges = self._tree.edges[node["first"] :][: node["size"]]
        for value, _, _, visits, action, first, size in edges.tolist():
            if visits:
                outcomes = [
                    Node(self._tree, index, self._subject, self._label)
                    for index in range(first, first + size)
                ]
                outcomes.sort(key=lambda outcome: -outcome.visits)
                found.append(Branch(self._subject.action_label(action), visits, value, outcomes))
        return sorted(found, key=lambda branch: (-branch.visits, -branch.value))

    def __repr__(self) -> str:
        return f"<Node {self.state!r}: {self.visits:,} visits>"


class Choice:
    """The outcome of `dq.search`. Values are discounted returns of the player to move.

    Attributes
    ----------
    action
        The chosen action.
    visits
        The number of simulations that began with each legal action.
    values
        The mean return after each action that was tried.
    errors
        For `Rollout`, the standard error of each value from two or more simulations.
    simulations, seconds
        What the search has spent since it came to this state.
    nodes, bytes, full
        The size of its trees, and whether one stopped growing at the memory limit.
    tree
        The root `Node`. With several workers, that of the first.
    """

    def __init__(
        self,
        subject: Subject,
        settings: Any,
        trees: list[Tree],
        action: Label,
        visits: dict[Label, int],
        values: dict[Label, float],
        errors: dict[Label, float],
        plan: list[Label],
        spent: tuple[int, float],
    ) -> None:
        self.problem_name, self.gamma, self.players = subject.name, subject.gamma, subject.players
        self.settings, self.action, self._plan = settings, action, plan
        self.visits, self.values, self.errors = visits, values, errors
        self.simulations, self.seconds = spent
        self.tree = Node(trees[0], ROOT, subject, subject.labeller())
        self.state = self.tree.state
        self.nodes = sum(int(tree.used[NODES]) for tree in trees)
        edges = sum(int(tree.used[EDGES]) * tree.edges.itemsize for tree in trees)
        self.bytes = self.nodes * trees[0].node_bytes + edges
        self.full = any(tree.used[REFUSED] for tree in trees)

    @property
    def value(self) -> float:
        """The value of the chosen action."""
        return self.values[self.action]

    @cached_property
    def main_line(self) -> list[Label]:
        """The chosen action and those most tried after it, through the likeliest outcomes."""
        if self._plan[:1] == [self.action]:
            return self._plan
        line = [self.action]
        branch = next((each for each in self.tree.branches if each.action == self.action), None)
        while branch and branch.outcomes and (later := branch.outcomes[0].branches):
            if (branch := later[0]).visits < 2:
                break
            line.append(branch.action)
        return line

    def plot(self, depth: int = 3, width: int = 4) -> "Figure":
        """The top of the tree: `depth` actions deep, with at most `width` actions to a state."""
        from dynaq.plots.tree import plot_tree

        return plot_tree(self, depth, width)

    def __repr__(self) -> str:
        return (
            f"<Choice {self.action!r} on {self.problem_name}, gamma {self.gamma:g}: "
            f"value {self.value:.4g} after {self.simulations:,} simulations>"
        )
