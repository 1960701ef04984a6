"""Kernels that are compiled only once there is enough work to repay it.

Compiling one takes half a second, and a textbook problem needs it for a few milliseconds.
"""

from collections.abc import Callable
from time import thread_time
from typing import Any

import numpy as np
from numba import config

from dynaq.core.kernels import Args, Result, kernel
from dynaq.core.parts import walk

#: A kernel is interpreted until it has taken this long in all, or gets an array with more items.
PATIENCE_SECONDS = 0.04
MOST_ITEMS = 3000


class lazy_kernel(kernel[Args, Result]):
    """A kernel that runs as plain Python while its work is small, with the same results.

    Every caller must pass contiguous arrays of the same dtypes. Telling types apart would take a
    third of the time that solving a small problem does.
    """

    _bound: Callable[..., Result] | None = None
    _spent = 0.0

    def __call__(self, *args: Args.args, **_: Args.kwargs) -> Result:
        if self._bound is None:
            arrays = (value for _, value in walk(args) if isinstance(value, np.ndarray))
            small = self._spent < PATIENCE_SECONDS and all(a.size <= MOST_ITEMS for a in arrays)
            if small or config.DISABLE_JIT:
                return self._interpreted(args)
            self._bound = self.bind(*args)
        return self._bound(*args)

    def _interpreted(self, args: Any) -> Result:
        python: Callable[..., Result] = self.python
        began = thread_time()
        with np.errstate(all="ignore"):
            result: Result = _plain(python(*args))
        self._spent += thread_time() - began
        return result


def _plain(value: Any) -> Any:
    """NumPy's numbers as Python's, which is how compiled code returns them."""
    if isinstance(value, tuple):
        return tuple(map(_plain, value))
    return value.item() if isinstance(value, np.generic) else value
