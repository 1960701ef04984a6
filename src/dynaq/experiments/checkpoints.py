"""How good an agent's values and policy are, at points along each run."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dynaq.agents.settings import Learner
from dynaq.core.arrays import Floats, Ints, require_memory
from dynaq.core.errors import InputError
from dynaq.core.times import checkpoint_times
from dynaq.experiments.budget import Budget
from dynaq.experiments.cell import Cell
from dynaq.mdp.greedy import greedy_choices
from dynaq.mdp.policy import reported_values

#: Copies of small tables are scored together, since NumPy's cost there is per call.
BATCH_CELLS = 2**17


def run_checkpoints(checkpoints: Any, budget: Budget) -> Ints | None:
    """The times to score a run at, or None if it is not scored."""
    if checkpoints is None:
        return None
    times = checkpoint_times(checkpoints, budget.size, f"A checkpoint, in {budget.unit},")
    if not len(times):
        raise InputError("checkpoints is an empty list. Give a count, or the times to score at.")
    return times


class Checkpoints:
    """A result's scores along the way. All but `at` are (runs, checkpoints).

    Attributes
    ----------
    at
        The checkpoints, in the budget's unit.
    steps, episodes, updates
        How many there had been.
    value_error
        The root mean square error of the state values, over non-terminal states. The truth is the
        optimal values or, for an agent that predicts a policy, that policy's.
    """

    def __init__(self, cell: Cell, at: Ints, runs: int) -> None:
        problem, settings, scorer = cell.problem, cell.settings, cell.scorer
        self.at, self._problem, self._settings, self._scorer = at, problem, settings, scorer
        self._until_value = cell.until_value
        if cell.until_value is not None:
            self._require_q()
        try:
            self._truths = scorer.truths(settings.predicted_policy(problem))
        except InputError as reason:
            raise InputError(f"Checkpoints need exact values to score against. {reason}") from None
        states, actions = problem.shape if settings.has_q else (0, 1)
        choice_type = np.min_scalar_type(-actions)
        require_memory(
            runs * len(at) * (40 + states * choice_type.itemsize),
            f"{len(at):,} checkpoints in each of {runs:,} runs",
            "Use fewer checkpoints or runs.",
        )
        self._clocks = np.zeros((runs, len(at), 3), np.int64)
        self.steps, self.episodes, self.updates = np.moveaxis(self._clocks, 2, 0)
        self.value_error = np.zeros((runs, len(at)))
        self._choices = np.zeros((runs, len(at), states), choice_type)

    @cached_property
    def greedy_values(self) -> Floats:
        """The exact value, from the start, of the greedy policy. Computed when first read."""
        return self.greedy_values_of(len(self.steps))

    def greedy_values_of(self, runs: int) -> Floats:
        """`greedy_values` for the first `runs` alone."""
        self._require_q()
        return self._scorer.policy_values(self._choices[:runs], self.steps[:runs])

    @cached_property
    def optimal_values(self) -> Floats:
        """The most that any policy is worth there, which varies only in a changing world."""
        return self._scorer.optimal_values(self.steps)

    def arrays(self) -> dict[str, NDArray[Any]]:
        """All that runs write."""
        return {"clocks": self._clocks, "errors": self.value_error, "choices": self._choices}

    def _require_q(self) -> None:
        if not self._settings.has_q:
            raise InputError(f"{self._settings.name} keeps no action values to be greedy in.")

    def _score(self, run: int, span: slice, tables: Floats, values: Floats | None) -> None:
        problem = self._problem
        if self._settings.has_q:
            q = reported_values(tables, problem.legal, problem.terminal)
            self._choices[run, span] = greedy_choices(problem, q, self.steps[run, span])
            values = q.max(axis=2) if values is None else values
        if values is None:
            raise InputError(f"{self._settings.name} keeps no values for checkpoints to score.")
        steps = self.steps[run, span]
        self.value_error[run, span] = self._scorer.value_errors(values, steps, self._truths)


class Recorder:
    """One worker's copies of a learner's tables, which it hands over for scoring in batches."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints, self._settings = checkpoints, checkpoints._settings
        states, actions = checkpoints._problem.shape
        self._size = min(len(checkpoints.at), max(1, BATCH_CELLS // (states * actions)))
        if checkpoints._until_value is not None:
            self._size = 1
        self._judged: tuple[object, bool] = None, False
        self._tables = np.zeros((self._size, states, actions if self._settings.has_q else 0))
        self._values = np.zeros((self._size, states))

    def record(self, run: int, point: int, learner: Learner, clock: Ints) -> bool:
        """Returns whether the run has reached its `until_value`, and should end."""
        checkpoints, slot = self._checkpoints, point % self._size
        checkpoints._clocks[run, point] = clock
        if self._settings.has_q:
            self._tables[slot] = self._settings.bonus_free_q(learner)
        values = self._settings.estimates(learner).get("values")
        if values is not None:
            self._values[slot] = values
        if slot == self._size - 1 or point == len(checkpoints.at) - 1:
            copies = None if values is None else self._values[: slot + 1]
            checkpoints._score(
                run, slice(point - slot, point + 1), self._tables[: slot + 1], copies
            )
        if checkpoints._until_value is None or not self._reaches(
            checkpoints._until_value, run, point
        ):
            return False
        for array in checkpoints.arrays().values():
            array[run, point + 1 :] = array[run, point]
        return True

    def _reaches(self, value: float, run: int, point: int) -> bool:
        checkpoints, scorer = self._checkpoints, self._checkpoints._scorer
        choices, steps = checkpoints._choices[run, point], checkpoints.steps[run, point : point + 1]
        if (policy := (scorer.phase(steps[0]), choices.tobytes())) != self._judged[0]:
            self._judged = policy, scorer.policy_values(choices, steps)[0] >= value
        return self._judged[1]
