"""`solve` and `evaluate`: checking the request, and passing it to its criterion."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from dynaq.core.arrays import Floats, Ints
from dynaq.core.errors import InputError, number, unknown, whole
from dynaq.mdp.builders import as_floats
from dynaq.mdp.dynamics import Dynamics, follow
from dynaq.mdp.mdp import MDP, ChangingMDP
from dynaq.mdp.policy import NO_ACTION, Policy, PolicyByStep, taken_pairs
from dynaq.problems.loading import load
from dynaq.solvers import methods
from dynaq.solvers.automatic import automatic
from dynaq.solvers.average import solve_average
from dynaq.solvers.certify import Answer, Task, converge
from dynaq.solvers.horizon import induct
from dynaq.solvers.results import Evaluation, Round, Solution
from dynaq.solvers.total import solve_total

METHODS: dict[str, methods.Method] = {
    "auto": automatic,
    "value-iteration": methods.value_iteration,
    "in-place": methods.in_place,
    "policy-iteration": methods.policy_iteration,
    "modified-policy-iteration": methods.modified_policy_iteration,
    "linear-program": methods.linear_program,
}
#: Each criterion, and the methods that apply to it.
CRITERIA = {
    "discounted": tuple(METHODS),
    "total": tuple(METHODS),
    "finite-horizon": ("auto", "value-iteration"),
    "average": ("auto", "value-iteration", "policy-iteration"),
}
HISTORY_BYTES = 2**27


def as_mdp(problem: Any, gamma: float | None = None) -> MDP:
    """The one table of anything that `load` takes, or the reason that it has none."""
    if isinstance(problem, MDP) and gamma is None:
        return problem
    problem = load(problem, gamma)
    if isinstance(problem, ChangingMDP):
        raise InputError(f"{problem.name} changes over time. Solve its .at(steps) or its .final.")
    if not isinstance(problem, MDP):
        raise InputError(getattr(problem, "why_stepped", f"{problem.name} has no table."))
    return problem


def solve(
    problem: Any,
    tol: float = 1e-6,
    *,
    gamma: float | None = None,
    method: str = "auto",
    horizon: int | None = None,
    criterion: str | None = None,
    initial: Any = None,
    max_iterations: int | None = None,
    progress: Callable[[float], None] | None = None,
) -> Solution:
    """The optimal values, and a policy that earns them, both to within `tol`.

    If float64 cannot reach `tol`, the answer is as near as it can be, and `error_bound` says how
    near.

    Parameters
    ----------
    problem, gamma
        An MDP, or anything that `load` makes one from, and a discount in place of its own.
    method
        "auto", or one that keeps its `history`: "value-iteration", "in-place", "policy-iteration",
        "modified-policy-iteration" or "linear-program".
    horizon
        The number of steps to plan for. The policy then depends on the step.
    criterion
        "average" for the reward per step, which ignores gamma. Otherwise it follows from gamma and
        `horizon`.
    initial
        Where to start from: an earlier result, an array of values, {state: value}, or a Policy.
    max_iterations
        The most rounds to run. There is no limit unless this is given.
    progress
        Called now and then with the share of the work that is done, from 0 to 1.

    >>> rows = [("A", "wait", "A", 1, -1), ("A", "leave", "T", 1, -5)]
    >>> solution = solve(MDP.from_outcomes(rows, gamma=1, terminal=["T"]))
    >>> solution.value("A"), solution.action("A")
    (-5.0, 'leave')
    """
    mdp = as_mdp(problem, gamma)
    request = _Request(mdp, tol, method, horizon, criterion, initial, max_iterations)
    request.task = request.task._replace(progress=progress)
    dynamics = mdp.forms.dynamics
    fields, choice = request.run(lambda step: dynamics, lambda choice: _policy(mdp, choice))
    if progress:
        progress(1.0)
    fields += (_policy(mdp, choice),)
    return Solution(*fields)


def evaluate(
    problem: Any,
    policy: Any,
    tol: float = 1e-6,
    *,
    gamma: float | None = None,
    method: str = "auto",
    horizon: int | None = None,
    criterion: str | None = None,
    initial: Any = None,
    max_iterations: int | None = None,
) -> Evaluation:
    """The values of `policy`, to within `tol`. The options are those of `solve`.

    `policy` is any result's `.policy`, {state: action}, {state: {action: probability}}, or an array
    of probabilities by state and action. One that was solved for a horizon brings that horizon.
    """
    mdp = as_mdp(problem, gamma)
    if isinstance(policy, PolicyByStep):
        horizon = whole(
            "horizon", policy.horizon if horizon is None else horizon, 1, policy.horizon
        )
    request = _Request(mdp, tol, method, horizon, criterion, initial, max_iterations)
    if isinstance(policy, PolicyByStep):
        return Evaluation(*request.run(lambda step: chain_of(mdp, policy.at(step)))[0])
    chain = chain_of(mdp, policy)
    return Evaluation(*request.run(lambda step: chain)[0])


def chain_of(mdp: MDP, policy: Any) -> Dynamics:
    """The Markov chain that `policy` makes of `mdp`."""
    return follow(mdp.forms.dynamics, *taken_pairs(mdp, policy))


def _policy(mdp: MDP, choice: Ints) -> Policy:
    actions = mdp.forms.action.take(choice, mode="clip")
    if mdp.forms.dynamics.ends:
        actions[..., mdp.terminal] = NO_ACTION
    return Policy(mdp, actions) if choice.ndim == 1 else PolicyByStep(mdp, actions)


class _Request:
    """Checked options."""

    def __init__(
        self,
        mdp: MDP,
        tol: float,
        method: str,
        horizon: int | None,
        criterion: str | None,
        initial: Any,
        max_iterations: int | None,
    ) -> None:
        if not isinstance(method, str) or method not in METHODS:
            raise unknown("method", method, METHODS)
        self.mdp, self.method = mdp, method
        self.horizon = None if horizon is None else whole("horizon", horizon, 1)
        self.criterion = _criterion(criterion, mdp.gamma, self.horizon)
        if method not in CRITERIA[self.criterion]:
            raise InputError(
                f"The method {method!r} does not apply to the {self.criterion} criterion. "
                f"Choose from: {', '.join(CRITERIA[self.criterion])}."
            )
        if self.horizon and not (initial is None and max_iterations is None):
            raise InputError("A horizon takes one sweep a step, with no initial or max_iterations.")
        self.task = Task(
            METHODS[method],
            number("tol", tol, 0, above=True),
            None if initial is None else _initial_values(mdp, initial, self.criterion),
            None if max_iterations is None else whole("max_iterations", max_iterations, 1),
        )

    def run(
        self,
        dynamics_at: Callable[[int], Dynamics],
        as_policy: Callable[[Ints], Policy] | None = None,
    ) -> tuple[tuple[Any, ...], Ints]:
        """The fields of an Evaluation, and the chosen pairs."""
        mdp, task, bias, by_step = self.mdp, self.task, None, None
        history = _History(task.initial, as_policy)
        if self.method != "auto":
            task = task._replace(record=history.record)
        if self.horizon:
            values, choices, bound = induct(dynamics_at, mdp.gamma, self.horizon)
            answer, by_step = Answer(values[0], choices, bound, True, self.horizon), values[:, :-1]
            for step in reversed(range(self.horizon if task.record else 0)):
                history.record(values[step], choices[step])
        elif self.criterion == "average":
            answer, bias = solve_average(dynamics_at(0), task)
            bias = bias[:-1]
        elif self.criterion == "total":
            answer = solve_total(dynamics_at(0), mdp.states, task)
        else:
            answer = converge(dynamics_at(0), mdp.gamma, task)
        outcome = answer.values[:-1], float(answer.error_bound), bool(answer.converged)
        how = answer.iterations, self.method, self.criterion, history.rounds
        return (mdp, *outcome, *how, bias, by_step), answer.choice


class _History:
    def __init__(self, initial: Floats | None, as_policy: Callable[[Ints], Policy] | None) -> None:
        self.rounds: list[Round] = []
        self._latest, self._as_policy = initial, as_policy

    def record(self, values: Floats, choice: Ints) -> None:
        values, finite = values[:-1].copy(), np.isfinite(values[:-1])
        moved = values[finite] - (0 if self._latest is None else self._latest[finite])
        change, self._latest = float(abs(moved).max(initial=0)), values
        if len(self.rounds) * (12 * len(values) + 500) > HISTORY_BYTES:
            self.rounds.append(Round(change, None, None))
        else:
            policy = self._as_policy(choice) if self._as_policy else None
            self.rounds.append(Round(change, values, policy))


def _criterion(asked: str | None, gamma: float, horizon: int | None) -> str:
    implied = "finite-horizon" if horizon else "total" if gamma == 1 else "discounted"
    if asked is not None and (not isinstance(asked, str) or asked not in CRITERIA):
        raise unknown("criterion", asked, CRITERIA)
    if asked in (None, implied) or (asked == "average" and not horizon):
        return asked or implied
    needs = {
        "discounted": "a gamma below 1 and no horizon",
        "total": "gamma 1 and no horizon",
        "finite-horizon": "a horizon",
        "average": "no horizon",
    }
    raise InputError(f"The {asked} criterion needs {needs[str(asked)]}.")


def _initial_values(mdp: MDP, initial: Any, criterion: str) -> Floats:
    if isinstance(initial, Policy):
        initial = evaluate(mdp, initial, criterion=criterion)
    if isinstance(initial, Evaluation):
        initial = initial.bias if initial.criterion == criterion == "average" else initial.values
    if isinstance(initial, Mapping):
        given, initial = initial, np.zeros(len(mdp.states))
        for state, value in given.items():
            initial[mdp.states.position(state, "state")] = number(f"initial[{state!r}]", value)
    values = as_floats("initial", initial)
    if values.shape != (len(mdp.states),) or not (values < np.inf).all():
        raise InputError(f"initial must hold a number for each of the {len(mdp.states):,} states.")
    return np.where(mdp.terminal | np.isneginf(values), 0.0, values)
