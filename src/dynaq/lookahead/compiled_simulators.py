"""A user's compiled simulator, with all that it returns checked."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from dynaq.core.callbacks import Callback, call_back
from dynaq.core.errors import InputError, number
from dynaq.core.parts import as_int, part
from dynaq.core.random import Random
from dynaq.lookahead.dynamics import Step
from dynaq.lookahead.states import State
from dynaq.lookahead.subjects import MOST_ACTIONS, Subject
from dynaq.mdp.labels import Label

COUNT, ACTION, REWARD, TURN = range(4)
_FAULTS = (
    "n_actions({state}) is {value:g}, and it must be from 1 to 1,000,000. "
    "If the episode is over there, the step that led there must return terminated=True",
    "action({state}, {argument}) is {value:g}, and an action must fit in 32 bits",
    "step({state}, {argument}) returned the reward {value}, which is not a finite number",
    "turn({state}) is {value:g}, and it must be 0 or 1",
)


@part
class Defaults(NamedTuple):
    """Stands in for the methods that a simulator may leave out."""

    player: int = 0

    def action(self, state: State, position: int) -> int:
        return position

    def turn(self, state: State) -> int:
        return self.player


@part
class Guarded(NamedTuple):
    simulator: Any
    lister: Any  # The simulator again, or Defaults.
    referee: Any
    complain: Callback

    def n_actions(self, state: State) -> int:
        count = as_int(self.simulator.n_actions(state))
        if not 1 <= count <= MOST_ACTIONS:
            call_back(self.complain, 0, (COUNT, state, 0, float(count)))
        return count

    def action(self, state: State, position: int) -> int:
        action = as_int(self.lister.action(state, position))
        if not -(2**31) <= action < 2**31:
            call_back(self.complain, 0, (ACTION, state, position, float(action)))
        return action

    def step(self, state: State, action: int, random: Random) -> Step:
        after, reward, terminated = self.simulator.step(state, action, random)
        if not math.isfinite(reward):
            call_back(self.complain, 0, (REWARD, state, action, float(reward)))
        return after, float(reward), bool(terminated)

    def turn(self, state: State) -> int:
        turn = as_int(self.referee.turn(state))
        if turn not in (0, 1):
            call_back(self.complain, 0, (TURN, state, 0, float(turn)))
        return turn

    def kept(self, state: State) -> State:
        return state


class CompiledSubject(Subject):
    def __init__(self, simulator: Any) -> None:
        self.simulator, self.name = simulator, type(simulator).__name__
        require_methods(simulator, "n_actions(state)", "step(state, action, random)")
        self.gamma = number("gamma", getattr(simulator, "gamma", 1.0), 0, 1)
        self.players = 2 if hasattr(simulator, "turn") else 1
        self.dynamics = Guarded(
            simulator,
            simulator if hasattr(simulator, "action") else Defaults(),
            simulator if hasattr(simulator, "turn") else Defaults(),
            Callback(self._complain),
        )
        self._like: State = None

    def _complain(self, fault: int, state: State, argument: int, value: float) -> int:
        described = _FAULTS[fault].format(state=state, argument=argument, value=value)
        raise InputError(f"{self.name}.{described}.")

    @np.errstate(over="ignore")
    def start(self, random: Random) -> State:
        require_methods(self.simulator, "start(random)", otherwise="Or pass the state to search.")
        return self.entered(called(self.simulator, "start", random))

    def entered(self, label: Label) -> State:
        items = label if isinstance(label, tuple) else (label,)
        if not items or not all(
            isinstance(item, Real) and math.fabs(item) < 2**63 for item in items
        ):
            raise InputError(
                f"A state of the compiled simulator {self.name} must be a finite int or float, or "
                f"a flat tuple of them, and {label!r} is not. Leave out @part to use any object."
            )
        plain = [int(item) if isinstance(item, Integral) else float(item) for item in items]
        state = tuple.__new__(type(label), plain) if isinstance(label, tuple) else plain[0]
        self._like = state if self._like is None else self._like
        if _form(state) != _form(self._like):
            raise InputError(
                f"{self.name} has the states {self._like!r} and {state!r}. Compiled states must "
                "all have the same types, so write 0.0 and not 0 for a float."
            )
        return state

    def legal(self, state: State) -> dict[Label, int]:
        if called(self.simulator, "n_actions", state) == 0:
            return {}
        try:
            return super().legal(state)
        except Exception as error:
            raise self.explained(error) from error

    @np.errstate(over="ignore")
    def step(self, state: State, action: int, random: Random) -> Step:
        step = called(self.simulator, "step", state, action, random)
        after, reward, terminated = checked_step(self.name, state, action, step)
        return self.entered(after), reward, terminated

    def explained(self, error: Exception) -> Exception:
        if isinstance(error, InputError):
            return error
        return InputError(f"{self.name} raised {error!r} during the search.")


def _form(state: State) -> list[type]:
    return [type(state), *map(type, state if isinstance(state, tuple) else ())]


def require_methods(simulator: Any, *signatures: str, otherwise: str = "") -> None:
    for signature in signatures:
        if not callable(getattr(simulator, signature.partition("(")[0], None)):
            name = type(simulator).__name__
            raise InputError(
                f"The simulator {name} needs a method {signature}. {otherwise}".strip()
            )


def called(simulator: Any, method: str, *arguments: Any) -> Any:
    try:
        return getattr(simulator, method)(*arguments)
    except Exception as error:
        shown = arguments[:-1] if method in ("start", "step") else arguments
        raise raised(type(simulator).__name__, method, shown, error) from error


def raised(name: str, method: str, arguments: tuple[Any, ...], error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    return InputError(f"{name}.{method}({', '.join(map(repr, arguments))}) raised {error!r}.")


def checked_step(name: str, state: Label, action: Label, step: Any) -> tuple[Label, float, bool]:
    call = f"{name}.step({state!r}, {action!r})"
    if not isinstance(step, tuple | list) or len(step) != 3:
        raise InputError(f"{call} returned {step!r}, and not (next_state, reward, terminated).")
    after, reward, terminated = step
    if not isinstance(reward, Real | np.bool_) or not math.isfinite(reward):
        raise InputError(f"{call} returned the reward {reward}, which is not a finite number.")
    if not isinstance(terminated, Integral | np.bool_) or terminated not in (0, 1):
        raise InputError(f"{call} returned terminated={terminated!r}, and not True or False.")
    return after, float(reward), bool(terminated)
