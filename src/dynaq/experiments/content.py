"""Digests of what a value is made of: its data, and all the code that it can reach.

dynaq and other installed packages count by their source text, and Python and the numeric libraries
by name, so upgrading those changes nothing. The user's own code counts as it is loaded, bytecode
and globals, since its file may have been edited since or may not exist.
"""

import dis
import hashlib
import importlib
import importlib.util
import re
import sys
import types
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from dynaq.core.kernels import kernel
from dynaq.mdp.mdp import MDP
from dynaq.mdp.problem import Problem

_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, types.EllipsisType)
_STEADY = frozenset({"numpy", "scipy", "numba", "llvmlite", "pandas", *sys.stdlib_module_names})
_HOME = Path(__file__).parents[1]
_IMPORT = re.compile(r"^ *(?:from (dynaq[\w.]*) import (\([^)]*\)|.*)|import (dynaq[\w.]+))", re.M)
#: These are imported by modules that shape a run, but do not shape it themselves.
_BYSTANDERS = ("dynaq.plots", "dynaq.tables", "dynaq.problems.loading", "dynaq.agents.agent")
#: Every run seeds its env, so the state of the env's generator before that makes no difference.
_RESEEDED = ("_np_random", "_np_random_seed")


class Content:
    """The `digest` of a value.

    Attributes
    ----------
    unreadable
        The name of something reached whose state cannot be read, and so is not in the digest.
    modules, functions
        Those of the user's own that were reached.
    """

    def __init__(self, value: object) -> None:
        self.unreadable: str | None = None
        self.modules: dict[str, types.ModuleType] = {}
        self.functions: list[types.FunctionType] = []
        self._hash = hashlib.sha256()
        self._seen: dict[int, tuple[int, object]] = {}
        try:
            self._add(value)
        except RecursionError:
            self.unreadable = "a very deep structure"
        self.digest = self._hash.hexdigest()
        self._seen.clear()

    def _write(self, *items: object) -> None:
        self._hash.update(repr(items).encode())

    def _add(self, value: Any) -> None:
        kind = type(value)
        if kind in _PLAIN:
            self._write(value)
        elif kind is tuple:
            self._add_all("tuple", value)
        elif kind in (set, frozenset):
            self._add_all("set", sorted(value, key=repr))
        elif isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            self._write(value.dtype.descr, value.shape)
            self._hash.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        elif id(value) in self._seen:
            self._write("again", self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value  # Held, so that no other takes its id.
            self._add_new(value)

    def _add_all(self, tag: str, items: Any) -> None:
        self._write(tag, len(items))
        for item in items:
            self._add(item)

    def _add_new(self, value: Any) -> None:
        if type(value) is list:
            self._add_all("list", value)
        elif type(value) in (dict, types.MappingProxyType):
            self._add_all("dict", [item for item in value.items() if not _is_reseeded(item[0])])
        elif isinstance(value, types.ModuleType):
            if self._is_own(value.__name__):
                self._add_members(vars(value))
            else:
                self._write(value.__name__)
        elif isinstance(value, type):
            self._write(value.__qualname__)
            if self._is_own(value.__module__):
                self._add(value.__bases__)
                self._add_members(vars(value))
        elif isinstance(value, types.FunctionType):
            self._add_function(value)
        elif isinstance(value, types.CodeType):
            self._write(value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable)
            self._add(value.co_consts)
        elif (inner := _wrapped(value)) is not None:
            self._add(inner)
        elif isinstance(value, Problem):
            self._add_problem(value)
        else:
            self._add_object(value)

    def _is_own(self, module: str) -> bool:
        """Whether `module` is the user's. Any other is added to the digest here."""
        if (digest := _library_digest(module)) is not None:
            self._write(digest)
            return False
        if module in sys.modules:
            self.modules[module] = sys.modules[module]
        return True

    def _add_members(self, members: Mapping[str, Any]) -> None:
        for name, member in sorted(members.items()):
            bookkeeping = name.startswith(("__", "_abc_")) and not hasattr(member, "__code__")
            if not (bookkeeping or isinstance(member, types.MemberDescriptorType)):
                self._add((name, member))

    def _add_function(self, function: types.FunctionType) -> None:
        scope = function.__globals__
        self._write(function.__qualname__)
        for cell in function.__closure__ or ():
            try:
                self._add(cell.cell_contents)
            except ValueError:
                self._write("unbound")
        if not self._is_own(scope.get("__name__") or "__main__"):
            return
        self.functions.append(function)
        self._add((function.__code__, function.__defaults__, function.__kwdefaults__))
        self._add_members(vars(function))
        for step in _instructions(function.__code__):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in scope:
                self._add(scope[step.argval])
            elif step.opname == "IMPORT_NAME":
                self._add_import(step.argval, scope.get("__package__"))

    def _add_import(self, name: str, package: str | None) -> None:
        """An import inside a function, which may be relative."""
        for full in (name, f"{package}.{name}".rstrip(".") if package else ""):
            if full and _library_digest(full) is None:
                try:
                    self._add(importlib.import_module(full))
                except ImportError:
                    self._write("missing")
            elif full:
                self._is_own(full)

    def _add_problem(self, problem: Problem) -> None:
        """What it does, whatever it is called and whatever it has cached."""
        kind, state = type(problem), _state(problem)
        if isinstance(problem, MDP) and kind.worlds is MDP.worlds:
            kind = MDP
            names = "table", "start", "states", "actions", "gamma", "max_episode_steps"
            state = {name: getattr(problem, name) for name in names}
        if hasattr(problem, "new_env"):  # It may read a file as it is made.
            state["env"] = problem.new_env()
        self._add((kind, {name: value for name, value in state.items() if name != "name"}))

    def _add_object(self, value: Any) -> None:
        kind = type(value)
        if kind.__module__.startswith("dynaq.") and hasattr(value, "__dict__"):
            return self._add((kind, _state(value)))
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:
            self.unreadable = self.unreadable or f"a {kind.__qualname__}"
            return self._add(kind)
        # A class that pickles as its arguments, as many envs do, may have been changed since.
        self._add((kind, getattr(value, "__dict__", None) if _is_env(value) else None))
        if isinstance(reduced, str):
            return self._write(reduced)
        for piece in reduced:
            self._add(list(piece) if isinstance(piece, Iterator) else piece)


def _is_reseeded(key: object) -> bool:
    return isinstance(key, str) and key in _RESEEDED


def _is_env(value: object) -> bool:
    return hasattr(type(value), "step") and hasattr(type(value), "reset")


def _state(value: object) -> dict[str, Any]:
    """An object's attributes, less those that one of dynaq's own classes computes on demand."""
    kind = type(value)
    cached = cached_property if kind.__module__.startswith("dynaq.") else ()
    items = sorted(vars(value).items())
    return {name: item for name, item in items if not isinstance(getattr(kind, name, 0), cached)}


def _wrapped(value: Any) -> Any:
    """The code behind a decorator or descriptor, or None."""
    if isinstance(value, kernel):
        return value.python
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return value.func
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, staticmethod | classmethod):
        return value.__func__
    steady = type(value).__module__.partition(".")[0] in _STEADY
    return getattr(value, "__wrapped__", None) if steady and callable(value) else None


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


