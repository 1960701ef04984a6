"""What given changes gain over the logged behaviour, judged on rows that did not choose them.

The held-out rows make two Markov chains. That of the logged behaviour uses all the rows of each
state; that of the advice uses, where it changes something, only the rows that took its action. The
gain is the difference of their values.

Few rows may have taken an advised action, so each is given half a row more. In the cautious chain
that half behaves as the log does, which earns nothing; in the hopeful chain it behaves as the rows
that chose the action did, which earns too much. The estimate and the lower end come from the first,
and the upper end from the second.

The variance is the delta method's. A row moves a chain's value by its TD error times the chain's
occupancy of its state, over the number of rows like it. A few held-out rows usually understate
their own variance, so the TD errors are taken from the whole log, and a pair that the whole log
has seldom tried borrows the variance of the others. How seldom depends on the kurtosis: where the
variance comes from rare events, hundreds of tries may miss them, and the pairs that did miss a loss
are the very ones that get advised.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from dynaq.core.arrays import Bools, Floats, Ints
from dynaq.offline.chains import Chain, Futures
from dynaq.offline.counts import Counts, share, sums
from dynaq.offline.improvement import advantages

CONFIDENCE = 0.95
EXTRA_ROWS = 0.5
WIDENING = 1.1  # For the skew that the delta method leaves out.
BORROWED = 2  # The tries that the variance of other pairs weighs as, if the noise is normal.


class Gain(NamedTuple):
    estimate: float
    low: float
    high: float
    logged_value: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    @property
    def verdict(self) -> str:
        return "better" if self.low > 0 else "worse" if self.high < 0 else "cannot tell"


class Evidence(NamedTuple):
    """A log as its gain is judged. In a deterministic world, all three counts are the same."""

    whole: Counts
    training: Counts
    held_out: Counts
    start: Floats  # The chance of starting in each state,
    starts: float  # and the number of starts that it was counted from.
    row_outcome: Ints  # For each held-out row, its outcome,
    row_reward: Floats
    row_piece: Ints  # and which episode, or piece of a long one, it is in.
    surprise: float = 0.0  # The chance that a step thought to be deterministic is not.


class _Walk(NamedTuple):
    values: Floats
    occupancy: Floats
    leverage: Floats  # (pairs,): how far one held-out row's target moves the start value.
    dead_ends: float  # The discounted chance of meeting one.


def estimate_gain(futures: Futures, evidence: Evidence, chosen: Bools) -> Gain:
    whole, training, held_out = evidence[:3]
    layout = futures.layout
    pair, state = layout.outcome_pair, layout.outcome_state
    changed = layout.by_state(chosen) > 0

    def walk(used: Bools, extra: Floats, extra_paid: Floats) -> tuple[_Walk, Floats, Floats]:
        """The chain of the held-out rows of the `used` pairs, and half a row more of `extra`."""
        rows = layout.by_state(held_out.tries * used) + EXTRA_ROWS
        own = held_out.count * used[pair] / rows[state]
        weights = own + EXTRA_ROWS * extra / rows[state]
        paid = own * futures.paid(held_out) + EXTRA_ROWS * extra_paid / rows[state]
        chain = Chain(futures, weights)
        values = chain.values(layout.by_state(layout.by_pair(paid)))
        occupancy = chain.occupancy(evidence.start)
        leverage = used * (occupancy / np.maximum(rows, 1))[layout.pair_state]
        dead_ends = futures.gamma * float((occupancy[state] * weights) @ futures.dead)
        return _Walk(values, occupancy, leverage, dead_ends), weights, paid

    trained = training.behaviour[pair] * training.probability
    logged, *as_logged = walk(np.ones_like(chosen), trained, trained * futures.paid(training))
    used = chosen | ~changed[layout.pair_state]
    as_trained = np.where(changed[state], chosen[pair] * training.probability, trained)
    hopeful = cautious = walk(used, as_trained, as_trained * futures.paid(training))[0]
    if held_out is not training:
        kept = trained, trained * futures.paid(training)
        extra = (np.where(changed[state], *each) for each in zip(as_logged, kept, strict=True))
        cautious = walk(used, *extra)[0]

    pieces = np.count_nonzero(np.bincount(evidence.row_piece))
    quantile = WIDENING * stdtrit(max(pieces - 1, 1), (1 + CONFIDENCE) / 2)
    # A dead end is valued at the worst. The verdict must also stand if it is as good as any state.
    unknown = max(logged.values.max(), hopeful.values.max(), 0) - futures.dead_value
    slack = _unseen(futures, evidence, cautious, changed)
    slack += 1e-7 * abs(logged.values).max()  # Rounding is no reason for a verdict.
    borrowed = BORROWED * max(_kurtosis(evidence, futures.targets(whole, cautious.values)) - 2, 1)
    gains, margins = [], []
    for advised in [cautious] if hopeful is cautious else [cautious, hopeful]:
        gain = evidence.start @ (advised.values - logged.values)
        gains += [gain, gain + (advised.dead_ends - logged.dead_ends) * unknown]
        error = _standard_error(futures, evidence, changed, advised, logged, borrowed)
        margins += [slack + quantile * error]
    low, high = min(gains) - margins[0], max(gains) + max(margins)
    if np.ptp(whole.reward) == 0 and not whole.spread.any():
        if whole.reward[0] == 0 or not layout.terminated.any():
            low, high = -np.inf, np.inf  # The log does not even show how much can be at stake.
    estimate = evidence.start @ (cautious.values - logged.values) if chosen.any() else 0.0
    # No row chose the logged behaviour, so all of them may value it.
    weights = whole.behaviour[pair] * whole.probability
    paid = layout.by_state(layout.by_pair(weights * futures.paid(whole)))
    value = evidence.start @ Chain(futures, weights).values(paid, logged.values)
    return Gain(float(estimate), float(low), float(high), float(value))


def _standard_error(
    futures: Futures,
    evidence: Evidence,
    changed: Bools,
    advised: _Walk,
    logged: _Walk,
    borrowed: float,
) -> float:
    whole, held_out, layout = evidence.whole, evidence.held_out, futures.layout
    pair, state = layout.outcome_pair, layout.pair_state
    influence, pooled = np.zeros(len(pair)), 0.0
    for walk, sign in ((advised, 1), (logged, -1)):
        targets = futures.targets(whole, walk.values)
        weights = whole.tries * (walk.leverage > 0)
        centre = share(layout.by_state(weights * whole.mean(targets)), layout.by_state(weights))
        influence += sign * walk.leverage[pair] * (targets - centre[state][pair])
        pooled = max(pooled, whole.pooled_variance(targets)[0])
    leverage = advised.leverage - logged.leverage
    # The held-out rows of each pair: as many as expected, and for an advised one as many as seen.
    rows = whole.behaviour * np.maximum(held_out.visits, 1)[state]
    rows = np.where(changed[state] & (advised.leverage > 0), np.maximum(held_out.tries, 1), rows)
    of_row = whole.mean(influence**2 + leverage[pair] ** 2 * whole.spread)
    variance = rows @ (of_row + borrowed / (whole.tries + borrowed) * leverage**2 * pooled)

    # Rows of one episode may be alike in ways that the state does not show.
    outcome = evidence.row_outcome
    of_rows = influence[outcome] + leverage[pair[outcome]] * (
        evidence.row_reward - whole.reward[outcome]
    )
    of_pieces = sums(evidence.row_piece, of_rows - of_rows.sum() / max(len(outcome), 1))
    variance = max(variance, of_pieces @ of_pieces)

    # The shares of the starts, and the logged probabilities that are kept, are estimates too.
    gains = advised.values - logged.values
    variance += evidence.start @ (gains - evidence.start @ gains) ** 2 / evidence.starts
    q = whole.mean(futures.targets(whole, advised.values))
    between = layout.by_state(whole.behaviour * advantages(whole, q) ** 2)
    # Where states seldom recur, only the spread of all values shows how much an action may matter.
    overall = q.var()
    repeats = np.maximum(whole.visits - 1, 0).sum()
    typical = (whole.visits @ between + BORROWED * overall) / (repeats + BORROWED)
    between = (whole.visits * between + typical) / np.maximum(whole.visits, 1)
    variance += (advised.occupancy**2 * ~changed) @ share(between, whole.visits)
    return float(np.sqrt(variance))


def _kurtosis(evidence: Evidence, targets: Floats) -> float:
    """Of `targets` about their pairs' means. Noise that is all in 1 row of k has about k.

    The whole log's outcomes show rare next states, and single rows show rare rewards.
    """
    whole, outcome = evidence.whole, evidence.row_outcome
    residuals = targets - whole.mean(targets)[whole.layout.outcome_pair]

    def of(squares: Floats, weights: Floats | None) -> float:
        if not squares.any():
            return 0.0
        squares = squares / np.average(squares, weights=weights)
        return float(np.average(squares**2, weights=weights))

    of_rows = (residuals - whole.reward)[outcome] + evidence.row_reward
    return max(of(residuals**2 + whole.spread, whole.count), of(of_rows**2, None))


def _unseen(futures: Futures, evidence: Evidence, advised: _Walk, changed: Bools) -> float:
    """Allows for rare outcomes, in a world that has only seemed deterministic."""
    steps = float(advised.occupancy @ changed)
    return min(evidence.surprise * steps, 1) * float(advised.values[futures.layout.acts].std())
