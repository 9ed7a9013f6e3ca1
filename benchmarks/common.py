"""What the benchmarks share: the public maps, and results that survive an interruption."""

import json
import os
import sys
from pathlib import Path

RESULTS = Path(os.environ.get("HIERAX_RESULTS", "runs/benchmarks"))
SEEDS = range(100, 110)
"""Defaults were tuned on seeds below 100."""
NOISY = {"observation": "position", "noise": 0.15}


def returns(threshold, **settings):
    return {"measure": "mean_return", "threshold": threshold, **settings}


def until(success, **settings):
    return {"threshold": success, "stop_at_success": success, **settings}


def public_map(name):
    """A map from the folder that HIERAX_MAPS names. docs/environments.md lists its sources."""
    if "HIERAX_MAPS" not in os.environ:
        sys.exit("Set HIERAX_MAPS to the folder of public maps: see docs/environments.md.")
    return str(next(Path(os.environ["HIERAX_MAPS"]).glob(f"*/{name}.txt")))


def remembered(name, measure):
    """`measure()`, unless an earlier run has left its result."""
    path = RESULTS / f"{name}.json"
    if not path.exists():
        result = json.dumps(measure())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(result)
    return json.loads(path.read_text())
