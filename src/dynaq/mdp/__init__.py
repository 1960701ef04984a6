"""The finite MDP: sparse outcomes, labels, validation, and the ways to build one."""
