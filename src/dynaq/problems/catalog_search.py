"""The board games."""

ENTRIES = {
    "tic-tac-toe": ("tic_tac_toe:tic_tac_toe", "A game for two; opponent= makes it an MDP", 2),
    "connect-four": ("connect_four:connect_four", "A game for two on 7 columns and 6 rows", 2),
    "backgammon": ("backgammon:backgammon", "A game for two, with no doubling cube", 2),
}
