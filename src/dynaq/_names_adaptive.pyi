from .agents.adaptive import AdaptiveDyna as AdaptiveDyna
from .agents.optimists import MBIEEB as MBIEEB
from .agents.optimists import RMax as RMax
from .agents.psrl import PSRL as PSRL
from .experiments.regret import learning_regret as learning_regret
