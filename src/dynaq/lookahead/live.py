"""`search`, and a live search that can be continued and can follow the real episode."""

import math
import time
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any

import numpy as np

from dynaq.core.callbacks import Callback
from dynaq.core.errors import InputError, number, whole
from dynaq.core.kernels import kernel
from dynaq.core.random import streams
from dynaq.core.spread import cores
from dynaq.lookahead.budget import MOST_SIMULATIONS, Budget, Pace, Planner, best_action
from dynaq.lookahead.checker import walk
from dynaq.lookahead.choice import Choice, Node
from dynaq.lookahead.cross_entropy import UNUSED, PlanSearch
from dynaq.lookahead.rollout import Rollouts
from dynaq.lookahead.sources import subject_of
from dynaq.lookahead.states import State
from dynaq.lookahead.subjects import terminal_root
from dynaq.lookahead.tree import MISSING, ROOT, Tree
from dynaq.mdp.labels import Label
from dynaq.problems.sampled import check_legal

if TYPE_CHECKING:
    from dynaq.agents.searchers import Searcher

Progress = Callable[[float], object]
#: The steps for which a user's simulator is checked before each search.
CHECKED_STEPS = 20
MOST_WORKERS = 1024


def search(
    problem: Any,
    settings: "Searcher",
    state: Label = None,
    seed: int = 0,
    *,
    progress: Progress | None = None,
    **options: Any,
) -> Choice:
    """Choose an action by simulating from one state.

    Parameters
    ----------
    problem
        Anything that `load` takes, a learned model, a simulator of your own, or an OpenSpiel game
        or state. A Gymnasium env is searched from where it stands, and is left untouched.
    settings
        `MCTS(...)`, `Rollout(...)` or `CrossEntropy(...)`.
    state
        By default a sampled start.
    progress
        Called now and then with the share of the budget that is spent.
    options
        `moves`, `gamma`, `workers` and `action_mask`; see `Search`.

    >>> import dynaq as dq
    >>> search("tic-tac-toe", dq.MCTS(simulations=1000), "XX./OO./...").action
    2
    """
    return Search(problem, settings, state, seed, _once=True, **options).run(progress=progress)


@kernel
def _spend(planner: Planner, budget: Budget) -> int:
    return budget.spend(planner)


@kernel
def _copy_subtree(tree: Tree, top: int, other: Tree) -> None:
    tree.copy_subtree(top, other)


