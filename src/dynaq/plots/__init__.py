"""Pictures. Each function returns a Matplotlib figure, and touches no global state."""
