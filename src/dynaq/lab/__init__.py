"""Watching agents learn and plan in a maze: the local page, and replays of a run."""
