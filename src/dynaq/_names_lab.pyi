from .lab.replay import Replay as Replay
from .lab.replay import replay as replay
