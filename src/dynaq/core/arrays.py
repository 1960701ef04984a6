"""Array type names, and the guard against work that cannot fit in memory."""

from functools import cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dynaq.core.errors import InputError

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[Any]

Array = TypeVar("Array", bound=NDArray[Any])


def frozen(array: Array) -> Array:
    """Mark `array` read-only, so that runs can share it and a saved agent can leave it out."""
    array.flags.writeable = False
    return array


def counters(count: int, dtype: DTypeLike = np.int64) -> NDArray[Any]:
    """A few zeros, padded so that threads which write theirs often never share a cache line."""
    return np.zeros(count + 32, dtype)[16:-16]


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuse `what` at once if its `size` in bytes is more than this machine has."""
    if size > 2**28 and size > _installed_memory():
        raise InputError(
            f"{what} would need about {size / 1e9:,.1f} GB, and this machine has "
            f"{_installed_memory() / 1e9:,.1f} GB. {remedy}"
        )


@cache
def _installed_memory() -> int:
    import psutil

    return int(psutil.virtual_memory().total)
