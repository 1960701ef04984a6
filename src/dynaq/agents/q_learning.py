"""Q-learning (Sutton and Barto, section 6.5)."""

from typing import NamedTuple

from dynaq.agents.settings import ValueSettings
from dynaq.core.parts import part
from dynaq.mdp.problem import Transition
from dynaq.policies import Chooser
from dynaq.updates import QUpdate
from dynaq.values import Context


@part
class OneStepLearner(NamedTuple):
    chooser: Chooser
    update: QUpdate

    def act(self, state: int) -> int:
        return self.chooser.choose(self.update.q, state)

    def observe(self, step: Transition, truncated: bool) -> int:
        self.update.learn(step)
        return 1


class QLearning(ValueSettings, name="q-learning", kw_only=True):
    """One update toward the best next value after each real step.

    Parameters
    ----------
    alpha
        The step size, above 0 and at most 1, or a schedule.
    epsilon
        The chance of a random action, or a schedule.
    behaviour
        `Greedy()` or `Softmax(temperature)`, in place of epsilon-greedy.
    initial_q
        The value that every pair starts with.
    """

    def build(self, context: Context) -> OneStepLearner:
        return OneStepLearner(self.build_chooser(context), self.build_q_update(context))
