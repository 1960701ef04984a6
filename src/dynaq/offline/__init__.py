"""From a log of decisions to a policy, and an honest estimate of what it gains."""
