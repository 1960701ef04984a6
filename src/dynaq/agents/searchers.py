"""The settings of decision-time planners, for `dq.search` and for `dq.learn`."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from dynaq.agents.settings import AgentSettings, Learner
from dynaq.core.errors import InputError, flag, number, unknown, whole
from dynaq.core.random import Random
from dynaq.mdp.problem import Problem, World
from dynaq.models import MODELS, model_for
from dynaq.values import Context

if TYPE_CHECKING:
    from dynaq.lookahead.budget import Planner
    from dynaq.lookahead.states import State
    from dynaq.lookahead.subjects import Subject
    from dynaq.lookahead.tree import Room

SIMULATIONS = 1000
LONGEST_DEFAULT_HORIZON = 10_000
#: A search can be stopped only between simulations, so each must stay brief.
LONGEST_HORIZON = 1_000_000
Allocate = Callable[..., Any]
PlannerMaker = Callable[["State", "Room", Random, Allocate], "Planner"]


class Searcher(AgentSettings, kw_only=True):
    """The settings that all searchers share.

    Parameters
    ----------
    simulations, seconds
        The budget of one decision. It ends at whichever comes first; with neither, at 1,000.
    horizon
        The most steps in a simulation, in the tree and after it. By default the search goes on
        until the discount makes the rest negligible, or for 10,000 steps.
    rollout_policy
        A policy, or a function from a state to an action or to {action: probability}. By default
        all legal actions are equally likely.
    rollout_depth, leaf_value
        Cut each rollout after so many steps, and value the state there by a function, a mapping,
        or an array in the order of an MDP's states. The value is that of the player to move.
    model, epsilon
        Only for `learn`. "true" searches the problem itself. "learned" searches a model made from
        the agent's own steps; "last-outcome" and "counts" say which. `epsilon` is the chance of a
        random action: by default 0 on the true problem and 0.1 on a learned model.
    """

    has_q = False
    #: The default horizon ends where the discount falls to this.
    negligible: ClassVar[float] = 1e-3

    simulations: int | None = None
    seconds: float | None = None
    horizon: int | None = None
    rollout_policy: Any = None
    rollout_depth: int | None = None
    leaf_value: Any = None
    model: str | None = None
    epsilon: float | None = None

    def checked(self) -> dict[str, Any]:
        from dynaq.lookahead.budget import MOST_SIMULATIONS

        if self.model not in (models := [None, "true", "learned", "auto", *MODELS]):
            if str(self.model) != "True":  # As a command line reads the word.
                raise unknown("model", self.model, map(str, models[1:]))
        _check_hook("rollout_policy", self.rollout_policy)
        if not isinstance(self.leaf_value, np.ndarray | list):
            _check_hook("leaf_value", self.leaf_value)
        simulations = _optional(whole, "simulations", self.simulations, 1, MOST_SIMULATIONS)
        return {
            "simulations": simulations or (SIMULATIONS if self.seconds is None else None),
            "seconds": _optional(number, "seconds", self.seconds, 0, above=True),
            "horizon": _optional(whole, "horizon", self.horizon, 1, LONGEST_HORIZON),
            "rollout_depth": _optional(whole, "rollout_depth", self.rollout_depth),
            "model": "true" if str(self.model) == "True" else self.model,
            "epsilon": _optional(number, "epsilon", self.epsilon, 0, 1),
        }

    @property
    def reuses_tree(self) -> bool:
        return False

    def for_gamma(self, gamma: float) -> Self:
        """These settings with the horizon settled."""
        if self.horizon:
            return self
        steps = math.log(self.negligible, gamma) if 0 < gamma < 1 else math.inf if gamma else 1
        return dataclasses.replace(self, horizon=math.ceil(min(steps, LONGEST_DEFAULT_HORIZON)))

    def room(self, subject: "Subject", actions: int, simulations: int, trees: int) -> "Room":
        """The size of one of `trees` trees, whose root has so many actions."""
        from dynaq.lookahead.tree import Room

        return Room(0, actions, 2**62)

    def maker(self, subject: "Subject") -> PlannerMaker:
        """What makes a planner for `subject`, once the horizon is settled."""
        from dynaq.lookahead.hooks import build_leaf, build_play
        from dynaq.lookahead.playouts import Playout
        from dynaq.lookahead.tree import new_tree

        play, leaf = build_play(self.rollout_policy, subject), build_leaf(self.leaf_value, subject)
        depth = LONGEST_HORIZON if self.rollout_depth is None else self.rollout_depth
        playout = Playout(subject.dynamics, play, leaf, subject.gamma, depth)

        def make(like: "State", room: "Room", random: Random, allocate: Allocate) -> "Planner":
            tree = new_tree(like, room, allocate)
            return self.planner(subject, (tree, subject.dynamics, playout, self.horizon, random))

        return make

    def planner(self, subject: "Subject", basics: tuple[Any, ...]) -> "Planner":
        """`basics` are the first fields of every planner."""
        raise NotImplementedError

    def resolved(self, problem: Problem) -> Self:
        from dynaq.lookahead.playing import check_playable

        model = "auto" if self.model == "learned" else self.model or "true"
        epsilon = (0.0 if model == "true" else 0.1) if self.epsilon is None else self.epsilon
        settings = dataclasses.replace(self, model=model_for(problem, model), epsilon=epsilon)
        check_playable(settings, problem)
        return settings.for_gamma(problem.gamma)

    def build(self, context: Context) -> Learner:
        from dynaq.lookahead.playing import build_learner

        return build_learner(self, context)

    def worlds(self, context: Context) -> dict[int, World]:
        from dynaq.lookahead.playing import build_worlds

        return build_worlds(context)

    def __str__(self) -> str:
        hooks = {
            key: getattr(hook, "__name__", type(hook).__name__)
            for key in ("rollout_policy", "leaf_value", "prior")
            if (hook := getattr(self, key, None)) is not None
        }
        fields = {key: getattr(self, key) for key in self.field_names()} | hooks
        shown = ", ".join(f"{key}={value}" for key, value in fields.items() if value is not None)
        return f"{self.name}({shown})"


def _optional(check: Callable[..., Any], name: str, value: Any, *bounds: float, **how: Any) -> Any:
    return None if value is None else check(name, value, *bounds, **how)


def _check_hook(name: str, hook: Any) -> None:
    if not (hook is None or callable(hook) or isinstance(hook, Mapping)):
        if not hasattr(hook, "__is_part__"):
            raise InputError(f"{name} must be a function, a mapping or a part, not {hook!r}.")


class Rollout(Searcher, name="rollout", kw_only=True):
    """Value each action by the mean return of a rollout policy after it.

    The simulations are shared equally among the actions. It takes the settings of `Searcher`.
    """

    negligible = 1e-6  # What is cut off must stay below the standard errors.

    def planner(self, subject: "Subject", basics: tuple[Any, ...]) -> "Planner":
        from dynaq.lookahead.rollout import Rollouts

        return Rollouts._make((*basics, np.zeros(len(basics[0].edges))))


class MCTS(Searcher, name="mcts", kw_only=True):
    """Monte Carlo tree search from each state that it meets.

    It takes the settings of `Searcher`, and these.

    Parameters
    ----------
    exploration
        The weight of the exploration term, in units of the span of the returns seen at a node.
    prior
        A function or mapping from a state to {action: weight}. With it, PUCT replaces UCT.
    tree_depth
        The most steps taken inside the tree.
    widening
        An action tried n times keeps about `widening` * sqrt(n) of its outcomes as nodes.
    reuse
        Whether the part of the tree under the real step is kept for the next decision.
    memory_mb
        The size at which the tree stops growing. The search goes on.
    """

    exploration: float = 0.7
    prior: Any = None
    tree_depth: int | None = None
    widening: float = 4.0
    reuse: bool = True
    memory_mb: float = 700

    def checked(self) -> dict[str, Any]:
        _check_hook("prior", self.prior)
        return super().checked() | {
            "exploration": number("exploration", self.exploration, 0, 1e6),
            "tree_depth": _optional(whole, "tree_depth", self.tree_depth, 1),
            "widening": number("widening", self.widening, 0, above=True),
            "reuse": flag("reuse", self.reuse),
            "memory_mb": number("memory_mb", self.memory_mb, 0, 100_000, above=True),
        }

    @property
    def reuses_tree(self) -> bool:
        return self.reuse

    def room(self, subject: "Subject", actions: int, simulations: int, trees: int) -> "Room":
        from dynaq.lookahead.tree import tree_room

        limit = int(self.memory_mb * 1e6 / trees)
        return tree_room(simulations, actions, subject.most_actions, limit, subject.state_bytes)

    def planner(self, subject: "Subject", basics: tuple[Any, ...]) -> "Planner":
        from dynaq.lookahead.hooks import build_prior
        from dynaq.lookahead.mcts import PUCT, UCT, VISIT, TreeSearch

        policy: Any = UCT(self.exploration)
        if self.prior is not None:
            policy = PUCT(self.exploration, build_prior(self.prior, subject))
        depth = min(self.horizon or 1, self.tree_depth or LONGEST_HORIZON)
        return TreeSearch._make((*basics, policy, self.widening, np.zeros(depth, VISIT)))


class CrossEntropy(Searcher, name="cross-entropy", kw_only=True):
    """Search among sequences of actions, by the cross-entropy method.

    It takes the settings of `Searcher`, and these.

    Parameters
    ----------
    plan_length
        The number of actions in a plan. A rollout follows it.
    population, elites
        Each generation draws `population` plans, and learns from the best `elites` of them.
    step_size
        How far the chances of the actions move toward those of the elites.
    """

    plan_length: int = 20
    population: int = 100
    elites: int = 10
    step_size: float = 0.5

    def checked(self) -> dict[str, Any]:
        population = whole("population", self.population, 2, 10_000)
        return super().checked() | {
            "plan_length": whole("plan_length", self.plan_length, 1, 1000),
            "population": population,
            "elites": whole("elites", self.elites, 1, population - 1),
            "step_size": number("step_size", self.step_size, 0, 1, above=True),
        }

    def planner(self, subject: "Subject", basics: tuple[Any, ...]) -> "Planner":
        from dynaq.lookahead.cross_entropy import MOST_COLUMNS, PlanSearch

        if subject.players != 1:
            raise InputError(
                f"{subject.name} has two players, and a sequence of actions cannot answer an "
                "opponent. Fix the opponent, or use MCTS."
            )
        steps = min(self.plan_length, self.horizon or 1)
        columns = min(subject.most_actions, max(MOST_COLUMNS, len(basics[0].edges)))
        weights, plans = np.zeros((steps, columns)), np.zeros((self.population, steps), np.int64)
        generation = plans, np.zeros(self.population), self.elites, self.step_size
        best = np.zeros(steps, np.int64), np.zeros(1)
        return PlanSearch._make((*basics, weights, *generation, *best))
