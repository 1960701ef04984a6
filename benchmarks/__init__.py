"""Speed and memory, each beside its target. Run `python run.py bench [SUITE...]`."""
