"""Kernels that only ever get one set of types, and so need not look at their arguments again."""

from collections.abc import Callable
from typing import Any

from dynaq.core.kernels import Args, Result, kernel


class fixed_kernel(kernel[Args, Result]):
    """A kernel whose every caller passes contiguous arrays of the same dtypes, made by dynaq.

    Telling types apart would take a third of the time that solving a small problem does.
    """

    _bound: Callable[..., Result] | None = None

    def bind(self, *args: Any, checked: bool = False) -> Callable[..., Result]:
        if self._bound is None:
            self._bound = super().bind(*args, checked=checked)
        return self._bound
