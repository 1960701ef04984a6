"""Tic-tac-toe. Cells are numbered 0 to 8 by rows, and a set of cells is a mask of 9 bits."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dynaq.core.arrays import frozen
from dynaq.core.errors import InputError, flag, unknown
from dynaq.core.parts import part
from dynaq.mdp.labels import Labels
from dynaq.mdp.mdp import MDP
from dynaq.mdp.problem import Problem
from dynaq.problems.game import MARKS, Game, Notation, count_bits, nth_bit, read_grid
from dynaq.problems.sampled import chances_of

FULL = 0o777
_LINES = 0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124
_HAS_LINE = frozen(np.array([any(m & line == line for line in _LINES) for m in range(FULL + 1)]))

#: The cells of the player to move, those of the other, the legal moves, and whose turn it is.
Board = tuple[int, int, int, int]


@part
class Rules(NamedTuple):
    win: float = 1.0

    def start(self, random: Any) -> Board:
        return 0, 0, FULL, 0

    def n_actions(self, state: Board) -> int:
        return count_bits(state[2])

    def action(self, state: Board, position: int) -> int:
        return nth_bit(state[2], position)

    def step(self, state: Board, cell: int, random: Any) -> tuple[Board, float, bool]:
        mine, theirs, free, turn = state
        mine, free = mine | 1 << cell, free ^ 1 << cell
        if _HAS_LINE[mine & FULL]:
            return (theirs, mine, 0, 1 - turn), self.win, True
        return (theirs, mine, free, 1 - turn), 0.0, free == 0

    def turn(self, state: Board) -> int:
        return state[3]


class Grid(Notation):
    def read(self, text: str) -> Board:
        cells = "".join(read_grid(text, 3, 3))
        masks = [sum(1 << i for i, cell in enumerate(cells) if cell == mark) for mark in MARKS]
        turn = cells.count("X") - cells.count("O")
        mine, theirs = masks[turn], masks[1 - turn]
        if _HAS_LINE[mine]:
            raise InputError(f"No game reaches {text!r}: play went on after {MARKS[turn]} had won.")
        return mine, theirs, 0 if _HAS_LINE[theirs] else FULL ^ mine ^ theirs, turn

    def write(self, state: Board) -> str:
        mine, theirs, _, turn = state
        marks = "." + MARKS[turn] + MARKS[1 - turn]
        cells = "".join(marks[(mine >> i & 1) + 2 * (theirs >> i & 1)] for i in range(9))
        return f"{cells[:3]}/{cells[3:6]}/{cells[6:]}"


RULES, GRID = Rules(), Grid()


@cache
def _moves(board: Board) -> list[int]:
    return [int(RULES.action(board, position)) for position in range(RULES.n_actions(board))]


@cache
def _worth(board: Board, move: int) -> float:
    after, reward, over = RULES.step(board, move, None)
    return reward if over else -max(_worth(after, reply) for reply in _moves(after))


def perfect_player(state: str) -> dict[int, float]:
    """An even chance of each move that is best by minimax."""
    board = GRID.read(state)
    worth = {move: _worth(board, move) for move in _moves(board)}
    best = [move for move in worth if worth[move] == max(worth.values())]
    return dict.fromkeys(best, 1 / len(best))


def random_player(state: str) -> dict[int, float]:
    moves = _moves(GRID.read(state))
    return dict.fromkeys(moves, 1 / len(moves))


class TicTacToe(Game):
    """Small enough that against an opponent it is an MDP, which can be solved exactly."""

    opponents = ("random", "perfect")

    def against(
        self, opponent: Any = "random", *, second: bool = False, max_states: int | None = None
    ) -> MDP:
        if not (is_users := isinstance(opponent, Mapping) or callable(opponent)):
            if opponent not in self.opponents:
                raise unknown("opponent", opponent, self.opponents)
            opponent = random_player if opponent == "random" else perfect_player
        read, write = cache(GRID.read), cache(GRID.write)

        def chances_in(board: Board) -> dict[int, float]:
            return chances_of(opponent, write(board), _moves(board), "The opponent")

        @cache
        def replies(board: Board) -> list[tuple[float, str, float, bool]]:
            chances = chances_in(board)
            if is_users and chances != chances_in(board):
                raise InputError(
                    f"The opponent gave two answers for {write(board)!r}. If it moves at random, "
                    "let it return {move: probability}."
                )
            steps = [
                (chance, *RULES.step(board, int(move), None)) for move, chance in chances.items()
            ]
            return [
                (chance, write(after), 0.0 - reward, over) for chance, after, reward, over in steps
            ]

        def outcomes(state: str, move: int) -> list[tuple[float, str, float, bool]]:
            after, reward, over = RULES.step(read(state), move, None)
            return [(1.0, write(after), reward, True)] if over else replies(after)

        empty = RULES.start(None)
        start = {GRID.write(empty): 1.0}
        if flag("second", second):
            start = {state: chance for chance, state, _, _ in replies(empty)}
        return MDP.from_function(
            outcomes,
            lambda state: _moves(read(state)),
            start,
            self.gamma,
            terminal=lambda state: not read(state)[2],
            name=self.name,
        )


def tic_tac_toe(opponent: Any = None, second: bool = False) -> Problem:
    return TicTacToe(RULES, GRID, Labels(range(9)), "tic-tac-toe").facing(opponent, second)
