"""Sample and distribution models to train and query alone, in the user's own labels."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from dynaq.core.arrays import Bools, Floats, Records, require_memory
from dynaq.core.errors import InputError, flag, number, whole
from dynaq.core.kernels import kernel
from dynaq.core.parts import as_int
from dynaq.core.pool import LIMIT, USED, pools_in, with_room
from dynaq.core.random import Random, streams
from dynaq.mdp.labels import Label, as_labels
from dynaq.mdp.mdp import MDP, ChangingMDP, Outcome
from dynaq.mdp.problem import Problem, Transition
from dynaq.mdp.table import build_table
from dynaq.models import MODELS, Model, checked_model, model_for
from dynaq.problems.loading import load

STEP = np.dtype(
    [("state", "u4"), ("action", "u4"), ("reward", "f8"), ("next_state", "u4"), ("ended", "?")],
    align=True,
)
#: Training returns to Python after this many steps, so that Ctrl-C is heard.
BATCH = 10_000


class LearnedModel:
    """What the three kinds of model share. Give a problem, or `states`, `actions` and `gamma`.

    Only the problem's labels, legal actions, terminal states, starts and discount are used.
    """

    def __init__(
        self,
        problem: Any = None,
        *,
        states: Iterable[Label] | None = None,
        actions: Iterable[Label] | None = None,
        gamma: float | None = None,
    ) -> None:
        if problem is not None and states is None and actions is None:
            self.problem = load(problem, gamma)
        elif problem is None and states is not None and actions is not None and gamma is not None:
            labels = as_labels(states, "State"), as_labels(actions, "Action")
            self.problem = Problem(*labels, gamma=gamma)
        else:
            raise InputError("A model needs either a problem, or states, actions and gamma.")
        size = self.problem.shape[0] * self.problem.shape[1]
        require_memory(24 * size, f"A model of {size:,} pairs", "Use fewer states or actions.")

    def observe(
        self,
        state: Label,
        action: Label,
        reward: float,
        next_state: Label,
        terminated: bool = False,
    ) -> None:
        """Learn one transition. If it terminated, `next_state` may be None."""
        self._learn(np.array([self._checked(state, action, reward, next_state, terminated)], STEP))

    def train(self, transitions: Iterable[Iterable[Any]]) -> None:
        """Learn rows of (state, action, reward, next_state[, terminated]): all of them or none."""
        steps = []
        for position, row in enumerate(transitions, start=1):
            fields = tuple(row) if isinstance(row, Iterable) and not isinstance(row, str) else ()
            try:
                if len(fields) not in (4, 5):
                    raise InputError(f"{row!r} is not (state, action, reward, next_state).")
                steps.append(self._checked(*fields))
            except InputError as error:
                raise InputError(f"Row {position}: {error}") from None
        self._learn(np.array(steps, STEP))

    def tried(self, state: Label, action: Label) -> bool:
        return self._is_tried(*self._positions(state, action))

    def pairs(self) -> list[tuple[Label, Label]]:
        """Every (state, action) that has been tried."""
        states, actions = self.problem.states, self.problem.actions
        return [(states.at(s), actions.at(a)) for s, a in np.argwhere(self.known).tolist()]

    @property
    def known(self) -> Bools:
        """Which pairs have been tried, as (states, actions)."""
        raise NotImplementedError

    @property
    def visited(self) -> Bools:
        """Which states have a tried action."""
        return np.asarray(self.known.any(axis=1))

    def start_chances(self) -> Floats:
        """The problem's own, among the states with a tried action; or else even among those."""
        problem, visited = self.problem, self.visited
        if not visited.any():
            raise InputError("The model has seen no transitions yet.")
        problem = problem.at(0) if isinstance(problem, ChangingMDP) else problem
        weights = problem.start * visited if isinstance(problem, MDP) else visited
        return weights / weights.sum() if weights.any() else visited / visited.sum()

    def _learn(self, steps: Records) -> None:
        raise NotImplementedError

    def _is_tried(self, state: int, action: int) -> bool:
        raise NotImplementedError

    def _positions(self, state: Label, action: Label) -> tuple[int, int]:
        problem = self.problem
        return problem.states.position(state, "state"), problem.actions.position(action, "action")

    def _tried_positions(self, state: Label, action: Label) -> tuple[int, int]:
        if not self._is_tried(*(positions := self._positions(state, action))):
            raise InputError(f"Action {action!r} has never been tried in state {state!r}.")
        return positions

    def _checked(
        self, state: Label, action: Label, reward: float, next_state: Label, terminated: Any = False
    ) -> tuple[Any, ...]:
        problem, (here, taken) = self.problem, self._positions(state, action)
        if not problem.legal[here, taken]:
            raise InputError(f"Action {action!r} is not legal in state {state!r}.")
        terminated = flag("terminated", terminated)
        nowhere = next_state is None and terminated
        there = here if nowhere else problem.states.position(next_state, "state")
        return here, taken, number("reward", reward), there, terminated or problem.terminal[there]

    def __repr__(self) -> str:
        tried = np.count_nonzero(self.known)
        return f"<{type(self).__name__} of {self.problem.name}: {tried:,} pairs tried>"


