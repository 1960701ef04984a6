"""`load`: from whatever names a problem to the problem."""

import inspect
import os
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from dynaq.core.archive import PathLike
from dynaq.core.errors import InputError, nearest, unknown
from dynaq.mdp.problem import Problem
from dynaq.problems.catalog import CATALOG
from dynaq.problems.maze import MOST_CHARACTERS, maze


def load(
    source: Any, gamma: float | None = None, *, max_episode_steps: int | None = None, **options: Any
) -> Problem:
    """A problem from a built-in name, a maze file, a Gymnasium id or env, or an env's factory.

    `gamma` and `max_episode_steps` override the problem's own. Other options go to the built-in
    problem, to `maze` or to `gymnasium.make`.

    >>> load("dyna-maze", slip=0.1)
    <dyna-maze: 47 states, 4 actions, gamma 0.95>
    """
    name = None
    if isinstance(source, Problem):
        problem = _called(lambda: source, options, source.name)
    elif isinstance(source, str) and source in CATALOG:
        factory = pkgutil.resolve_name(f"dynaq.problems.{CATALOG[source].factory}")
        problem, name = _called(factory, options, source), source
    elif isinstance(source, os.PathLike) or (isinstance(source, str) and os.path.exists(source)):
        problem = _load_file(Path(source), options)
    else:
        problem = _load_env(source, max_episode_steps, options)
    if gamma is None and max_episode_steps is None and name is None:
        return problem
    return problem.replace(gamma=gamma, max_episode_steps=max_episode_steps, name=name)


def read_maze_text(path: PathLike) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.read(MOST_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from error


def _load_file(path: Path, options: dict[str, Any]) -> Problem:
    def maze_file(slip: float = 0.0, changes: Mapping[int, str] | None = None) -> Problem:
        return maze(read_maze_text(path), slip, changes, name=path.name)

    return _called(maze_file, options, path.name)


def _load_env(source: Any, max_episode_steps: int | None, options: dict[str, Any]) -> Problem:
    import gymnasium

    from dynaq.problems.stepped import problem_from_env

    if not isinstance(source, str):
        return _called(lambda: problem_from_env(source), options, "An env object")
    module, _, env_id = source.rpartition(":")
    if not module and env_id not in gymnasium.registry:
        raise InputError(
            f"{source!r} is not a file, a built-in problem or a Gymnasium id."
            f"{nearest(source, [*CATALOG, *gymnasium.registry])} `dynaq list` shows the names."
        )
    return problem_from_env(source, max_episode_steps=max_episode_steps, **options)


def _called(factory: Callable[..., Problem], options: dict[str, Any], name: str) -> Problem:
    for option in options:
        known = [*inspect.signature(factory).parameters, "gamma", "max_episode_steps"]
        if option not in known:
            raise unknown(f"{name} option", option, known)
    return factory(**options)
