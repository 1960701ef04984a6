"""How good an agent's values and policy are, at points along each run."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from dynaq.agents.settings import AgentSettings, Learner
from dynaq.core.arrays import Floats, Ints, require_memory
from dynaq.core.errors import InputError, whole
from dynaq.experiments.budget import Budget
from dynaq.experiments.scoring import Scorer
from dynaq.mdp.policy import NO_ACTION, reported_values
from dynaq.mdp.problem import Problem

MOST_CHECKPOINTS = 1_000_000
#: Copies of small tables are scored together, since NumPy's cost there is per call.
BATCH_CELLS = 2**17


def checkpoint_times(checkpoints: Any, budget: Budget) -> Ints:
    """A list as it is, in order, and a count as even steps up to the end of the budget."""
    if isinstance(checkpoints, Iterable) and not isinstance(checkpoints, str):
        name = f"A checkpoint, in {budget.unit},"
        if times := {whole(name, time, 0, budget.size) for time in checkpoints}:
            return np.array(sorted(times))
        raise InputError("checkpoints is an empty list. Give a count, or the times to score at.")
    count = whole("checkpoints", checkpoints, 1, min(budget.size, MOST_CHECKPOINTS))
    return np.array([budget.size * each // count for each in range(1, count + 1)])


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

    def __init__(self, problem: Problem, settings: AgentSettings, at: Ints, runs: int) -> None:
        self.at, self._problem, self._settings = at, problem, settings
        try:
            self._scorer = scorer = Scorer(problem)
            policy = settings.predicted_policy(problem)
            truths = [scorer.exact_values(phase, policy) for phase in range(len(scorer.mdps))]
        except InputError as reason:
            raise InputError(f"Checkpoints need exact values to score against. {reason}") from None
        self._truths = np.array(truths)
        self._counted = ~np.array([mdp.terminal for mdp in scorer.mdps])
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
        if not self._settings.has_q:
            raise InputError(f"{self._settings.name} keeps no action values to be greedy in.")
        return self._scorer.policy_values(self._choices, self.steps)

    @cached_property
    def optimal_values(self) -> Floats:
        """The most that any policy is worth there, which varies only in a changing world."""
        return self._scorer.optimal_values(self.steps)

    def _score(self, run: int, span: slice, tables: Floats, values: Floats | None) -> None:
        problem = self._problem
        if self._settings.has_q:
            q = reported_values(tables, problem.legal, problem.terminal)
            self._choices[run, span] = np.where(problem.terminal, NO_ACTION, q.argmax(axis=2))
            values = q.max(axis=2) if values is None else values
        if values is None:
            raise InputError(f"{self._settings.name} keeps no values for checkpoints to score.")
        phases = self._scorer.phase(self.steps[run, span])
        counted = self._counted[phases]
        with np.errstate(over="ignore", invalid="ignore"):  # An agent's values may diverge.
            squares = np.where(counted, values - self._truths[phases], 0) ** 2
            self.value_error[run, span] = np.sqrt(squares.sum(axis=1) / counted.sum(axis=1))


class Recorder:
    """One worker's copies of a learner's tables, which it hands over for scoring in batches."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints, self._settings = checkpoints, checkpoints._settings
        states, actions = checkpoints._problem.shape
        self._size = min(len(checkpoints.at), max(1, BATCH_CELLS // (states * actions)))
        self._tables = np.zeros((self._size, states, actions if self._settings.has_q else 0))
        self._values = np.zeros((self._size, states))

    def record(self, run: int, point: int, learner: Learner, clock: Ints) -> None:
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
