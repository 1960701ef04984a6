"""The expectation model, and planning with it (Sutton and Barto, section 8.1).

It predicts only means. That is enough for state values that are linear in the features, since then
the value of the mean next feature vector is the mean next value.
"""

from typing import Any, NamedTuple

import numpy as np

from dynaq.core.arrays import Bools, Floats, Ints, Records
from dynaq.core.errors import InputError
from dynaq.core.parts import part
from dynaq.mdp.labels import Label
from dynaq.models.last_outcome import LastOutcome, last_outcome
from dynaq.planning.models import BATCH, STEP, LearnedModel


@part
class LinearValues(NamedTuple):
    """v = w . x, for sparse rows x of features. With one-hot rows it is a table."""

    first: Ints
    feature: Ints
    size: Floats
    weights: Floats

    def value(self, row: int, action: int) -> float:
        total = 0.0
        for i in range(self.first[row], self.first[row + 1]):
            total += self.weights[self.feature[i]] * self.size[i]
        return total

    def add(self, row: int, action: int, amount: float) -> None:
        """The least change of the weights that moves the row's value by `amount`."""
        squares = 0.0
        for i in range(self.first[row], self.first[row + 1]):
            squares += self.size[i] ** 2
        for i in range(self.first[row], self.first[row + 1]):
            self.weights[self.feature[i]] += amount * self.size[i] / squares


class ExpectationModel(LearnedModel):
    """Predicts a pair's mean reward and mean next feature vector. Termination counts as zeros.

    `features` is a (states, features) array, dense or sparse, or a function of the state. By
    default each state has a feature of its own.

    >>> features = [[1, 0], [1, 1], [1, 2]]
    >>> model = ExpectationModel(states=range(3), actions=["go"], gamma=1, features=features)
    >>> model.train([(0, "go", 1, 1), (0, "go", 2, 2)])
    >>> model.mean_reward(0, "go"), model.next_features(0, "go")
    (1.5, array([1. , 1.5]))
    """

    def __init__(self, problem: Any = None, *, features: Any = None, **labels: Any) -> None:
        from scipy import sparse

        super().__init__(problem, **labels)
        shape = self.problem.shape
        self.one_hot = features is None
        self.features = (
            sparse.eye_array(shape[0], format="csr") if self.one_hot else self._read(features)
        )
        self._counts, self._reward_sums = np.zeros(shape), np.zeros(shape)
        self._feature_sums = sparse.csr_array((self._counts.size, self.features.shape[1]))
        self._unsummed: list[Records] = []  # Adding to a sparse array costs its whole size.

    def mean_reward(self, state: Label, action: Label) -> float:
        pair = self._tried_positions(state, action)
        return float(self._reward_sums[pair] / self._counts[pair])

    def next_features(self, state: Label, action: Label) -> Floats:
        pair = self._tried_positions(state, action)
        row = np.ravel_multi_index(pair, self.problem.shape)
        return self._summed()[[row]].toarray()[0] / self._counts[pair]

    @property
    def known(self) -> Bools:
        return self._counts > 0

    def linear(self, initial: float) -> tuple[LastOutcome, LinearValues]:
        """For planning: a model in which each pair leads to a row that holds its mean features.

        The states' own rows come first. Every weight starts at `initial`.
        """
        from scipy import sparse

        known, model = self.known, last_outcome(self.problem.shape)
        counts = self._counts[known]
        means = sparse.diags_array(1 / counts) @ self._summed()[np.flatnonzero(known)]
        model.outcomes["tried"] = known
        model.outcomes["reward"][known] = self._reward_sums[known] / counts
        model.outcomes["next_state"][known] = len(known) + np.arange(len(counts))
        rows = sparse.vstack([self.features, means], format="csr")
        weights = np.full(rows.shape[1], initial)
        if self.one_hot:
            weights[~self.visited] = 0
        first, feature = rows.indptr.astype(np.uint32), rows.indices.astype(np.uint32)
        return model, LinearValues(first, feature, rows.data, weights)

    def _read(self, features: Any) -> Any:
        from scipy import sparse

        states = self.problem.states
        if callable(features):
            features = [features(state) for state in states]
        try:
            given = features if sparse.issparse(features) else np.asarray(features, float)
            table = sparse.csr_array(given, dtype=float, copy=True)
        except (TypeError, ValueError):
            table = None
        if table is None or table.ndim != 2 or table.shape[0] != len(states) or not table.shape[1]:
            raise InputError(
                f"features must give each of the {len(states):,} states a row of numbers, all of "
                "one length."
            )
        if not np.isfinite(table.data).all():
            raise InputError("features must be finite.")
        table.sum_duplicates()
        table.eliminate_zeros()
        return table

    def _is_tried(self, state: int, action: int) -> bool:
        return bool(self._counts[state, action])

    def _learn(self, steps: Records) -> None:
        pairs = steps["state"], steps["action"]
        np.add.at(self._counts, pairs, 1)
        np.add.at(self._reward_sums, pairs, steps["reward"])
        self._unsummed.append(steps[~steps["ended"]])
        if len(self._unsummed) > BATCH:
            self._summed()

    def _summed(self) -> Any:
        from scipy import sparse

        if self._unsummed:
            steps, (states, actions) = (
                np.concatenate(self._unsummed, dtype=STEP),
                self.problem.shape,
            )
            places = steps["state"].astype(int) * actions + steps["action"], steps["next_state"]
            seen = sparse.csr_array((np.ones(len(steps)), places), shape=(states * actions, states))
            self._feature_sums = self._feature_sums + seen @ self.features
            self._unsummed.clear()
        return self._feature_sums
