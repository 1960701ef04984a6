"""From whatever a user passes to `search`, to a subject."""

import os
import sys
from typing import Any

from dynaq.core.errors import InputError, number
from dynaq.lookahead.compiled_simulators import CompiledSubject
from dynaq.lookahead.hooks import is_part
from dynaq.lookahead.python_simulators import PythonSubject
from dynaq.lookahead.subjects import GameSubject, Subject, TableSubject
from dynaq.mdp.labels import Label
from dynaq.mdp.mdp import MDP, ChangingMDP
from dynaq.mdp.problem import Problem
from dynaq.problems.game import Game
from dynaq.problems.loading import load


def subject_of(
    source: Any, state: Label, seed: int, gamma: float | None = None, action_mask: Any = None
) -> tuple[Subject, Label]:
    """The subject, and the state to search from: `state`, an env's present one, or None."""
    if _is_instance(source, "gymnasium", "Env"):
        subject, state = _env_subject(source, state, seed, action_mask)
    elif action_mask is not None:
        raise InputError("action_mask applies only to a Gymnasium env that is under way.")
    elif _is_instance(source, "pyspiel", "Game") or _is_instance(source, "pyspiel", "State"):
        from dynaq.lookahead.open_spiel import open_spiel_simulator

        subject = PythonSubject(open_spiel_simulator(source), seed)
        if state is not None and not _is_instance(state, "pyspiel", "State"):
            raise InputError(f"A state of {subject.name} is a pyspiel.State, not {state!r}.")
    elif isinstance(source, type) and hasattr(source, "step"):
        raise InputError(f"Pass an instance of {source.__name__}, and not the class.")
    elif is_part(source):
        subject = CompiledSubject(source)
    elif hasattr(source, "to_mdp"):
        subject = TableSubject(source.to_mdp())
    elif isinstance(source, Problem | str | os.PathLike) or not _is_simulator(source):
        problem = source if isinstance(source, Problem) else load(source, gamma)
        subject, state = _problem_subject(problem, state, seed)
    else:
        subject = PythonSubject(source, seed)
    if gamma is not None:
        subject.gamma = number("gamma", gamma, 0, 1)
    return subject, state


def _is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that nobody has used."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


def _is_simulator(source: object) -> bool:
    return hasattr(source, "step") or hasattr(source, "actions")


def _problem_subject(problem: Any, state: Label, seed: int) -> tuple[Subject, Label]:
    if isinstance(problem, MDP):
        return TableSubject(problem), state
    if isinstance(problem, Game):
        return GameSubject(problem), state
    if isinstance(problem, ChangingMDP):
        raise InputError(f"{problem.name} changes over time. Search its .at(steps) or its .final.")
    if hasattr(problem, "new_env"):
        env = problem.new_env()
        observation, info = env.reset(seed=seed % 2**32)
        subject, state = _copies_subject(env, state, seed, info.get("action_mask"), observation)
        subject.gamma = problem.gamma
        return subject, state
    if hasattr(problem, "simulator"):
        return subject_of(problem.simulator, state, seed, problem.gamma)
    raise InputError(f"{problem.name} cannot be sampled, so it cannot be searched.")


def _env_subject(env: Any, state: Label, seed: int, action_mask: Any) -> tuple[Subject, Label]:
    """Its table if that describes it and the state is known, since copies are far slower."""
    from dynaq.lookahead.env_copies import needs_reset
    from dynaq.mdp.gymnasium_table import NotDescribed
    from dynaq.problems.stepped import GAMMA

    known = getattr(env.unwrapped, "s", None) if state is None else state
    if known is not None or needs_reset(env):
        try:
            return TableSubject(MDP.from_gymnasium(env, GAMMA)), known
        except NotDescribed:
            pass
    return _copies_subject(env, state, seed, action_mask)


def _copies_subject(
    env: Any, state: Label, seed: int, action_mask: Any, observation: Any = None
) -> tuple[Subject, Label]:
    from dynaq.lookahead.env_copies import EnvCopies

    subject = PythonSubject(EnvCopies(env, action_mask, observation), seed)
    if state is not None:
        raise InputError(
            f"{subject.name} has no table, so it cannot be put in state {state!r}. Step the env "
            "there, and pass the env alone."
        )
    return subject, None
