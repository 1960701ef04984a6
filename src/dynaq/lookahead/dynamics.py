"""What the searchers see of a problem, and the parts that present tables and models that way."""

from typing import NamedTuple, Protocol

from dynaq.core.parts import compilable, part
from dynaq.core.random import Random
from dynaq.lookahead.states import State
from dynaq.mdp.problem import LegalActions
from dynaq.mdp.simulator import TableSimulator
from dynaq.models import Model

#: The next state, the reward of the player who moved, and whether the episode has ended.
Step = tuple[State, float, bool]


class Dynamics(Protocol):
    """A part that can be sampled from any state that it has produced."""

    def n_actions(self, state: State) -> int:
        """How many actions are legal. At least one."""

    def action(self, state: State, position: int) -> int:
        """The legal action at `position`."""

    def step(self, state: State, action: int, random: Random) -> Step: ...

    def turn(self, state: State) -> int:
        """The player to move: 0, or 1 for the opponent in a zero-sum game."""

    def kept(self, state: State) -> State:
        """`state`, made to outlast the next step. Only states held in Python need any work."""


@compilable
def sign(turn: int) -> float:
    """Turns a value for the player `turn` into one for player 0, and back."""
    return 1.0 - 2.0 * turn


@part
class TableDynamics(NamedTuple):
    simulator: TableSimulator
    legal: LegalActions

    def n_actions(self, state: int) -> int:
        return self.legal.size(state)

    def action(self, state: int, position: int) -> int:
        return self.legal.nth(state, position)

    def step(self, state: int, action: int, random: Random) -> Step:
        step = self.simulator.sample(state, action, random)
        return step.next_state, step.reward, step.terminated

    def turn(self, state: int) -> int:
        return 0

    def kept(self, state: int) -> int:
        return state


@part
class ModelDynamics(NamedTuple):
    """A learned model. An untried action stays put and pays nothing, as in Dyna-Q+."""

    model: Model
    legal: LegalActions

    def n_actions(self, state: int) -> int:
        return self.legal.size(state)

    def action(self, state: int, position: int) -> int:
        return self.legal.nth(state, position)

    def step(self, state: int, action: int, random: Random) -> Step:
        if self.model.n_outcomes(state, action) == 0:
            return state, 0.0, False
        step = self.model.sample(state, action, random)
        return step.next_state, step.reward, step.terminated

    def turn(self, state: int) -> int:
        return 0

    def kept(self, state: int) -> int:
        return state
