from .experiments.checkpoints import Checkpoints as Checkpoints
