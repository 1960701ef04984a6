"""Named agents, put together from parts, and the one agent-environment loop."""

from dynaq.agents.dyna import DynaQ
from dynaq.agents.dyna_plus import DynaQPlus
from dynaq.agents.q_learning import QLearning

__all__ = ["DynaQ", "DynaQPlus", "QLearning"]
