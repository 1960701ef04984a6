"""Long columns of integers: reading them from text, and ranking them."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dynaq.core.arrays import Ints, frozen
from dynaq.core.kernels import kernel
from dynaq.tables.columns import SLICE_ROWS, content_of, converted, in_parallel

SAMPLE = 200_000  # The rows that show whether a column has few distinct values or many.
MOST_DIGITS = 19  # Of a 64-bit integer.
_MINUS, _ZERO = b"-0"


def plain_integers(text: Any) -> Ints | None:
    """The column as integers, if each is written in the shortest way: 007, +7 and -0 are not."""

    def convert(dtype: type, cells: Any) -> Ints:
        numbers, done = np.empty(len(cells), np.int64), 0
        for chunk in filter(len, cells.chunks):
            offsets = frozen(np.frombuffer(chunk.buffers()[1], np.int32)[chunk.offset :])
            content = content_of(chunk)
            if not _parse(offsets, content, np.iinfo(dtype).max, numbers[done : done + len(chunk)]):
                raise ValueError("Some cell is not a plain integer of this size.")
            done += len(chunk)
        return numbers

    for dtype in (np.int32, np.int64):
        with suppress(ValueError):
            return converted(text, partial(convert, dtype), dtype)
    return None


@kernel
def _parse(offsets: Ints, content: NDArray[np.uint8], largest: int, numbers: Ints) -> bool:
    for row in range(len(numbers)):
        first, end = np.uint64(offsets[row]), np.uint64(offsets[row + 1])
        negative = first < end and content[first] == _MINUS
        first += np.uint64(negative)
        digits = end - first
        if not 0 < digits <= MOST_DIGITS or (content[first] == _ZERO and (negative or digits > 1)):
            return False
        number, highest = np.uint64(0), np.uint64(0)
        for position in range(first, end):
            digit = np.uint64(content[position]) - np.uint64(_ZERO)
            number, highest = number * np.uint64(10) + digit, max(highest, digit)
        if highest > 9 or number > np.uint64(largest):
            return False
        numbers[row] = -np.int64(number) if negative else np.int64(number)
    return True


def ranked(*columns: NDArray[Any]) -> tuple[NDArray[Any], list[Ints]]:
    """The distinct numbers in ascending order, and each column as positions among them."""
    if columns[0].dtype.kind in "iu":
        ends = in_parallel(lambda each: (int(each.min()), int(each.max())), columns)
        low, high = min(low for low, _ in ends), max(high for _, high in ends)
        if high - low <= min(4 * len(columns[0]), 2**30):
            return _ranked_by_table(columns, low, high)
    values = np.concatenate(columns) if len(columns) > 1 else columns[0]
    parts = np.array_split(values, min(pa.cpu_count(), 4) if len(values) > SLICE_ROWS else 1)
    found = in_parallel(_sorted if _mostly_distinct(values) else _hashed, parts)
    merged = np.sort(np.concatenate([some for some, _ in found]), kind="stable")
    distinct = merged[np.append(True, merged[1:] != merged[:-1])]
    positions = np.empty(len(values), np.int32)

    def renumber(job: Any) -> None:
        (some, codes), out = job
        distinct.searchsorted(some).astype(np.int32).take(codes, out=out, mode="clip")

    in_parallel(renumber, list(zip(found, np.array_split(positions, len(parts)), strict=True)))
    return distinct, np.split(positions, len(columns))


def sorting_order(keys: list[NDArray[Any]]) -> Ints:
    """`np.lexsort(keys)`, which is slow, and deaf to Ctrl-C for seconds on a long log."""
    rows = order = np.arange(len(keys[0]))
    for key in keys:
        packed = np.left_shift(ranked(key)[1][0][order], 32, dtype=np.int64)
        packed |= rows
        packed.sort()
        packed &= 2**32 - 1
        order = order[packed]
    return order


def _ranked_by_table(columns: tuple[Ints, ...], low: int, high: int) -> tuple[Ints, list[Ints]]:
    present = np.zeros(high - low + 1, bool)

    def offsets(numbers: Ints) -> Ints:
        return np.subtract(numbers, low, dtype=np.int64)

    def mark(numbers: Ints) -> None:
        if len(present) > len(numbers) or not present.all():
            present[offsets(numbers)] = True

    starts = range(0, len(columns[0]), SLICE_ROWS)
    in_parallel(mark, [each[first : first + SLICE_ROWS] for each in columns for first in starts])
    distinct = np.flatnonzero(present)
    if len(distinct) == len(present):
        return distinct + low, [
            converted(each, offsets, np.int32) if low else each.astype(np.int32, copy=False)
            for each in columns
        ]
    rank = np.empty(len(present), np.int32)
    rank[distinct] = np.arange(len(distinct))
    codes = [converted(each, lambda part: rank.take(offsets(part)), np.int32) for each in columns]
    return distinct + low, codes


def _mostly_distinct(values: NDArray[Any]) -> bool:
    """Whether a hash table would outgrow the cache, and the values leave room for their rows."""
    if values.dtype.kind != "i" or len(_hashed(values[:SAMPLE])[0]) <= SAMPLE // 2:
        return False
    return max(int(values.max()), -int(values.min())) << len(values).bit_length() < 2**63


def _hashed(values: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    column = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
    encoded = column.dictionary_encode()
    distinct: Any = np.from_dlpack(encoded.dictionary)
    found: Any = np.from_dlpack(encoded.indices)
    order, rank = distinct.argsort(), np.empty(len(distinct), np.int32)
    rank[order] = np.arange(len(order))
    return distinct[order], rank.take(found)


def _sorted(values: Ints) -> tuple[Ints, Ints]:
    """Each value carries its row in its low bits, which spares a slow indirect sort."""
    bits = len(values).bit_length()
    packed = np.left_shift(values, bits, dtype=np.int64)
    packed |= np.arange(len(values))
    packed.sort()
    rows, positions = packed & (2**bits - 1), np.empty(len(values), np.int32)
    packed >>= bits
    new = np.append(True, packed[1:] != packed[:-1])
    positions[rows] = new.cumsum(dtype=np.int32) - 1
    return packed[new], positions
