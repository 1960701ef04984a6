"""Decision-time planning: choosing one action by simulating from the present state."""
