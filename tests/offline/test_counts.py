import numpy as np
import pytest

from dynaq.offline.counts import numbered


@pytest.mark.parametrize("highest", [10, 10**6, 2**62], ids=["hashed", "sorted", "too wide"])
def test_numbering_agrees_with_numpy(highest):
    values = np.random.default_rng(0).integers(highest, size=300_000)
    for ours, theirs in zip(numbered(values), np.unique(values, return_inverse=True), strict=True):
        np.testing.assert_array_equal(ours, theirs)
