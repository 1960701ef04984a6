"""Tabular reinforcement learning and planning: reads like the textbook, runs compiled.

The public names are listed in `_names_*.pyi`, and each is imported on first use.
"""

from pathlib import Path

import lazy_loader
import wrapt

from dynaq.problems.catalog import register_envs

_GETTERS = {
    name: getter
    for stub in Path(__file__).parent.glob("_names_*.pyi")
    for getter, _, names in [lazy_loader.attach_stub(__name__, str(stub))]
    for name in names
}
__all__ = sorted(_GETTERS)


def __getattr__(name: str) -> object:
    if name not in _GETTERS:
        raise AttributeError(f"module 'dynaq' has no attribute {name!r}")
    return _GETTERS[name](name)


__version__ = "0.1.0"

# Gymnasium is slow to import, so the built-in envs are registered only once somebody else does.
wrapt.register_post_import_hook(register_envs, "gymnasium")
