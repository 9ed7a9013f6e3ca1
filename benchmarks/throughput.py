"""hierax beside rejax and Stable-Baselines3: `python throughput.py PEERS_PYTHON [RACE ...]`.

Each job runs in a fresh process with no compilation cache, and the jobs of a race take turns.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

ROUNDS = int(os.environ.get("ROUNDS", "3"))
PEERS = ("rejax", "sb3", "gym_cap")
RACES = {
    "grid": ("grid_hierax", "grid_hierax_over_options", "grid_rejax", "grid_sb3"),
    "seeds": ("seeds_hierax", "seeds_rejax_processes", "seeds_rejax_vmap"),
    "cartpole": ("cartpole_hierax", "cartpole_sb3"),
    "minigrid": ("minigrid_hierax", "minigrid_alone"),
    "dqn": ("dqn_hierax", "dqn_sb3"),
    "alien": ("alien_hierax", "alien_sb3"),
    "ctf": ("ctf_hierax", "ctf_gym_cap"),
}
GPU_RACES = {
    "one": ("grid_hierax", "grid_rejax"),
    "wide": ("wide_hierax", "wide_rejax"),
    "vmap": ("vmap_hierax", "vmap_rejax"),
}


def run(job, peers_python):
    python = peers_python if any(peer in job for peer in PEERS) else sys.executable
    with tempfile.TemporaryDirectory() as scratch:
        fresh = os.environ | {"JAX_COMPILATION_CACHE_DIR": scratch, "TMPDIR": scratch}
        command = [python, Path(__file__).with_name("contenders.py"), job]
        output = subprocess.run(command, env=fresh, stdout=subprocess.PIPE, check=True).stdout
    return json.loads(output.splitlines()[-1])


if __name__ == "__main__":
    peers, *races = sys.argv[1:]
    print(
        "| Job | Steps a second | Range | hierax / this | Start-up, s | Peak MB |\n"
        + "| --- " * 6
        + "|"
    )
    for race in races or RACES:
        jobs = (RACES | GPU_RACES)[race]
        rounds = np.array([[run(job, peers) for job in jobs] for _ in range(ROUNDS)])
        medians = np.median(rounds, axis=0)
        for job, (speed, start, peak), speeds in zip(jobs, medians, rounds[..., 0].T, strict=True):
            cells = f"{speed:,.0f} | {speeds.min():,.0f} to {speeds.max():,.0f} | {medians[0, 0] / speed:.2f}"
            print(f"| {job.replace('_', ' ')} | {cells} | {start:.1f} | {peak:,.0f} |", flush=True)
