from .experiments.checkpoints import Checkpoints as Checkpoints
from .experiments.comparison import Comparison as Comparison
from .experiments.statistics import interquartile_mean as interquartile_mean
from .experiments.statistics import paired_difference as paired_difference
from .experiments.statistics import probability_of_improvement as probability_of_improvement
from .experiments.sweep_result import Sweep as Sweep
from .experiments.sweeping import sweep as sweep
