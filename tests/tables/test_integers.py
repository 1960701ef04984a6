import numpy as np
import pyarrow as pa
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from dynaq.tables.integers import plain_integers, ranked, sorting_order


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(
    ("low", "high"),
    [(0, 10), (-3, 10), (5, 500_000), (-(10**9), 10**9), (0, 2**62), (-(2**62), 0)],
    ids=["every one", "shifted", "with gaps", "sorted", "too wide to sort", "too negative"],
)
def test_ranking_agrees_with_numpy(low, high, columns):
    values = np.random.default_rng(0).integers(low, high, size=(columns, 300_001))
    values[-1, -1] = high  # It is met last, when all the others may have been.
    distinct, positions = ranked(*values)
    np.testing.assert_array_equal(distinct, np.unique(values))
    np.testing.assert_array_equal(distinct[np.array(positions)], values)


def test_sorting_agrees_with_numpy_on_ties():
    rng = np.random.default_rng(0)
    keys = [rng.normal(size=300_000).round(1), rng.integers(1000, size=300_000)]
    np.testing.assert_array_equal(sorting_order(keys), np.lexsort(keys))


def is_plain(text):
    return text.removeprefix("-").isdecimal() and str(int(text)) == text and abs(int(text)) < 2**63


@given(st.lists(st.integers(-(2**65), 2**65).map(str) | st.text("-+0179 x/:.٣", max_size=4)))
@example(["-0"])
@example(["-", "1"])
@example([str(2**31), str(2**63 - 1), str(1 - 2**63)])
@example([str(2**63)])
@example([str(2**64 + 7)])
def test_only_integers_written_in_the_shortest_way_are_read_as_such(cells):
    cells = ["0", *cells]
    column = pa.chunked_array([["cut off", *cells[:2]], [], cells[2:]], pa.string())[1:]
    numbers = plain_integers(column)
    if all(map(is_plain, cells)):
        assert numbers.tolist() == list(map(int, cells))
    else:
        assert numbers is None
