"""Any dynaq problem as a Gymnasium env."""

from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from dynaq.mdp.labels import Labels
from dynaq.mdp.mdp import MDP
from dynaq.problems.environment import Environment
from dynaq.problems.loading import load


class ProblemEnv(gymnasium.Env[Any, Any]):
    """Observations and actions are positions in `problem.states` and `problem.actions`.

    `info["action_mask"]` marks the legal actions. Gymnasium lets an agent take any action, so an
    illegal one acts as the legal one nearest in number, and gains nothing that the problem forbids.
    A reset with a seed also sets a changing world back to its first layout.
    """

    def __init__(self, problem: Any, render_mode: None = None, **options: Any) -> None:
        self.problem = load(problem, **options)
        self.observation_space = gymnasium.spaces.Discrete(len(self.problem.states))
        self.action_space = gymnasium.spaces.Discrete(len(self.problem.actions))
        self._numbers = Labels(range(len(self.problem.actions)))
        self._environment: Environment | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None or self._environment is None:
            seed = int(self.np_random.integers(2**62)) if seed is None else seed
            self._environment = Environment(self.problem, seed=seed)
        state = self._environment._begin()
        return state, {"action_mask": self._environment.action_mask.view(np.int8)}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        environment = self._environment
        if environment is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        environment._require_episode()
        position = self._numbers.position(action, "action")
        step = environment._take(_nearest_legal(environment.action_mask, position))
        return *step, {"action_mask": environment.action_mask.view(np.int8)}

    @property
    def initial_state_distrib(self) -> Any:
        return self.problem.start if isinstance(self.problem, MDP) else None

    @cached_property
    def P(self) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]] | None:
        """The table, as Gymnasium's own envs give it. A changing world has none."""
        mdp = self.problem
        if not isinstance(mdp, MDP):
            return None

        def outcomes(state: int, action: int) -> list[tuple[float, int, float, bool]]:
            if mdp.terminal[state]:
                return [(1.0, state, 0.0, True)]
            taken = mdp.actions[_nearest_legal(mdp.legal[state], action)]
            listed = mdp.outcomes(mdp.states[state], taken)
            return [(p, mdp.states.index(after), reward, ends) for p, after, reward, ends in listed]

        states, actions = map(range, mdp.shape)
        return {state: {action: outcomes(state, action) for action in actions} for state in states}


def _nearest_legal(mask: Any, action: int) -> int:
    if mask[action]:
        return action
    legal = np.flatnonzero(mask)
    return int(legal[abs(legal - action).argmin()])