@kernel
def _learn_steps(model: Model, steps: Records, gauge: Any) -> int:
    """Returns how many it learned before the model needed room."""
    for done in range(len(steps)):
        if gauge[USED] > gauge[LIMIT]:
            return done
        step = steps[done]
        state, action = as_int(step["state"]), as_int(step["action"])
        next_state = as_int(step["next_state"])
        model.learn(Transition(state, action, step["reward"], next_state, step["ended"]))
    return len(steps)


@kernel
def _sample(model: Model, state: int, action: int, random: Random) -> tuple[float, int, bool]:
    step = model.sample(state, action, random)
    return step.reward, step.next_state, step.terminated


class SampleModel(LearnedModel):
    """Makes up one outcome of a tried pair at a time.

    `keep` is "counts", which draws each outcome as often as it was seen, "last-outcome", or
    "auto", which is the second only where the problem is known to be deterministic.

    >>> model = SampleModel("dyna-maze")
    >>> model.observe((1, 8), "up", 1.0, (0, 8))
    >>> model.sample((1, 8), "up")
    ((0, 8), 1.0, True)
    """

    def __init__(
        self, problem: Any = None, *, keep: str = "auto", seed: int = 0, **labels: Any
    ) -> None:
        super().__init__(problem, **labels)
        self._part = MODELS[model_for(self.problem, checked_model(keep))](self.problem.shape)
        self._random = streams(whole("seed", seed, 0, 2**128)).evaluation
        self._draw: Any = None

    @property
    def part(self) -> Model:
        """The model as compiled code takes it."""
        return self._part

    def sample(self, state: Label, action: Label) -> tuple[Label, float, bool]:
        """A next state, a reward, and whether the episode terminated."""
        arguments = self.part, *self._tried_positions(state, action), self._random
        # An agent's model may have come from a file, so its indices are checked.
        self._draw = self._draw or _sample.bind(*arguments, checked=True)
        reward, next_state, terminated = self._draw(*arguments)
        return self.problem.states[next_state], float(reward), bool(terminated)

    @property
    def known(self) -> Bools:
        return self.part.known()

    def to_mdp(self, *, start: Any = None, unexplored_value: float = 0.0) -> MDP:
        """The MDP that the model believes in, with the same labels. Untried pairs are absent.

        A state with no tried action is terminal. Reaching one that is not truly so is taken to be
        worth `unexplored_value`, which is paid with the reward on the way in.
        """
        problem, rows, chances = self.problem, self.part.listed(), self.start_chances()
        terminal = ~self.visited
        stranded = terminal[rows.next_state] & ~rows.terminated
        worth = problem.gamma * number("unexplored_value", unexplored_value)
        columns = rows._replace(reward=rows.reward + worth * stranded)
        return MDP(
            build_table(columns, problem.states, problem.actions, terminal),
            problem.states,
            problem.actions,
            start=chances if start is None else start,
            gamma=problem.gamma,
            max_episode_steps=problem.max_episode_steps,
            name=f"model of {problem.name}",
        )

    def _is_tried(self, state: int, action: int) -> bool:
        return bool(self.part.n_outcomes(state, action))

    def _learn(self, steps: Records) -> None:
        gauge = next((pool.gauge for pool in pools_in(self._part)), np.zeros(2, np.int64))
        while len(steps):
            steps = steps[_learn_steps(self._part, steps[:BATCH], gauge) :]
            if gauge[USED] > gauge[LIMIT]:
                self._part = with_room(self._part)


class DistributionModel(SampleModel):
    """Lists every outcome of a tried pair with its chance, and so can sample too.

    >>> model = DistributionModel(states="AB", actions=["go"], gamma=0.5)
    >>> model.train([("A", "go", 1, "B"), ("A", "go", 1, "B"), ("A", "go", 4, "A")])
    >>> model.probability("A", "go", "B"), model.mean_reward("A", "go")
    (0.6666666666666666, 2.0)
    """

    def __init__(self, problem: Any = None, *, keep: str = "counts", **others: Any) -> None:
        super().__init__(problem, keep=keep, **others)

    def outcomes(self, state: Label, action: Label) -> list[Outcome]:
        """All that has been seen to follow, as `MDP.outcomes` gives it."""
        part, pair = self.part, self._tried_positions(state, action)
        found = [part.outcome(*pair, position) for position in range(part.n_outcomes(*pair))]
        total, states = sum(weight for weight, _ in found), self.problem.states
        return [
            Outcome(
                weight / total, states[step.next_state], float(step.reward), bool(step.terminated)
            )
            for weight, step in found
        ]

    def probability(self, state: Label, action: Label, next_state: Label) -> float:
        """The chance that the episode goes on in `next_state`. The rest is that of terminating."""
        states = self.problem.states
        wanted = states[states.position(next_state, "state")]
        going_on = (outcome for outcome in self.outcomes(state, action) if not outcome.terminated)
        return math.fsum(each.probability for each in going_on if each.next_state == wanted)

    def mean_reward(self, state: Label, action: Label) -> float:
        return sum(outcome.probability * outcome.reward for outcome in self.outcomes(state, action))
