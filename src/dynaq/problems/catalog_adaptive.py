"""Generated mazes that keep changing."""

ENTRIES = {
    "shifting-maze": (
        "changing_mazes:shifting_maze",
        "A generated maze whose walls open and close at random times",
    ),
    "moving-goal": ("changing_mazes:moving_goal", "A generated maze whose goal moves"),
}
