"""Exact solution of a known MDP."""

from dynaq.solvers.iteration import Evaluation, Solution, as_mdp, evaluate, solve

__all__ = ["Evaluation", "Solution", "as_mdp", "evaluate", "solve"]
