"""A digest of all the code and constants that a kernel is compiled from.

Numba's disk cache watches one file, and returns old code after an edit in any other. This digest
follows the loaded code instead: each function's bytecode and every global that it reads.
"""

import enum
import hashlib
import inspect
import sys
from collections.abc import Iterable, Iterator
from opcode import opmap
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from dynaq.core.blame import is_users

# Code from these changes only with their versions, which are in the digest.
_VERSIONED = ("numba", "numpy", "llvmlite")
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, np.generic, np.dtype, enum.Enum)
_LOAD_GLOBAL = opmap["LOAD_GLOBAL"]


class Fingerprint:
    """The digest of `roots`. It is `complete` unless they reach something that it cannot follow."""

    def __init__(self, roots: Iterable[object]) -> None:
        self.complete = True
        self._hash = hashlib.sha256(sys.version.encode())
        self._seen: set[int] = set()
        for package in _VERSIONED:
            self._add(sys.modules[package].__version__)
        for root in roots:
            self._add(root)
        self.digest = self._hash.hexdigest()[:24]

    def _add(self, value: Any) -> None:
        if isinstance(value, _PLAIN):
            self._write(type(value).__name__, repr(getattr(value, "value", value)))
        elif isinstance(value, np.ndarray):
            self._write(value.dtype, value.shape, hashlib.sha256(value.tobytes()).hexdigest())
        elif isinstance(value, tuple | frozenset):
            self._add(type(value))
            self._write(len(value))
            for item in value if isinstance(value, tuple) else sorted(value, key=repr):
                self._add(item)
        elif isinstance(value, CodeType):
            self._write(value.co_code, value.co_names, value.co_varnames, value.co_exceptiontable)
            self._add(value.co_consts)
        elif hasattr(value, "_defn"):  # A Numba intrinsic.
            self._add(value._defn)
        elif isinstance(value, FunctionType | type) or _is_versioned(value):
            self._add_named(value)
        else:
            self.complete = False

    def _add_named(self, value: Any) -> None:
        module, name = getattr(value, "__module__", ""), getattr(value, "__qualname__", None)
        self._write(module, name or getattr(value, "__name__", None) or getattr(value, "name", ""))
        if _is_versioned(value) or id(value) in self._seen:
            return
        self._seen.add(id(value))
        if isinstance(value, FunctionType):
            self._add_function(value)
        else:
            self._add_class(value)

    def _add_class(self, cls: type) -> None:
        # Numba stores a class by name, so one that another process cannot import never matches.
        home = sys.modules.get(cls.__module__)
        if cls.__module__ == "__main__" or getattr(home, cls.__qualname__, None) is not cls:
            self.complete = False
        # Nor can the compiling thread look it up in a module whose import is waiting for it.
        if getattr(getattr(home, "__spec__", None), "_initializing", False):
            self.complete = False
        self._write(getattr(cls, "_fields", ()))
        for name in dir(cls):
            member = inspect.getattr_static(cls, name)
            if isinstance(member, FunctionType | enum.Enum) and not _is_generated(member):
                self._write(name)
                self._add(member)

    def _add_function(self, function: FunctionType) -> None:
        self._add((function.__code__, function.__defaults__))
        if is_users(function):  # Its errors name its lines.
            code = function.__code__
            self._write(code.co_filename, code.co_firstlineno, code.co_linetable)
        codes, scope = list(_codes(function.__code__)), function.__globals__
        names = list(dict.fromkeys(name for code in codes for name in code.co_names))
        loaded = {name for code in codes for name in _globals_loaded(code)}
        read = [scope[name] for name in names if name in loaded and name in scope]
        read += [cell.cell_contents for cell in function.__closure__ or ()]
        modules = set()
        for value in read:  # The list grows by the attributes that are read from modules.
            if not isinstance(value, ModuleType):
                self._add(value)
            elif value not in modules:
                modules.add(value)
                self._write(value.__name__)
                if not _is_versioned(value):
                    read += [vars(value)[name] for name in names if name in vars(value)]

    def _write(self, *items: object) -> None:
        self._hash.update(repr(items).encode())


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _globals_loaded(code: CodeType) -> Iterable[str]:
    """`co_names` also holds attributes. `dis` would tell them apart too, but slowly."""
    if len(code.co_names) > 127:  # An index then needs more than its one byte.
        return code.co_names
    instructions = zip(code.co_code[::2], code.co_code[1::2], strict=True)
    return [code.co_names[index >> 1] for op, index in instructions if op == _LOAD_GLOBAL]


def _is_generated(member: Any) -> bool:
    """Whether NamedTuple made this method."""
    return str(member.__module__).startswith(("collections", "namedtuple_", "typing"))


def _is_versioned(value: Any) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    package = str(module).partition(".")[0]
    return package in _VERSIONED or (package in sys.stdlib_module_names and package != "__main__")
