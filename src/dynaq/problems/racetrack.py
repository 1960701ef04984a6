"""The racetrack of Exercise 5.12 and Example 8.6."""

from itertools import product
from math import isqrt

import numpy as np

from dynaq.core.arrays import Ints
from dynaq.core.errors import InputError, number, unknown, whole
from dynaq.mdp.labels import Labels
from dynaq.mdp.mdp import MDP
from dynaq.problems.maze import Grid, read_grid
from dynaq.problems.tabulate import require_room, tabulate
from dynaq.problems.tracks import TRACKS

PUSHES = list(product((-1, 0, 1), repeat=2))  # Changes of speed (up, right).
COAST = PUSHES.index((0, 0))
FINISHED, CRASHED, ILLEGAL = -1, -2, -3


def racetrack(track: str = "A", max_speed: int | None = 4, noise: float = 0.1) -> MDP:
    """Each step costs 1 until the car crosses G. Leaving the track returns it to an S, at rest.

    States are (row, column, speed up, speed right), breadth first from the start line. An action
    is a change of the two speeds, and the car then moves.

    Parameters
    ----------
    track
        "A", "B", "C", or a drawing such as `maze` takes.
    max_speed
        Speeds stay from 0 to this, and are both 0 only on the start line. With None they are free,
        and may be negative.
    noise
        The chance that an action changes nothing.
    """
    if isinstance(track, str) and track.isalnum() and track.upper() not in TRACKS:
        raise unknown("track", track, TRACKS)
    grid = read_grid(TRACKS.get(str(track).upper(), track), "The track")
    limit = None if max_speed is None else whole("max_speed", max_speed, 1)
    noise = number("noise", noise, 0, 1)
    cars, reached = _explore(grid, limit)
    if not (reached == FINISHED).any():
        raise InputError("No car can reach the finish of this track. Try max_speed=None.")

    # A pair's outcomes are (pushed, coasted) x (start cell). Only a crash uses more than the first.
    starts = np.count_nonzero(grid == "S")
    require_room(reached.size * starts / 2)
    ends = np.stack(np.broadcast_arrays(reached, reached[:, [COAST]]), axis=2)[..., None]
    slot, here = np.arange(starts, dtype=np.int32), np.arange(len(cars))[:, None, None, None]
    share = np.where(ends == CRASHED, 1 / starts, slot == 0) * [[1 - noise], [noise]]
    next_state = np.where(ends == CRASHED, slot, np.where(ends < 0, here, ends).astype(np.int32))
    shape = *reached.shape, -1
    states = list(map(tuple, cars.tolist()))
    return tabulate(
        Labels(states),  # Known to be distinct, which spares a slow check.
        PUSHES,
        next_state=next_state.reshape(shape),
        probability=share.reshape(shape),
        reward=-1,
        terminated=np.broadcast_to(ends == FINISHED, share.shape).reshape(shape),
        legal=(reached != ILLEGAL)[..., None],
        start=states[:starts],
        gamma=1,
    )


def _explore(grid: Grid, limit: int | None) -> tuple[Ints, Ints]:
    """Every car that can be reached, and the position of the one that each push leads to."""
    fastest = isqrt(2 * max(grid.shape)) + 2  # Gaining speed v takes v(v + 1) / 2 cells.
    low, high = (-fastest, fastest) if limit is None else (0, min(limit, fastest))
    shape, offset = (*grid.shape, high - low + 1, high - low + 1), np.array([0, 0, low, low])
    require_room(np.prod(shape, dtype=float) / 25)
    positions = np.full(shape, -1, np.int32).ravel()

    def keys(cars: Ints) -> Ints:
        return np.ravel_multi_index(tuple((cars - offset).T), shape)

    frontier = np.pad(np.argwhere(grid == "S"), [(0, 0), (0, 2)])
    positions[keys(frontier)] = np.arange(count := len(frontier))
    found, reached = [], []
    while len(frontier):
        cars, fate = _drive(grid, frontier, limit)
        driving = cars[fate == 0]
        key = keys(driving)
        first = np.sort(np.unique(key, return_index=True)[1])
        new = first[positions[key[first]] < 0]
        positions[key[new]] = count + np.arange(len(new))
        fate[fate == 0] = positions[key]
        found.append(frontier)
        reached.append(fate)
        frontier, count = driving[new], count + len(new)
    return np.concatenate(found), np.concatenate(reached)


def _drive(grid: Grid, cars: Ints, limit: int | None) -> tuple[Ints, Ints]:
    """Each car after each push, and its fate, which is 0 if it is still on the track."""
    cell, speed = cars[:, None, :2], cars[:, None, 2:] + PUSHES
    fate = np.zeros(speed.shape[:2], int)
    if limit is not None:
        stalls = ~speed.any(axis=2) & (grid[cell[..., 0], cell[..., 1]] != "S")
        fate[((speed < 0) | (speed > limit)).any(axis=2) | stalls] = ILLEGAL
    fates = np.select([grid == "G", grid == "#"], [FINISHED, CRASHED])
    fates = np.pad(fates, 1, constant_values=CRASHED)
    length = np.maximum(abs(speed).max(axis=2, keepdims=True), 1)
    for step in range(1, length.max() + 1):
        rounded = (2 * speed * np.minimum(step, length) + length) // (2 * length)
        passed = cell + rounded * [-1, 1]
        row, column = np.moveaxis(np.clip(passed, -1, grid.shape) + 1, 2, 0)
        fate = np.where(fate == 0, fates[row, column], fate)
    return np.concatenate([passed, speed], axis=2), fate
