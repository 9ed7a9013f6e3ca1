"""A search for slow corners: `python sweep.py [latency] [methods] [tools] [scaling]`."""

import functools
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from worlds import Wide

import hierax
from hierax.settings import METHODS

PICTURE = {"observation": "picture", "size": 11}


def seconds(call, *arguments, **settings):
    started = time.perf_counter()
    call(*arguments, **settings)
    return time.perf_counter() - started


def command(*words):
    line = [Path(sys.executable).with_name("hierax"), *map(str, words)]
    return seconds(subprocess.run, line, check=True, capture_output=True)


def latency(scratch):
    yield "Measure", "Median"
    yield "`hierax --help`", f"{np.median([command('--help') for _ in range(7)]):.2f} s"
    for method in ("landmarks", "ppo", "dqn", "snac"):
        # It prints as its first round of steps ends, so this is a little after the first step.
        line = f"import hierax; hierax.use_compilation_cache(); from hierax.api.train import specify; from hierax.runs.session import Session; Session(specify('four-rooms', '{method}', None, None, None, {{}})).advance()"
        times = [seconds(subprocess.run, [sys.executable, "-c", line], check=True) for _ in range(4)]  # fmt: skip
        yield f"start to the first round of `{method}`, run again", f"{np.median(times[1:]):.1f} s"
    for method in ("landmarks", "ppo", "dqn"):
        agent = hierax.train("MountainCar-v0", method, steps=1024, eval_episodes=0).agent()
        act = functools.partial(agent.act, hierax.make_env("MountainCar-v0").reset(seed=0)[0])
        cost = np.median(timeit.repeat(act, number=1000, repeat=7))
        yield f"`agent.act` of `{method}` on MountainCar", f"{1000 * cost:.0f} µs"


def methods(scratch):
    """Seconds for 20,480 steps, or 2,048 with pictures of a small maze."""
    yield "Method", "`four-rooms`, command", "again, cached", "`CartPole-v1`", "pictures"
    for name in METHODS:
        flags = "four-rooms", "--method", name, "--steps", 20_480, "--out"
        train = functools.partial(seconds, hierax.train, method=name, eval_episodes=0)
        times = [command("train", *flags, scratch / f"{name}-{turn}") for turn in range(2)]
        times += [train("CartPole-v1", steps=20_480)]
        times += [train("maze", steps=2048, env_kwargs=PICTURE)]
        yield f"`{name}`", *(f"{time:.0f}" for time in times)


def tools(scratch):
    """Seconds, on a maze and on one of ten times its area."""
    yield "Run", "resume and save", "`load`", "`eval`", "`report`"
    for method in ("landmarks", "ppo"):
        for size in (41, 131):
            out = scratch / f"{method}-maze-{size}"
            hierax.train("maze", method, steps=40_960, env_kwargs={"size": size}, out=out)
            again = seconds(hierax.train, "maze", steps=41_984, out=out, report=False)
            times = again, seconds(hierax.load, out), command("eval", out), command("report", out)
            yield f"`{method}`, {size}x{size}", *(f"{time:.2f}" for time in times)


def _train(env, method, steps, **settings):
    hierax.train(env, method, steps=steps, eval_episodes=0, **settings)


def _maze(method, steps, scale):
    _train("maze", method, steps, env_kwargs={"size": round(41 * scale**0.5)})


SCALED = {
    "steps, `ppo`": lambda x: _train("four-rooms", "ppo", 200_000 * x),
    "steps, `dqn`": lambda x: _train("four-rooms", "dqn", 50_000 * x),
    "steps, `landmarks`": lambda x: _train("four-rooms", "landmarks", 10_000 * x),
    "map area, `ppo`": lambda x: _maze("ppo", 100_000, x),
    "map area, `landmarks`": lambda x: _maze("landmarks", 20_000, x),
    "observation width, `ppo`": lambda x: _train(functools.partial(Wide, 100 * x), "ppo", 20_480),
    "observation width, `landmarks`": lambda x: _train(functools.partial(Wide, 100 * x), "landmarks", 5000),
    "options, `snac`": lambda x: _train("four-rooms", "snac", 50_000, num_options=6 * x, feature_width=64),
    "seeds, `compare`": lambda x: hierax.compare("four-rooms", ["ppo"], 2 * x, steps=100_000),
}  # fmt: skip


def _cost(name, scale):
    taken = seconds(SCALED[name], scale)
    # Not getrusage, whose peak is inherited from the parent.
    peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return f"{taken:.1f} s, {int(peak) // 1000} MB"


def scaling(scratch):
    """Each in a fresh process, compiling included."""
    yield "Ten times the", "Usual", "Ten times"
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name in SCALED:
            yield name, *pool.map(_cost, [name, name], [1, 10])


if __name__ == "__main__":
    for part in sys.argv[1:] or ("latency", "methods", "tools", "scaling"):
        with tempfile.TemporaryDirectory() as scratch:
            os.environ["XDG_CACHE_HOME"] = scratch  # so that a first command finds nothing compiled
            for index, row in enumerate(globals()[part](Path(scratch))):
                print("|", " | ".join(row), "|" + ("\n" + "| --- " * len(row) + "|") * (not index), flush=True)  # fmt: skip
        print()
