from .agents.agent import Agent as Agent
from .agents.dyna import DynaQ as DynaQ
from .agents.dyna_plus import DynaQPlus as DynaQPlus
from .agents.q_learning import QLearning as QLearning
from .core.errors import InputError as InputError
from .experiments.learning import learn as learn
from .experiments.result import Result as Result
from .experiments.statistics import mean_interval as mean_interval
from .mdp.mdp import MDP as MDP
from .mdp.mdp import ChangingMDP as ChangingMDP
from .mdp.policy import Policy as Policy
from .plots.curves import plot_curves as plot_curves
from .plots.maze_map import plot_maze as plot_maze
from .policies import EpsilonGreedy as EpsilonGreedy
from .policies import Greedy as Greedy
from .policies import Softmax as Softmax
from .problems.environment import Environment as Environment
from .problems.gymnasium_env import ProblemEnv as ProblemEnv
from .problems.loading import load as load
from .problems.maze import maze as maze
from .schedules import Exponential as Exponential
from .schedules import Harmonic as Harmonic
from .schedules import Linear as Linear
from .schedules import PerVisit as PerVisit
from .solvers import evaluate as evaluate
from .solvers import solve as solve

__version__: str
