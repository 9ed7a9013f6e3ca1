"""`landmarks` beside the tuned flat methods. Name some tasks, or run them all.

Its defaults were chosen on the first half of the tasks, and never on the second.
"""

import sys
from typing import NamedTuple

from common import NOISY, RESULTS, SEEDS, public_map, returns, until
from worlds import DeepSea, Hanoi, Puck

import hierax

FLAT = {
    "ppo": "ppo",
    "ppo-rnd": "ppo-rnd",
    "dqn": hierax.DQN(waves=32),
    "dceo": hierax.DCEO(waves=32),
}


class Task(NamedTuple):
    env: object
    """None for the public map of the task's name."""
    settings: dict
    every: int
    """Steps between two evaluations of landmarks."""
    budget: int
    flat_budget: int
    flat_seeds: int = 3


SOLVE = until(0.9, eval_episodes=20)
MAZE = SOLVE | {"env_kwargs": NOISY}
TUNED_ON = {
    "GridRoom-16": Task(None, MAZE, 300, 9000, 100_000, 10),
    "GridRoom-64": Task(None, MAZE, 1000, 30_000, 300_000, 10),
    "Taxi": Task("Taxi-v4", returns(7, eval_episodes=50), 500, 7000, 100_000),
    "MountainCar": Task("MountainCar-v0", SOLVE, 700, 21_000, 100_000),
    "CartPole": Task(
        "CartPole-v1",
        returns(475, success_return=475, stop_at_success=1, eval_episodes=20),
        3000,
        90_000,
        100_000,
        10,
    ),
    "ctf": Task("ctf", until(0.6, eval_episodes=500), 4000, 120_000, 200_000, 10),
    "DoorKey-8x8": Task("MiniGrid-DoorKey-8x8-v0", SOLVE, 10_000, 150_000, 120_000),
    "Puck": Task(Puck, SOLVE | {"env_kwargs": {"inertia": 0.7}}, 1000, 30_000, 100_000),
}
HELD_OUT = {
    "GridMaze-19": Task(None, MAZE, 50, 9000, 50_000, 10),
    "ramesh_maze": Task(None, MAZE, 300, 30_000, 100_000, 10),
    "parr_mini_maze": Task(None, MAZE, 500, 30_000, 250_000, 10),
    "four_rooms_firewall": Task(None, returns(0.9, eval_episodes=20), 200, 3000, 100_000),
    "FrozenLake8x8": Task("FrozenLake8x8-v1", until(0.7, eval_episodes=50), 4000, 60_000, 100_000),
    "Acrobot": Task("Acrobot-v1", SOLVE, 2000, 40_000, 60_000),
    "DeepSea-30": Task(DeepSea, SOLVE, 2000, 60_000, 100_000),
    "Hanoi-6": Task(Hanoi, SOLVE, 500, 20_000, 100_000),
    "KeyCorridorS3R1": Task("MiniGrid-KeyCorridorS3R1-v0", SOLVE, 3000, 60_000, 60_000),
    "Dynamic-Obstacles-6x6": Task("MiniGrid-Dynamic-Obstacles-6x6-v0", SOLVE, 4000, 40_000, 60_000),
}  # fmt: skip
TASKS = TUNED_ON | HELD_OUT


def measure(name, with_flat=True):
    task = TASKS[name]
    env, shared = task.env or public_map(name), {"out": RESULTS / "suite" / name, **task.settings}
    found = hierax.compare(
        env, ["landmarks"], SEEDS, steps=task.budget, eval_every=task.every, **shared
    )
    if with_flat:
        every, seeds = (
            max(task.every, task.flat_budget // (25 if task.flat_seeds > 3 else 10)),
            SEEDS[: task.flat_seeds],
        )
        found = hierax.compare(env, FLAT, seeds, steps=task.flat_budget, eval_every=every, **shared)
    cells = []
    for seeds in found.groups().values():
        arrivals, budget = found.arrivals(seeds), seeds[0].summary["budget"]
        median = (
            f"{arrivals.median / 1000:.1f}k"
            if arrivals.median <= budget
            else f"> {budget // 1000}k"
        )
        cells.append(f"{median} ({arrivals.arrived}/{len(seeds)})")
    ours = [row["steps_to_threshold"] for row in found.rows if row["method"] == "landmarks"]
    return f"| {name} | {' | '.join(cells)} | {ours} {found.failures or ''}"


if __name__ == "__main__":
    print(f"| Task | landmarks | {' | '.join(FLAT)} | each seed of landmarks")
    for name in [word for word in sys.argv[1:] if word != "--alone"] or TASKS:
        print(measure(name, "--alone" not in sys.argv), flush=True)
