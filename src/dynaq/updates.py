"""Update rules. Each is written once, and serves real and simulated experience alike."""

from typing import NamedTuple

from dynaq.core.parts import part
from dynaq.mdp.problem import Transition
from dynaq.schedules import Rate
from dynaq.values import ActionValues


@part
class QUpdate(NamedTuple):
    """Q(S, A) += alpha [R + gamma max_a Q(S', a) - Q(S, A)]  (Sutton and Barto, equation 6.8)."""

    q: ActionValues
    alpha: Rate
    gamma: float

    def learn(self, step: Transition) -> None:
        state, action, reward, next_state, terminated = step
        target = reward if terminated else reward + self.gamma * self.q.best(next_state)
        error = target - self.q.table[state, action]
        self.q.table[state, action] += self.alpha.at(state, action) * error
