"""A policy that is given rather than learned: the forms that users write it in, and its table."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from dynaq.core.arrays import Floats, frozen
from dynaq.core.errors import InputError, nearest, number
from dynaq.core.settings import Settings
from dynaq.mdp.labels import TypedLabels
from dynaq.mdp.policy import Policy
from dynaq.mdp.problem import Problem
from dynaq.mdp.table import SUM_TOLERANCE
from dynaq.policies import FixedPolicy
from dynaq.solvers import as_mdp, solve
from dynaq.values import Context

NAMES = ("random", "optimal")
FORMS = (
    "'random', 'optimal', a result's .policy, {state: action}, {state: {action: probability}}, "
    "a function of the state, a (states, actions) array, or a file with state and action columns"
)

#: The table of each problem's optimal policy, so that all runs share one solution.
OPTIMAL: WeakKeyDictionary[Problem, Floats] = WeakKeyDictionary()

_UNIFORM = frozen(np.zeros((0, 0)))


class PolicyTable(Settings, name="policy-table"):
    """A policy written out. Once it has met its problem, `source` is a (states, actions) array."""

    source: Any

    kind = "policy"

    def checked(self) -> dict[str, Any]:
        if isinstance(self.source, Mapping) or callable(self.source):
            return {}
        try:
            chances = np.array(self.source, float, order="C")
        except (TypeError, ValueError):
            chances = _UNIFORM[:, :, None]
        if chances.ndim != 2:
            raise InputError(f"A policy is {FORMS}. It cannot be {self.source!r:.80}.")
        return {"source": frozen(chances)}

    def to_dict(self) -> dict[str, Any]:
        if not isinstance(self.source, np.ndarray):
            raise InputError("This policy cannot be written down before it has met its problem.")
        return {"name": self.name, "source": self.source.tolist()}

    def _key(self) -> object:
        if not isinstance(self.source, np.ndarray):
            return id(self.source)
        return self.source.shape, hashlib.sha256(self.source.data).digest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PolicyTable) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        return "table"

    __str__ = __repr__


def checked_policy(policy: Any) -> str | PolicyTable:
    """A policy in any of its forms, as settings hold it."""
    if isinstance(policy, os.PathLike):
        policy = os.fspath(policy)
    if not isinstance(policy, str):
        return policy if isinstance(policy, PolicyTable) else PolicyTable(policy)
    if policy not in NAMES and not Path(policy).suffix:
        raise InputError(f"Unknown policy {policy!r}.{nearest(policy, NAMES)} A policy is {FORMS}.")
    return policy


def resolved_policy(problem: Problem, policy: Any) -> str | PolicyTable:
    """The policy, checked against `problem` and with any table in the order of its labels."""
    policy = checked_policy(policy)
    if isinstance(policy, PolicyTable):
        return PolicyTable(_normalized(problem, _as_array(problem, policy.source)))
    if policy not in NAMES:
        return PolicyTable(_normalized(problem, _read(problem, policy)))
    if policy == "optimal" and problem not in OPTIMAL:
        try:
            mdp = as_mdp(problem)
        except InputError as reason:
            raise InputError(f"The optimal policy cannot be found. {reason}") from None
        OPTIMAL[problem] = frozen(_as_array(problem, solve(mdp).policy))
    return policy


def policy_chances(problem: Problem, policy: str | PolicyTable) -> Floats:
    """A resolved policy as (states, actions)."""
    if policy == "random":
        return problem.legal / np.maximum(problem.legal.sum(axis=1, keepdims=True), 1)
    return policy.source if isinstance(policy, PolicyTable) else OPTIMAL[problem]


def build_policy(context: Context, policy: str | PolicyTable) -> FixedPolicy:
    """A resolved policy as a part for one run."""
    chances = _UNIFORM if policy == "random" else policy_chances(context.problem, policy)
    return FixedPolicy(chances, context.legal, context.streams.behaviour)


def _as_array(problem: Problem, source: Any) -> Floats:
    states, actions = problem.states, problem.actions
    if isinstance(source, np.ndarray):
        return source
    if isinstance(source, Policy) and (source.states, source.actions) == (states, actions):
        return (source.choices[:, None] == np.arange(len(actions))).astype(float)
    if not isinstance(source, Mapping):
        acting = map(states.at, np.flatnonzero(~problem.terminal).tolist())
        source = {state: source(state) for state in acting}
    chances = np.zeros(problem.shape)
    for state, choice in source.items():
        if not problem.terminal[row := states.position(state, "state")]:
            for action, chance in choice.items() if isinstance(choice, Mapping) else [(choice, 1)]:
                name = f"The probability of {action!r} in state {state!r}"
                chances[row, actions.position(action, "action")] = number(name, chance, 0, 1)
    return chances


def _read(problem: Problem, path: str) -> Floats:
    from dynaq.tables import read_table
    from dynaq.tables.roles import ACTION, PROBABILITY, STATE

    table = read_table(path, [STATE, ACTION, PROBABILITY._replace(required=False)])
    positions = []
    for role, known in (("state", problem.states), ("action", problem.actions)):
        typed, (codes,) = table.labels(role, may_be_blank=["action"])
        found = list(map(TypedLabels(known).find, typed))
        if None in found:
            code = found.index(None)
            message = f"unknown {role} {typed[code]!r}. The problem has {known!r}."
            raise table.error(int(np.argmax(codes == code)), message)
        positions.append(np.array([*found, -1])[codes])
    states, actions = positions
    given = table.numbers("probability", blank=0) if "probability" in table else np.ones(len(table))
    chances, acts = np.zeros(problem.shape), actions >= 0  # A terminal state may have no action.
    np.add.at(chances, (states[acts], actions[acts]), given[acts])
    return chances


def _normalized(problem: Problem, chances: Floats) -> Floats:
    if chances.shape != problem.shape:
        raise InputError(f"The policy's array is {chances.shape}, but must be {problem.shape}.")
    chances = np.where(problem.terminal[:, None], 0.0, chances)
    if (wrong := ~(chances >= 0) | ((chances > 0) & ~problem.legal)).any():
        state, action = np.argwhere(wrong)[0]
        raise InputError(
            f"The policy gives {chances[state, action]:g} to action {problem.actions[action]!r} in "
            f"state {problem.states[state]!r}. Only legal actions may have a chance, from 0 to 1."
        )
    totals = chances.sum(axis=1) + problem.terminal
    if (wrong := abs(totals - 1) > SUM_TOLERANCE).any():
        state, total = problem.states[wrong.argmax()], totals[wrong.argmax()]
        fault = f"has probabilities that sum to {total:.10g}" if total else "gives no action"
        raise InputError(f"The policy {fault} in state {state!r}.")
    # Rows that are already as near as rounding allows stay put, so a saved table reads back exact.
    return chances / np.where(abs(totals - 1) < 1e-12, 1, totals)[:, None]