@cache
def _library_digest(module: str) -> str | None:
    """The version of an installed module, or None for one of the user's own."""
    package = module.partition(".")[0]
    if package == "dynaq":
        return source_digest(module) if "." in module else _folder_digest(_HOME)
    if package.startswith("namedtuple_"):
        return ""
    try:
        spec = None if package == "__main__" else importlib.util.find_spec(package)
    except (ImportError, ValueError):
        spec = None
    place = spec and (spec.origin or next(iter(spec.submodule_search_locations or []), None))
    if not place:
        return None
    path = Path(place)
    installed = bool({"site-packages", "dist-packages"} & set(path.parts))
    if package in _STEADY and (installed or not path.exists() or path.is_relative_to(_PYTHON)):
        return package
    return _folder_digest(path.parent if path.stem == "__init__" else path) if installed else None


_PYTHON = Path(re.__file__).parents[2]


@cache
def _folder_digest(path: Path) -> str:
    """The text of each Python file, and the size of each compiled one."""
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.suffix == ".py":
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
        elif file.suffix in (".so", ".pyd"):
            digest.update(str(file.stat().st_size).encode())
    return digest.hexdigest()


def dynaq_digest() -> str:
    return _folder_digest(_HOME)


@cache
def source_digest(module: str) -> str:
    """The text of one of dynaq's modules, and of all that it imports."""
    reached = [module]
    for name in reached:  # The list grows.
        reached += [other for other in _imports(name) if other not in reached]
    return hashlib.sha256("".join(map(_source, sorted(reached))).encode()).hexdigest()


@cache
def _source(module: str) -> str:
    path = _HOME.joinpath(*module.split(".")[1:])
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    return path.read_text("utf-8") if path.is_file() else ""


@cache
def _imports(module: str) -> list[str]:
    found = []
    for package, names, whole in _IMPORT.findall(_source(module)):
        found += [whole or package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    found = [name for name in found if name != "dynaq" and not name.startswith(_BYSTANDERS)]
    return [name for name in dict.fromkeys(found) if _source(name)]
