"""What `landmarks`' graph is good for after the first success, and what it costs as it grows."""

import sys

import numpy as np
from common import NOISY, SEEDS, public_map, remembered
from scipy.sparse import csgraph, csr_array

import hierax
from hierax.envs.source import find_env

MAZES = {"GridRoom-16": 300, "GridRoom-64": 1000, "ramesh_maze": 300, "parr_mini_maze": 500, "GridMaze-19": 100}  # fmt: skip


def steps_to_solve(path, seed, every, **settings):
    run = hierax.train(path, steps=40_000, seed=seed, eval_every=every, eval_episodes=20, stop_at_success=0.9, **settings)  # fmt: skip
    return run.summary["steps"] if run.summary["success_rate"] >= 0.9 else np.inf


def routes():
    """The route's length over the shortest, after twice the steps that solved the maze."""
    for name, every in MAZES.items():
        path = public_map(name)
        world = find_env(path).world
        cell, action = np.indices(world.moves.shape)
        links = csr_array((np.ones(cell.size), (cell.ravel(), world.moves[cell, action].ravel())))
        shortest = csgraph.dijkstra(links, indices=world.starts[0], unweighted=True)[world.kinds == 2].min()  # fmt: skip
        solved = np.median([steps_to_solve(path, seed, every, env_kwargs=NOISY) for seed in SEEDS])
        budget = int(2 * solved)
        runs = (hierax.train(path, steps=budget, seed=seed, eval_every=budget, env_kwargs=NOISY) for seed in SEEDS)  # fmt: skip
        ratios = [run.curve[-1]["mean_length"] / shortest for run in runs]
        yield f"{name}: at {budget} steps, median {np.median(ratios):.2f}, each {np.round(ratios, 2)}"


def new_goals(name="GridRoom-16"):
    """Explore with no goal, then solve a random far one with and without the graph."""
    path, rows = public_map(name), []
    cells = np.argwhere(find_env(path).world.floor)
    free = NOISY | {"goal": False, "time_limit": 400}
    for seed in SEEDS:
        explored = hierax.train(path, steps=4000, seed=seed, env_kwargs=free, eval_episodes=0)
        goal = cells[np.random.default_rng(seed).integers(len(cells) // 2, len(cells))]
        task = NOISY | {"goal_at": goal.tolist(), "time_limit": 400}
        costs = [steps_to_solve(path, seed, 50, env_kwargs=task, options=given) for given in (None, explored.options)]  # fmt: skip
        agent, env = explored.agent(), hierax.make_env(path, **free)
        rows.append([*costs, np.mean([arrives(agent, env, cell) for cell in cells[seed % 5 :: 5]])])
    scratch, reused, reached = np.transpose(rows)
    yield f"from scratch {np.median(scratch)} {scratch}, with the graph {np.median(reused)} {reused}"
    yield f"reach arrives at {np.median(reached):.3f} of the cells, and at least {reached.min():.3f}"


def arrives(agent, env, cell):
    try:
        agent.reach(cell.astype(np.float32))
    except hierax.UsageError:
        return False
    observation, ended = env.reset(seed=0)[0], False
    while not ended and np.abs(observation - cell).max() >= 0.5:
        observation, _, _, ended, _ = env.step(agent.act(observation))
    return not ended


def scaling():
    """Microseconds a step, the world's own included, while the graph grows to cover a maze."""
    for size in (41, 126, 401):
        world = {"size": size, "observation": "position", "goal": False, "time_limit": 10**6}
        cells = int(find_env("maze", world).world.floor.sum())
        hierax.train("maze", steps=300, env_kwargs=world, eval_episodes=0)
        summary = hierax.train("maze", steps=3 * cells, env_kwargs=world, eval_episodes=0).summary
        cost = 1e6 * summary["wall_seconds"] / summary["steps"]
        yield f"a maze of {cells:,} cells: {cost:.0f} us a step. {summary['notes'][0]}"


if __name__ == "__main__":
    for name in sys.argv[1:] or ("routes", "new_goals", "scaling"):
        print(*remembered(f"graph/{name}", lambda: list(globals()[name]())), sep="\n", flush=True)  # noqa: B023
