"""Steps to a threshold, on seeds that no default was tuned on. Name some benchmarks, or run them all."""

import sys

from common import NOISY, RESULTS, SEEDS, public_map

import hierax


def returns(threshold, **settings):
    return {"measure": "mean_return", "threshold": threshold, **settings}


def until(success, every, **settings):
    return {"threshold": success, "stop_at_success": success, "eval_every": every, **settings}


CARTPOLE = returns(475, success_return=475, stop_at_success=1, eval_every=2000, eval_episodes=20)
CTF = {"eval_episodes": 500}
BENCHMARKS = {
    "four-rooms": ("four-rooms", {"snac-paper": hierax.SNAC(paper=True)} | {name: name for name in ("snac", "ppo", "ppo-repeat", "random-options")}, 200_000, until(0.9, 2000)),
    "ctf-ppo": ("ctf", ["ppo"], 1_000_000, until(0.6, 10_000, **CTF)),
    "ctf-snac": ("ctf", ["snac"], 2_000_000, until(0.55, 20_000, **CTF)),
    "ctf-landmarks": ("ctf", ["landmarks"], 150_000, until(0.6, 5000, **CTF)),
    "cartpole": ("CartPole-v1", ["ppo", "dqn", "landmarks"], 100_000, CARTPOLE),
    "key-shown": ("key-lock", ["unified-hrl"], 200_000, until(0.95, 8000, eval_episodes=100)),
    "key-hidden": ("key-lock", ["unified-hrl"], 200_000, until(0.95, 8000, eval_episodes=100, env_kwargs={"hide_key": True})),
    "GridRoom-16": (None, ["landmarks"], 9000, until(0.9, 300, env_kwargs=NOISY)),
    "GridRoom-64": (None, ["landmarks"], 30_000, until(0.9, 1000, env_kwargs=NOISY)),
    "ramesh_maze": (None, ["landmarks"], 30_000, until(0.9, 300, env_kwargs=NOISY)),
    "parr_mini_maze": (None, ["landmarks"], 30_000, until(0.9, 500, env_kwargs=NOISY)),
    "GridMaze-19": (None, ["landmarks"], 9000, until(0.9, 100, env_kwargs=NOISY)),
    "taxi": ("Taxi-v4", ["landmarks"], 5000, returns(7, eval_every=500, eval_episodes=50)),
    "mountain-car": ("MountainCar-v0", ["landmarks"], 21_000, until(0.9, 700, eval_episodes=20)),
    "mountain-car-return": ("MountainCar-v0", ["landmarks"], 50_000, returns(-120, eval_every=5000, eval_episodes=20)),
}  # fmt: skip

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        env, methods, steps, settings = BENCHMARKS[name]
        env = env or public_map(name)
        comparison = hierax.compare(
            env, methods, SEEDS, steps=steps, out=RESULTS / name, **settings
        )
        print(f"\n{name}\n{comparison}")
        print("each seed:", [row["steps_to_threshold"] for row in comparison.rows], flush=True)
