"""The walk-through of docs/icu-sepsis.md: `python -m benchmarks.logs_sepsis [EPISODES]`."""

import sys

import dynaq as dq
from benchmarks.logs_worlds import icu_sepsis

if __name__ == "__main__":
    world, clinicians = icu_sepsis()
    log = dq.record(world, clinicians, episodes=int(sys.argv[1]) if sys.argv[1:] else 100_000)

    def survival(policy):
        return dq.evaluate(world, {**clinicians, **policy}).start_value

    print(f"Clinicians: {survival({}):.3f}. Optimal: {dq.solve(world).start_value:.3f}.")

    plain = dq.fit(log, gamma=1, method="plain")
    claimed = dq.solve(plain.model).start_value
    print(f"The count model claims {claimed:.3f}, and delivers {survival(plain.policy):.3f}.\n")

    advice = dq.fit(log, gamma=1)
    print(advice)
    true = survival(advice.policy)
    print(f"\nThe advice delivers {true:.3f}, a true gain of {true - survival({}):.3f}.")
