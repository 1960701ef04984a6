"""Valuing a state by playing on from it (Sutton and Barto, section 8.10)."""

from typing import Any, NamedTuple, Protocol

from dynaq.core.parts import part
from dynaq.core.random import Random
from dynaq.lookahead.dynamics import Dynamics, Step, sign
from dynaq.lookahead.states import State


class Play(Protocol):
    """A rollout policy joined to the dynamics. It may hold its place in a form of its own."""

    def enter(self, state: State) -> Any: ...

    def step(self, place: Any, random: Random) -> Step:
        """The next place, the reward of player 0, and whether the episode has ended."""

    def state(self, place: Any) -> State: ...


class RolloutPolicy(Protocol):
    def choose(self, state: State, random: Random) -> int: ...


class LeafValue(Protocol):
    def value(self, state: State) -> float:
        """An estimate of the return of the player to move."""


@part
class Playout(NamedTuple):
    dynamics: Dynamics
    play: Play
    leaf: LeafValue
    gamma: float
    horizon: int  # The most steps of a whole simulation,
    depth: int  # and of its rollout.

    def value(self, state: State, steps_taken: int, random: Random) -> float:
        """One sampled return for player 0."""
        steps_left = self.horizon - steps_taken
        place, total, weight = self.play.enter(state), 0.0, 1.0
        for _ in range(steps_left if steps_left < self.depth else self.depth):
            place, reward, terminated = self.play.step(place, random)
            total += weight * reward
            if terminated:
                return total
            weight *= self.gamma
        last = self.play.state(place)
        return total + weight * sign(self.dynamics.turn(last)) * self.leaf.value(last)


@part
class Following(NamedTuple):
    dynamics: Dynamics
    policy: RolloutPolicy

    def enter(self, state: State) -> State:
        return state

    def step(self, state: State, random: Random) -> Step:
        action, side = self.policy.choose(state, random), sign(self.dynamics.turn(state))
        after, reward, terminated = self.dynamics.step(state, action, random)
        return after, side * reward, terminated

    def state(self, place: State) -> State:
        return place


@part
class Worthless(NamedTuple):
    worth: float = 0.0

    def value(self, state: State) -> float:
        return self.worth
