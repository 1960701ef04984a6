"""Decision-time planning: choosing one action by simulating from the present state.

The methods are in `mcts`, `rollout` and `cross_entropy`. Each fills a `tree`, values its leaves by
`playouts`, and sees the problem only as `dynamics`, which `subjects` makes from whatever a user
passes. `live` runs one for `dq.search`, and `playing` for `dq.learn`.
"""
