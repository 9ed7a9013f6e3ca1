"""The papers' methods on their own tasks: steps to a threshold. Name some benchmarks, or run them all."""

import sys

from common import RESULTS, SEEDS, public_map, returns, until

import hierax

ROOMS = {"snac-paper": hierax.SNAC(paper=True)} | {
    name: name for name in ("snac", "ppo", "ppo-repeat", "random-options")
}
KEYS = {
    "unified-hrl": "unified-hrl",
    "dqn": "dqn",
    "dqn-tuned": hierax.DQN(n_step=1, epsilon=0.3, gamma=0.95, waves=32),
}
BENCHMARKS = {
    "four-rooms": ("four-rooms", ROOMS, 200_000, until(0.9, eval_every=2000)),
    "ctf-ppo": ("ctf", ["ppo"], 1_000_000, until(0.6, eval_every=10_000, eval_episodes=500)),
    "ctf-snac": ("ctf", ["snac"], 2_000_000, until(0.55, eval_every=20_000, eval_episodes=500)),
    "key-shown": ("key-lock", KEYS, 200_000, until(0.95, eval_every=8000, eval_episodes=100)),
    "key-hidden": ("key-lock", ["unified-hrl"], 200_000, until(0.95, eval_every=8000, eval_episodes=100, env_kwargs={"hide_key": True})),
    "picture": (lambda: public_map("GridRoom-16"), ["landmarks"], 12_000, until(0.9, eval_every=400, eval_episodes=10, env_kwargs={"observation": "picture", "noise": 11})),
    "mountain-car": ("MountainCar-v0", ["landmarks"], 50_000, returns(-120, success_return=-120, stop_at_success=1, eval_every=5000, eval_episodes=20)),
}  # fmt: skip

if __name__ == "__main__":
    for name in sys.argv[1:] or BENCHMARKS:
        env, methods, steps, settings = BENCHMARKS[name]
        env = env() if callable(env) else env
        found = hierax.compare(env, methods, SEEDS, steps=steps, out=RESULTS / name, **settings)
        print(f"\n{name}\n{found}")
        print("each seed:", [row["steps_to_threshold"] for row in found.rows], flush=True)
