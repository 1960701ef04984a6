"""What a sweep can rank by."""

from typing import NamedTuple


class Metric(NamedTuple):
    words: str
    sign: int  # 1 where more is better, and -1 where less is.
    needs_checkpoints: bool = False


METRICS = {
    "total_reward": Metric("total reward", 1),
    "episodes": Metric("episodes finished", 1),
    "steps": Metric("real steps", -1),
    "updates": Metric("updates", -1),
    "greedy_value": Metric("greedy value at the last checkpoint", 1, True),
    "value_error": Metric("value error at the last checkpoint", -1, True),
    "mean_value_error": Metric("value error over all checkpoints", -1, True),
}
