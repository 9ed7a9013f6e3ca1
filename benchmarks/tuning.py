"""The search that chose each method's defaults: six settings, on the same three seeds of four-rooms."""

import sys

from common import RESULTS

import hierax

LENGTHS = {"option_length": [4, 8, 16], "option_share": [0.15, 0.5]}
EXPLORING = {"n_step": [3, 8], "exploration_steps": [10_000, 40_000, 100_000]}
GRIDS = {
    "ppo": {"learning_rate": [1e-3, 3e-3, 1e-2], "entropy": [0.003, 0.01]},
    "ppo-repeat": {"hold": [2, 3, 4], "learning_rate": [3e-3, 1e-2]},
    "ppo-rnd": {"bonus_weight": [0.03, 0.1, 0.5], "predictor_rate": [1e-3, 1e-2]},
    "snac": LENGTHS,
    "random-options": LENGTHS,
    "sf-eigenoptions": LENGTHS,
    "successor-options": LENGTHS,
    "laplacian": LENGTHS,
    "covering": LENGTHS,
    "diayn": {"skill_entropy": [0.1, 0.3, 1], "option_share": [0.05, 0.15]},
    "dqn": EXPLORING,
    "dceo": EXPLORING,
}
TASK = {"steps": 120_000, "stop_at_success": 0.9, "eval_every": 4000}

if __name__ == "__main__":
    for method in sys.argv[1:] or GRIDS:
        out = RESULTS / "tuning" / method
        found = hierax.compare("four-rooms", [method], 3, grid=GRIDS[method], out=out, **TASK)
        for (_, label), seeds in found.groups().items():
            arrivals = found.arrivals(seeds)
            print(
                f"{label}: {arrivals.arrived} arrive, mean {arrivals.mean_bound:,.0f}", flush=True
            )
