"""Many runs, and the statistics of their results."""
