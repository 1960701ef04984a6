"""The stories that the page offers."""

from typing import Any

from dynaq.problems.dyna_mazes import BOTH_GAPS, DYNA, LEFT_GAP, RIGHT_GAP

#: Its first random walks are short, so an audience does not wait long for the first reward.
SEED = 2
ROOM = """
    ....#.G
    ....#..
    .#.....
    S#..#..
    ....#..
"""


def preset(title: str, story: str, script: dict[str, Any], speed: int = 30) -> dict[str, Any]:
    """`speed` is in steps a second."""
    return {"title": title, "story": story, "script": script, "speed": speed}


def _script(layouts: dict[int, str], *agents: Any, slip: float = 0.0) -> Any:
    texts = {str(step): "\n".join(text.split()) for step, text in layouts.items()}
    return {"layouts": texts, "slip": slip, "gamma": 0.95, "seed": SEED, "agents": list(agents)}


def _agent(name: str, **settings: Any) -> dict[str, Any]:
    return {"name": name, "settings": {key: str(value) for key, value in settings.items()}}


_RIVALS = _agent("dyna-q", alpha=1), _agent("dyna-q-plus", alpha=1)

PRESETS = [
    preset(
        "Planning",
        "Both wander until they first reach the goal. Then one learns a step an episode, while the "
        "other replays its memories 50 times a move and fills the maze with value.",
        _script({0: DYNA}, _agent("dyna-q", planning_steps=0), _agent("dyna-q")),
        speed=100,
    ),
    preset(
        "Blocking",
        "At step 1,000 the gap moves to the other end of the wall. Both models are now wrong, and "
        "only a real move can put them right.",
        _script({0: RIGHT_GAP, 1000: LEFT_GAP}, *_RIVALS),
        speed=100,
    ),
    preset(
        "Shortcut",
        "At step 3,000 a shortcut opens on the right. Dyna-Q has no reason to look. Dyna-Q+ earns "
        "a bonus for moves long untried, and goes to see.",
        _script({0: LEFT_GAP, 3000: BOTH_GAPS}, *_RIVALS),
        speed=300,
    ),
    preset(
        "Slippery",
        "Three moves in ten slip sideways. A model that keeps only the last outcome believes each "
        "slip. One that counts outcomes learns their chances.",
        _script(
            {0: DYNA},
            _agent("dyna-q", model="last-outcome"),
            _agent("dyna-q", model="counts"),
            slip=0.3,
        ),
        speed=300,
    ),
    preset(
        "Priorities",
        "Both may plan five updates a move. Dyna-Q picks them at random. Prioritized sweeping "
        "works backwards from each surprise, the largest first.",
        _script(
            {0: DYNA}, _agent("dyna-q", planning_steps=5, alpha=1), _agent("prioritized-sweeping")
        ),
        speed=100,
    ),
    preset(
        "Tree search",
        "These keep no table: before each move they search the true maze. Press Plan to grow the "
        "trees one simulation at a time.",
        _script({0: ROOM}, _agent("mcts", simulations=20), _agent("mcts", simulations=500)),
        speed=1,
    ),
]
