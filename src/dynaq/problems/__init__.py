"""Built-in worlds, mazes, stepped Gymnasium envs, and `load`."""
