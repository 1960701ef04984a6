"""Subjects: what a search is run on, with the translation between its labels and the parts."""

import weakref
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dynaq.core.errors import InputError
from dynaq.core.random import Random
from dynaq.lookahead.chain import Chain, markov_chain
from dynaq.lookahead.dynamics import Dynamics, Step, TableDynamics
from dynaq.lookahead.playouts import Following, Play
from dynaq.lookahead.states import State
from dynaq.lookahead.tree import Tree
from dynaq.mdp.labels import Label
from dynaq.mdp.mdp import MDP
from dynaq.mdp.policy import pair_probabilities
from dynaq.mdp.problem import Problem
from dynaq.problems.game import Game, RandomPlayer

#: The most actions that a state of a user's simulator may have.
MOST_ACTIONS = 1_000_000
#: A chain pays for its making only while it fits in the processor's cache.
MOST_CHAINED_OUTCOMES = 100_000


class Subject:
    """`dynamics` is the part that is searched. The methods run it uncompiled."""

    dynamics: Dynamics
    name: str
    gamma = 1.0
    players = 1
    most_actions = MOST_ACTIONS
    #: Whether stepping it runs Python code, which threads cannot share.
    holds_gil = False
    #: What Python holds for each node.
    state_bytes = 0

    def start(self, random: Random) -> State:
        raise NotImplementedError

    def entered(self, label: Label) -> State:
        """The state that a user has named, checked."""
        return label

    def label(self, state: State) -> Label:
        return state

    def labeller(self) -> Callable[[State], Label]:
        """`label` for the present tree, even once the search has moved on."""
        return self.label

    def action_label(self, action: int) -> Label:
        return action

    def legal(self, state: State) -> dict[Label, int]:
        """The actions of `state` under their labels; none if it is terminal."""
        positions = range(self.dynamics.n_actions(state))
        actions = [int(self.dynamics.action(state, position)) for position in positions]
        return {self.action_label(action): action for action in actions}

    def acting(self, state: State) -> dict[Label, int]:
        if not (legal := self.legal(state)):
            raise terminal_root(self.label(state))
        return legal

    @np.errstate(over="ignore")
    def step(self, state: State, action: int, random: Random) -> Step:
        after, reward, terminated = self.dynamics.step(state, action, random)
        return self.dynamics.kept(_plain(after)), float(reward), bool(terminated)

    def outcome(self, state: State, action: int, label: Label) -> State:
        """`entered`, for a state that followed `action` in `state`."""
        return self.entered(label)

    def forget_all_but(self, tree: Tree) -> None:
        """Drop what is held for states that are not in `tree`."""

    def random_play(self) -> Play:
        return Following(self.dynamics, RandomPlayer(self.dynamics))

    def tabulated_play(self, policy: Mapping[Label, Any]) -> Play | None:
        """A quicker way to follow `policy` than asking it at each step, if there is one."""
        return None

    def explained(self, error: Exception) -> Exception:
        """The error to show for one that came out of a kernel."""
        return error


def terminal_root(label: Label) -> InputError:
    return InputError(f"State {label!r} is terminal, so there is no action to choose.")


def _plain(state: State) -> State:
    """Uncompiled parts mix NumPy's numbers with Python's, and a kernel is bound to one kind."""
    if isinstance(state, tuple):
        return tuple.__new__(type(state), map(_plain, state))
    return state.item() if isinstance(state, np.generic) else state


class Tabular(Subject):
    """A problem with numbered states, under any dynamics."""

    def __init__(self, problem: Problem, dynamics: Dynamics) -> None:
        self.problem, self.dynamics = problem, dynamics
        self.name, self.gamma, self.most_actions = problem.name, problem.gamma, len(problem.actions)

    def entered(self, label: Label) -> int:
        return int(self.problem.states.position(label, "state"))

    def label(self, state: int) -> Label:
        return self.problem.states.at(state)

    def action_label(self, action: int) -> Label:
        return self.problem.actions.at(action)

    def legal(self, state: int) -> dict[Label, int]:
        return {} if self.problem.terminal[state] else super().legal(state)


class TableSubject(Tabular):
    problem: MDP

    def __init__(self, mdp: MDP) -> None:
        super().__init__(mdp, TableDynamics(mdp.simulator, mdp.legal_actions()))

    @np.errstate(over="ignore")
    def start(self, random: Random) -> int:
        return int(self.problem.simulator.start(random))

    def random_play(self) -> Play:
        table = self.problem.table
        if len(table.reward) > MOST_CHAINED_OUTCOMES:
            return super().random_play()
        if self.problem not in _random_chains:
            counts = np.diff(table.first_pair)
            _random_chains[self.problem] = markov_chain(table, 1 / counts.repeat(counts))
        return _random_chains[self.problem]

    def tabulated_play(self, policy: Mapping[Label, Any]) -> Play:
        return markov_chain(self.problem.table, pair_probabilities(self.problem, policy))


_random_chains: weakref.WeakKeyDictionary[MDP, Chain] = weakref.WeakKeyDictionary()


class GameSubject(Subject):
    def __init__(self, game: Game) -> None:
        self.game, self.dynamics, self.players = game, game.rules, game.players
        self.name, self.gamma, self.most_actions = game.name, game.gamma, len(game.actions)

    @np.errstate(over="ignore")
    def start(self, random: Random) -> State:
        return _plain(self.game.rules.start(random))

    def entered(self, label: Label) -> State:
        return self.game.read(label)

    def label(self, state: State) -> Label:
        return self.game.notation.write(state)

    def action_label(self, action: int) -> Label:
        return self.game.actions.at(action)
