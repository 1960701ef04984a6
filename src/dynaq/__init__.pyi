# ruff: noqa: F403
from ._names_adaptive import *
from ._names_base import *
from ._names_files import *
from ._names_lab import *
from ._names_learners import *
from ._names_logs import *
from ._names_planning import *
from ._names_search import *
from ._names_solver import *
from ._names_sweeps import *

__version__: str
