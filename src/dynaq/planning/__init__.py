"""Background planning, and search control: which pairs to plan on."""
