from .solvers import Evaluation as Evaluation
from .solvers import Solution as Solution
from .solvers.analysis import episode_length as episode_length
from .solvers.analysis import expected_visits as expected_visits
from .solvers.analysis import reachable_states as reachable_states
from .solvers.analysis import regret as regret
