"""The roles of a log's columns, and what the names of the other columns suggest."""

import re

from dynaq.tables import Role
from dynaq.tables.roles import ACTION, NEXT_STATE, REWARD, STATE, TERMINATED

EPISODE = Role(
    "episode",
    (
        "episode_id",
        "episode_index",
        "episode_number",
        "ep",
        "eps_id",
        "trajectory",
        "trajectory_id",
        "traj",
    ),
    required=False,
    several=True,
)
STEP = Role(
    "step",
    ("t", "time step", "step id", "step index", "step number", "timestamp"),
    required=False,
)
TRUNCATED = Role("truncated", ("truncation", "trunc", "timeout", "timeouts"), required=False)
ROLES = (
    STATE,
    ACTION._replace(several=True),
    REWARD,
    NEXT_STATE._replace(required=False),
    TERMINATED,
    TRUNCATED,
    EPISODE,
    STEP,
)

# Each matches the `words` of a whole name.
WHO = re.compile(
    r"(.* )?(id|user|customer|client|patient|subject|session|player|game|run|trial|agent|env"
    r"|machine|device|account|case)|(user|customer|patient|session)id"
)
WHEN = re.compile(r"(.* )?(date|time|datetime)|created( at)?")
COST = re.compile(r"(total )?(costs?|loss|penalty|expenses?)( .*)?")
HOW_OFTEN = re.compile(r"(transition )?(probability|prob|p|count|n|frequency)")


def naming(role: str, otherwise: str) -> str:
    return (
        f"with --column {role}=NAME, or give --column {role}= if {otherwise} "
        f"(columns={{{role!r}: NAME or ''}} in Python)"
    )


def words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()
