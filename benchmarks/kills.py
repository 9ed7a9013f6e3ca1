"""`kill -9` at 50 random moments. The run must end just as one that was left alone."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

KILLS = 50
TRAIN = "train four-rooms --method ppo --steps 3000000 --eval-every 4096 --out"


def train(out, seconds=None):
    """Whether it finished. On a timeout, `subprocess` sends SIGKILL."""
    line = [sys.executable, "-m", "hierax", *TRAIN.split(), out]
    try:
        subprocess.run(line, timeout=seconds, check=True, capture_output=True)
    except subprocess.TimeoutExpired:
        return False
    return True


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken, rng = Path(scratch, "whole"), Path(scratch, "broken"), random.Random(0)
        train(whole)
        kills = sum(not train(broken, rng.uniform(1, 4)) for _ in range(KILLS))
        train(broken)
        same = len({(folder / "curve.csv").read_bytes() for folder in (whole, broken)}) == 1
    print(f"After {kills} kills, the curve {'is the same' if same else 'differs'}.")
    sys.exit(not same)
