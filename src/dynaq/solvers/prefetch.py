"""Asking for memory before it is needed, for loops that jump about a large model."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from dynaq.core.intrinsics import primitive
from dynaq.core.parts import as_int, compilable
from dynaq.mdp.dynamics import Dynamics

#: How many states ahead a loop asks.
AHEAD = 8


def _emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    items = context.make_array(signature.args[0])(context, builder, args[0]).data
    address = builder.bitcast(builder.gep(items, [args[1]]), cgutils.voidptr_t)
    flag = ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
    call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(call, [address, flag(0), flag(3), flag(1)])  # To read, into every data cache.
    return context.get_dummy_value()


@primitive(lambda array, index: types.none, _emit)
def prefetch(array: Any, index: int) -> None:
    """A hint with no effect on results. An index out of range is harmless."""


@compilable
def prefetch_outcomes(dynamics: Dynamics, pair: int) -> None:
    """Ask for the first outcomes from `pair` on."""
    first = as_int(dynamics.first_outcome[pair])
    prefetch(dynamics.next_state, first)
    prefetch(dynamics.next_state, first + 11)
    prefetch(dynamics.probability, first)
    prefetch(dynamics.probability, first + 8)
