"""Problems from the textbook, and standard test problems."""

ENTRIES = {
    "gridworld": ("gridworlds:gridworld", "The 5 x 5 grid with two jumps (Figure 3.2)"),
    "small-gridworld": ("gridworlds:small_gridworld", "Reach either corner (Figure 4.1)"),
    "windy": ("gridworlds:windy", "A grid with a crosswind (Example 6.5)"),
    "cliff": ("gridworlds:cliff", "A walk along a cliff (Example 6.6)"),
    "car-rental": ("operations:car_rental", "Move cars between two lots (Example 4.2)"),
    "gambler": ("gambling:gambler", "Stake on coin flips to reach 100 (Example 4.3)"),
    "blackjack": ("gambling:blackjack", "Hit or stick, with an infinite deck (Example 5.1)"),
    "racetrack": ("racetrack:racetrack", "Drive round a turn (Exercise 5.12, Example 8.6)"),
    "random-walk": ("chains:random_walk", "A chain for prediction (Examples 6.2 and 7.1)"),
    "maximization-bias": ("chains:maximization_bias", "Noise that looks like gain (Figure 6.5)"),
    "branching": ("random_tasks:branching_task", "A random episodic task (Figure 8.8)"),
    "access-control": ("operations:access_control", "Admit customers to servers (Example 10.2)"),
    "forest": ("chains:forest", "Cut a forest, or wait and risk fire"),
    "inventory": ("operations:inventory", "Order stock against random demand"),
    "river-swim": ("chains:river_swim", "A far reward upstream, which needs exploration"),
    "garnet": ("random_tasks:garnet", "A random MDP of any size"),
}