class Search:
    """A search that can be run a little at a time, read in between, and moved on.

    It takes the arguments of `search`, and these.

    Parameters
    ----------
    moves
        Actions to take from `state` first.
    gamma
        The discount, in place of the problem's own.
    workers
        The number of threads, or None for all cores. Each grows a tree of its own on a share of
        the budget, and their roots are added up. A Python simulator gets one.
    action_mask
        The present mask of a Gymnasium env that has no table.

    >>> import dynaq as dq
    >>> live = Search("dyna-maze", dq.MCTS())
    >>> live.run(10).simulations, live.run(5).simulations, live.tree.visits
    (10, 15, 15)
    """

    def __init__(
        self,
        problem: Any,
        settings: "Searcher",
        state: Label = None,
        seed: int = 0,
        *,
        moves: Iterable[Label] = (),
        gamma: float | None = None,
        workers: int | None = 1,
        action_mask: Any = None,
        _once: bool = False,
    ) -> None:
        if isinstance(settings, type) or not hasattr(settings, "maker"):
            raise InputError(
                f"Expected a searcher's settings, such as dq.MCTS(), not {settings!r}."
            )
        if settings.model not in (None, "true"):
            raise InputError("model applies to `learn`. To search a learned model, pass it itself.")
        seed = whole("seed", seed, 0, 2**128)
        self._subject, state = subject_of(problem, state, seed, gamma, action_mask)
        subject = self._subject
        self.settings = settings.for_gamma(subject.gamma)
        self._luck = streams(seed)
        root = subject.start(self._luck.environment) if state is None else subject.entered(state)
        if isinstance(moves, str) or not isinstance(moves, Iterable):
            raise InputError(f"moves must be a list of actions, not {moves!r}.")
        for move in moves:
            root = self._after(root, move)
        self._legal = subject.acting(root)
        walk(subject, root, CHECKED_STEPS, self._luck.evaluation, repeatable=False)

        workers = cores() if workers is None else whole("workers", workers, 1, MOST_WORKERS)
        workers = 1 if subject.holds_gil else workers
        most = (_once and self.settings.simulations) or MOST_SIMULATIONS
        self._share = -(-most // workers)
        self._randoms = [
            self._luck.planning,
            *(streams(seed, n).planning for n in range(1, workers)),
        ]
        self._make = self.settings.maker(subject)
        self._planners = self._planted(root)
        self._root, self._spent = root, (0, 0.0)

    def _planted(self, root: State) -> list[Planner]:
        room = self.settings.room(self._subject, len(self._legal), self._share, len(self._randoms))
        planners = [self._make(root, room, random, np.empty) for random in self._randoms]
        with np.errstate(over="ignore"):
            for planner in planners:
                planner.begin(root)
        return planners

    def _after(self, state: State, action: Label) -> State:
        subject, legal = self._subject, self._subject.acting(state)
        check_legal(action, legal, subject.label(state))
        after, _, terminated = subject.step(state, legal[action], self._luck.environment)
        if terminated:
            raise terminal_root(subject.label(after))
        return after

    @property
    def state(self) -> Label:
        return self._subject.label(self._root)

    @property
    def tree(self) -> Node:
        """The root of the tree as it stands."""
        return Node(self._planners[0].tree, ROOT, self._subject, self._subject.labeller())

    def run(
        self,
        simulations: int | None = None,
        seconds: float | None = None,
        *,
        progress: Progress | None = None,
    ) -> Choice:
        """Search on, until either limit is met. With neither, spend the budget of the settings."""
        if simulations is None and seconds is None:
            simulations, seconds = self.settings.simulations, self.settings.seconds
        most = MOST_SIMULATIONS if simulations is None else simulations
        most = whole("simulations", most, 1, MOST_SIMULATIONS)
        seconds = None if seconds is None else number("seconds", seconds, 0, above=True)
        workers = len(self._planners)
        shares = [(most + worker) // workers for worker in reversed(range(workers))]
        paces = [Pace(seconds) for _ in shares]
        jobs = [
            (planner, Budget(share, True, Callback(pace.next_slice)))
            for planner, share, pace in zip(self._planners, shares, paces, strict=True)
        ]
        try:
            spend = _spend.bind(*jobs[0])
            began = time.perf_counter()
            if progress:
                paces[0].heard = lambda done: progress(
                    max(done / shares[0], (time.perf_counter() - began) / (seconds or math.inf))
                )
            done = spend(*jobs[0]) if workers == 1 else _in_threads(spend, jobs, paces)
        except Exception as error:
            if (explained := self._subject.explained(error)) is error:
                raise
            raise explained from error
        self._spent = self._spent[0] + done, self._spent[1] + time.perf_counter() - began
        return self._choice()

    def advance(self, action: Label, state: Label = None) -> None:
        """Move on to the `state` that followed `action`, keeping the part of the tree under it.

        Without `state`, one is sampled, which suits a game with no chance in it.
        """
        subject = self._subject
        check_legal(action, self._legal, self.state)
        taken = self._legal[action]
        if state is None:
            root = self._after(self._root, action)
        elif hasattr(getattr(subject, "simulator", None), "original"):
            raise InputError(f"{subject.name} has no table, so search the env anew at each step.")
        else:
            root = subject.outcome(self._root, taken, state)
        self._legal = subject.acting(root)
        old, self._planners = self._planners, self._planted(root)
        for before, planner in zip(old, self._planners, strict=True):
            if self.settings.reuses_tree and (top := before.tree.reached(taken, root)) != MISSING:
                _copy_subtree(before.tree, int(top), planner.tree)
        subject.forget_all_but(self._planners[0].tree)
        self._root, self._spent = root, (0, 0.0)

    def _choice(self) -> Choice:
        subject, first = self._subject, self._planners[0]
        merged, squares = _merged(self._planners, list(self._legal.values()))
        edges = dict(zip(self._legal, merged.tree.edges, strict=True))
        visits = {action: int(edge["visits"]) for action, edge in edges.items()}
        values = {action: float(edge["value"]) for action, edge in edges.items() if visits[action]}
        if not all(map(math.isfinite, values.values())):
            raise InputError(f"The returns of {subject.name} overflow. Scale its rewards down.")
        errors = {
            action: math.sqrt(total / count / (count - 1))
            for (action, count), total in zip(visits.items(), squares, strict=True)
            if count > 1 and isinstance(first, Rollouts)
        }
        plan = first.best_plan.tolist() if isinstance(first, PlanSearch) else []
        return Choice(
            subject,
            self.settings,
            [planner.tree for planner in self._planners],
            subject.action_label(int(best_action(merged))),
            visits,
            values,
            errors,
            [subject.action_label(action) for action in plan if action != UNUSED],
            self._spent,
        )

    def __repr__(self) -> str:
        return f"<Search of {self._subject.name} at {self.state!r}: {self.tree.visits:,} visits>"


def _merged(planners: list[Any], actions: list[int]) -> tuple[Planner, list[float]]:
    """A planner whose root pools the roots of all, with the summed squares of each action."""
    first = planners[0]
    rows = {action: [0.0, 0.0, 0, 0.0] for action in actions}
    for planner in planners:
        edges = planner.tree.edges[: planner.tree.nodes[ROOT]["size"]].tolist()
        for index, (value, _, prior, visits, action, _, _) in enumerate(edges):
            if action not in rows:
                raise InputError("The simulator listed different actions for the same state.")
            if visits:
                mean, weight, count, squares = rows[action]
                gap, share = value - mean, visits / (count + visits)
                squares += planner.squares[index] if isinstance(planner, Rollouts) else 0.0
                squares += gap * gap * count * share if count else 0.0
                rows[action] = [mean + gap * share, weight + prior, count + visits, squares]
    pooled = [(row[0], 0, row[1], row[2], action, 0, 0) for action, row in rows.items()]
    root = first.tree.nodes[:1].copy()
    root["first"], root["size"] = 0, len(pooled)
    tree = first.tree._replace(nodes=root, edges=np.array(pooled, first.tree.edges.dtype))
    return first._replace(tree=tree), [row[3] for row in rows.values()]


def _in_threads(spend: Callable[..., int], jobs: list[Any], paces: list[Pace]) -> int:
    with ThreadPoolExecutor(len(jobs)) as threads:
        try:
            futures = [threads.submit(spend, *job) for job in jobs]
            wait(futures, return_when=FIRST_EXCEPTION)
        finally:
            for pace in paces:
                pace.stopped = True
    return sum(future.result() for future in futures)
