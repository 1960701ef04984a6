"""Sparse equations x = b + Mx of any shape, through SciPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dynaq.core.arrays import Floats, Ints
from dynaq.core.spread import interruptible

Solver = Callable[[Floats], Floats]

FEW_STATES = 500
KRYLOV_STEPS = 60
#: An LU factorisation works on dense blocks as wide as the graph, which at this width take minutes.
WIDEST_FACTORISATION = 10_000


def banded_order(matrix: Any) -> Ints:
    """An order of the states that keeps neighbours close together."""
    from scipy.sparse import csgraph

    return np.ascontiguousarray(csgraph.reverse_cuthill_mckee(matrix), np.uint32)


class Equations:
    """Solves a series of like systems, and remembers which way suits them.

    A chain that mixes quickly yields to a few Krylov steps, and would fill an LU factorisation.
    One that mixes slowly has narrow cuts, which keep the factors sparse.
    """

    def __init__(self) -> None:
        self._factorise = False

    def solver(self, matrix: Any, accuracy: float = 0.0) -> Solver:
        """The function from b to x. It may leave a share, `accuracy`, of the residual."""
        from scipy import sparse

        system = sparse.eye_array(matrix.shape[0], format="csr") - matrix
        factors: list[Solver] = []

        def solve(right: Floats) -> Floats:
            if not right.any():
                return np.zeros(len(right))
            if len(right) > FEW_STATES and not self._factorise:
                guess, solved = _krylov(system, right, accuracy, KRYLOV_STEPS)
                if not solved and _width(system) ** 2 > 25 * len(right):
                    guess, solved = _krylov(system, right, accuracy, 50 * KRYLOV_STEPS)
                if solved or _width(system) > WIDEST_FACTORISATION:
                    return guess
                self._factorise = True
            if not factors:
                factors.append(_factorised(system))
            return factors[0](right)

        return solve


def _krylov(system: Any, right: Floats, accuracy: float, steps: int) -> tuple[Floats, bool]:
    """A solution that is no worse than 0, and whether it is accurate."""
    from scipy.sparse.linalg import bicgstab

    accuracy, size = max(accuracy, 1e-12), abs(right).max()
    right = right / size
    # From 0, the method breaks down when few states pay.
    start = np.random.default_rng(0).random(len(right)) * np.linalg.norm(right) / len(right)
    with np.errstate(all="ignore"):
        guess, _ = bicgstab(system, right, start, rtol=accuracy, maxiter=steps)
        left = np.linalg.norm(right - system @ guess) / np.linalg.norm(right)
    return (guess if left < 1 else right) * size, bool(left <= max(10 * accuracy, 1e-9))


def _width(system: Any) -> float:
    """The mean distance between neighbours in a banded order."""
    rank = np.argsort(banded_order(system))
    entries = system.tocoo()
    return float(abs(rank[entries.row] - rank[entries.col]).mean())


def _factorised(system: Any) -> Solver:
    from scipy.sparse.linalg import splu

    # Minimum degree fills least, but takes quadratic time if one state neighbours very many.
    crowded = max(np.bincount(system.indices).max(), np.diff(system.indptr).max()) > FEW_STATES
    ordering = "COLAMD" if crowded else "MMD_AT_PLUS_A"
    options = {"SymmetricMode": not crowded}
    factors = interruptible(
        lambda: splu(system.tocsc(), ordering, diag_pivot_thresh=0.01, options=options)
    )
    solve: Solver = factors.solve
    return solve
