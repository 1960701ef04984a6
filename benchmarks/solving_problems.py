"""Seeded MDPs for timing solvers. A generator returns P, a CSR matrix (S*A, S), and R, (S, A)."""

from functools import partial

import numpy as np
from scipy import sparse


def _csr(successors, chances):
    """P from (S, A, K) successors and their chances, with repeats merged."""
    S, A, K = successors.shape
    data = np.array(np.broadcast_to(chances, successors.shape), dtype=float).ravel()
    first = np.arange(0, S * A * K + 1, K, dtype=np.int32)
    P = sparse.csr_matrix((data, successors.astype(np.int32).ravel(), first), shape=(S * A, S))
    P.sum_duplicates()
    P.eliminate_zeros()
    return P


def garnet(S=100_000, A=10, K=10, ending=0.0):
    """K random successors and uniform rewards. With `ending`, the last state absorbs."""
    rng = np.random.default_rng(0)
    successors = np.sort(rng.integers(0, S - K + 1, (S, A, K)), axis=2) + np.arange(K)
    chances = rng.exponential(size=(S, A, K))
    R = rng.random((S, A))
    if ending:
        chances[..., -1] *= ending * K
        successors[..., -1] = successors[-1] = S - 1
        R[-1] = 0
    return _csr(successors, chances / chances.sum(2, keepdims=True)), R


def _moves(side):
    """(S, 4, 3) successors on a square grid: one veer, the intended move, the other veer."""
    row, column = np.divmod(np.arange(side * side), side)
    rows = np.clip(row[:, None] + [0, 1, 0, -1], 0, side - 1)
    columns = np.clip(column[:, None] + [-1, 0, 1, 0], 0, side - 1)
    return (rows * side + columns)[:, (np.arange(4)[:, None] + [-1, 0, 1]) % 4]


def grid(side=300, slip=0.2, walls=0.0):
    """Each step costs 1 until the last cell. A share of the cells, `walls`, cannot be entered."""
    successors, here = _moves(side), np.arange(side * side)
    blocked = np.random.default_rng(1).random(side * side) < walls
    blocked[[-1, -2, -1 - side]] = False
    successors = np.where(blocked[successors], here[:, None, None], successors)
    successors[-1] = here[-1]
    R = np.full((side * side, 4), -1.0)
    R[-1] = 0
    return _csr(successors, np.array([slip / 2, 1 - slip, slip / 2])), R


def inventory(S=2000, A=50, K=40):
    """Stock s, an order of a, and a bell-shaped demand below K. Unmet demand is lost."""
    demand, order = np.arange(K), np.arange(A)
    chances = np.exp(-0.5 * ((demand - K / 2) / (K / 5)) ** 2)
    chances *= np.random.default_rng(0).uniform(0.8, 1.2, K)
    chances /= chances.sum()
    stock = np.minimum(np.arange(S)[:, None] + order, S - 1)
    successors = np.maximum(stock[..., None] - demand, 0)
    left = successors @ chances
    return _csr(successors, chances), 2 * (stock - left) - order - 5.0 * (order > 0) - 0.01 * left


def forest(S=100_000, fire=0.1):
    """Wait for the forest to age, at the risk of fire, or cut it."""
    successors = np.zeros((S, 2, 2), int)
    successors[:, 0, 1] = np.minimum(np.arange(S) + 1, S - 1)
    R = np.zeros((S, 2))
    R[1:, 1], R[-1] = 1, (4, 2)
    return _csr(successors, np.array([[fire, 1 - fire], [1, 0]])), R


def lake(side=8):
    """Slippery FrozenLake: the standard 8 x 8 holes, or one cell in twenty at random."""
    done = [19, 29, 35, 41, 42, 46, 49, 52, 54, 59]
    if side != 8:
        done = np.flatnonzero(np.random.default_rng(0).random(side * side - side - 1) < 0.05)
    done = np.append(done, side * side - 1)
    successors = _moves(side)
    R = np.ascontiguousarray((successors == done[-1]).mean(2))
    successors[done], R[done] = done[:, None, None], 0
    return _csr(successors, 1 / 3), R


def queue(S=20_000, A=5):
    """One queue with a holding cost, served at one of A speeds that cost their square."""
    length, speed = np.arange(S), np.linspace(0.2, 0.6, A)
    successors = np.clip(length[:, None, None] + np.tile([-1, 0, 1], (A, 1)), 0, S - 1)
    chances = np.c_[speed, 0.65 - speed, np.full(A, 0.35)]
    return _csr(successors, chances), -0.01 * length[:, None] - 5 * speed**2


def tandem(size=150):
    """Two queues in a row, each served slowly or, at a price, quickly."""
    first, second = np.divmod(np.arange(size * size), size)
    here = first * size + second
    arrive = np.where(first < size - 1, here + size, here)
    move = np.where((first > 0) & (second < size - 1), here - size + 1, here)
    leave = np.where(second > 0, here - 1, here)
    successors = np.stack([arrive, move, leave, here], axis=1)[:, None].repeat(4, axis=1)
    speeds = np.array([[0.2, 0.2], [0.2, 0.35], [0.35, 0.2], [0.35, 0.35]])
    chances = np.c_[np.full(4, 0.25), speeds, 0.75 - speeds.sum(axis=1)]
    return _csr(successors, chances), -0.02 * (first + 2 * second)[:, None] - 4 * speeds.sum(axis=1)


def shuffled(make):
    P, R = make()
    S, A = R.shape
    order = np.random.default_rng(0).permutation(S)
    P = P[(order[:, None] * A + np.arange(A)).ravel()][:, order]
    P.sort_indices()
    return P, R[order]


#: name: (generator, gamma)
MAIN = {
    "garnet": (garnet, 0.99),
    "grid": (grid, 0.999),
    "inventory": (inventory, 0.995),
    "forest": (forest, 0.99),
    "lake": (lake, 0.99),
}
SIZES = {
    "garnet": (10_000, 1_000_000),
    "grid": (95, 950),
    "inventory": (200, 20_000),
    "forest": (10_000, 1_000_000),
}
PROBLEMS = dict(MAIN)
for name, (tenth, tenfold) in SIZES.items():
    make, gamma = MAIN[name]
    PROBLEMS |= {
        f"{name}-shuffled": (partial(shuffled, make), gamma),
        f"{name}-tenth": (partial(make, tenth), gamma),
        f"{name}-tenfold": (partial(make, tenfold), gamma),
        f"{name}-0.9": (make, 0.9),
        f"{name}-0.9999": (make, 0.9999),
    }
PROBLEMS |= {
    "lake-tenfold": (partial(lake, 25), 0.99),
    "lake-0.9": (lake, 0.9),
    "lake-0.9999": (lake, 0.9999),
    "lake-1": (lake, 1),
    "large-lake-1": (partial(lake, 50), 1),
    "grid-1": (grid, 1),
    "garnet-1": (partial(garnet, 20_000, ending=0.02), 1),
    "walls": (partial(grid, walls=0.25), 0.999),
    "queue": (queue, 0.999),
    "tandem": (tandem, 0.999),
    "many-actions": (partial(garnet, 2000, 500, 5), 0.99),
}
