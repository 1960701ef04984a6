"""What `dq.plan` returns."""

from functools import cached_property
from typing import Any

import numpy as np

from dynaq.core.arrays import Floats, Ints, require_memory
from dynaq.core.errors import InputError
from dynaq.core.kernels import kernel
from dynaq.mdp.labels import Label
from dynaq.mdp.policy import NO_ACTION, Policy, greedy_policy, reported_values
from dynaq.mdp.problem import Problem
from dynaq.planning.backups import Lookahead
from dynaq.planning.plan_settings import PlanSettings
from dynaq.planning.sweeps import SWEEPS, Cycle
from dynaq.planning.trajectories import EPISODES, Walk
from dynaq.schedules import Constant
from dynaq.solvers import evaluate, solve
from dynaq.values import Context, action_values


@kernel
def _look_everywhere(rule: Lookahead, model: Any, values: Floats) -> None:
    for state in range(len(values)):
        values[state] = rule.v.value(state, 0)
        rule.look(model, state)


def look_ahead(planner: Any, context: Context, chances: Floats | None) -> tuple[Floats, Floats]:
    """State and action values as users see them, whichever of the two the planner keeps."""
    problem, update = context.problem, planner.update
    if hasattr(update, "v"):
        rule = Lookahead(update.v, action_values(context), Constant(1.0), problem.gamma)
        values, table = np.zeros(len(problem.states)), rule.q.table
        _look_everywhere(rule, planner.model, values)
    else:
        values, table = None, update.q.table
    if not np.isfinite(table).all():
        raise InputError("The values have grown without bound. Try a smaller alpha or gamma.")
    q = reported_values(table, problem.legal, problem.terminal)
    if values is None:
        values = q.max(axis=1) if chances is None else (chances * table).sum(axis=1)
    return np.where(problem.terminal, 0.0, values), q


class PlanCheckpoints:
    """How planning stood along the way.

    Attributes
    ----------
    at, updates
        The checkpoints, and the updates made by then, which are fewer once planning has settled.
    values
        The state values, as (checkpoints, states).
    """

    def __init__(self, problem: Problem, at: Ints, chances: Floats | None) -> None:
        shape = len(at), len(problem.states)
        require_memory(12 * shape[0] * shape[1], f"{len(at):,} checkpoints", "Use fewer.")
        self._problem, self._chances = problem, chances
        self.at, self.updates = at, np.zeros(len(at), np.int64)
        self.values, self._choices = np.zeros(shape), np.zeros(shape, np.int32)

    def record(self, point: int, updates: int, values: Floats, q: Floats) -> None:
        self.updates[point], self.values[point] = updates, values
        self._choices[point] = np.where(self._problem.terminal, NO_ACTION, q.argmax(axis=1))

    def policy(self, point: int) -> Policy:
        """The greedy policy at one checkpoint. A tie goes to the first action."""
        return Policy(self._problem, self._choices[point])

    @cached_property
    def greedy_values(self) -> Floats:
        """The exact value, from the start, of each greedy policy on the MDP planned on."""
        worth = np.zeros(len(self.at))
        for point, choices in enumerate(self._choices):
            if point and np.array_equal(choices, self._choices[point - 1]):
                worth[point] = worth[point - 1]
            else:
                worth[point] = evaluate(self._problem, self.policy(point)).start_value
        return worth

    @cached_property
    def value_error(self) -> Floats:
        """The root mean square error of `values` over the non-terminal states."""
        problem, chances = self._problem, self._chances
        truth = (solve(problem) if chances is None else evaluate(problem, chances)).values
        return np.sqrt(np.mean((self.values - truth)[:, ~problem.terminal] ** 2, axis=1))


class Plan:
    """The values that planning reached. They are estimates: `dq.solve` gives exact ones.

    Attributes
    ----------
    values, q
        Where only state values were kept, `q` looks one step ahead of them.
    updates, update_counts
        The number of updates, in all and for each state.
    converged
        Whether the search control stopped since it found no error above its theta.
    sweeps
        The whole uniform sweeps made, or None.
    episodes, episode_steps
        The simulated episodes that ended, or None; their lengths, given a budget in episodes.
    weights
        Those of an expectation model's features, or None.
    """

    def __init__(
        self,
        settings: PlanSettings,
        planner: Any,
        context: Context,
        chances: Floats | None,
        updates: int,
        checkpoints: PlanCheckpoints,
    ) -> None:
        control, self.problem = planner.control, context.problem
        self.settings, self.updates, self.checkpoints = settings, updates, checkpoints
        self.values, self.q = look_ahead(planner, context, chances)
        self.update_counts: Ints = planner.backup.counts
        self.converged = hasattr(control, "settled") and bool(control.settled())
        self.sweeps = int(control.place[SWEEPS]) if isinstance(control, Cycle) else None
        self.episodes = int(control.place[EPISODES]) if isinstance(control, Walk) else None
        self.episode_steps = getattr(control, "episode_steps", np.zeros(0, int))[: self.episodes]
        self.weights = getattr(getattr(planner.update, "v", None), "weights", None)

    @cached_property
    def policy(self) -> Policy:
        """The greedy policy. A tie goes to the first action."""
        return greedy_policy(self.problem, self.q)

    @property
    def start_value(self) -> float:
        return float(self.problem.start @ self.values)  # type: ignore[attr-defined]

    def value(self, state: Label) -> float:
        return float(self.values[self.problem.states.position(state, "state")])

    def q_value(self, state: Label, action: Label) -> float:
        problem = self.problem
        pair = problem.states.position(state, "state"), problem.actions.position(action, "action")
        return float(self.q[pair])

    def action(self, state: Label) -> Label:
        """The greedy action, or None in a terminal state."""
        self.problem.states.position(state, "state")
        return self.policy.get(state)

    def __repr__(self) -> str:
        name, gamma = self.problem.name, self.problem.gamma
        return f"<Plan of {name}, gamma {gamma:g}, after {self.updates:,} updates: {self.settings}>"
