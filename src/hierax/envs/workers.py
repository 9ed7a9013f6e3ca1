"""Copies of a Gymnasium environment spread over worker processes."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import BrokenExecutor, Executor
from typing import Any

import jax
import loky
import numpy as np

from hierax.envs.copies import GymnasiumCopies, make_checked
from hierax.envs.layout import Layout, Observation
from hierax.envs.world import Outcome
from hierax.errors import EnvironmentFault

_copies: GymnasiumCopies
"""In a worker: its share of the copies."""


def start_worker(environment: dict[str, str] | None = None) -> Executor:
    """One fresh process. loky needs no main guard, and can send lambdas and a script's classes."""
    # loky would take 300 MB of growth for a leak and restart the process, with all its state lost.
    variables = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18", **(environment or {})}
    return loky.ProcessPoolExecutor(1, initializer=_follow, initargs=(os.getpid(),), env=variables)


def _follow(parent: int) -> None:
    """End this process when its parent is killed, so that it holds no lock or core."""

    def watch() -> None:
        while os.getppid() == parent:
            threading.Event().wait(0.2)
        os._exit(1)

    if multiprocessing.current_process().pid != parent:
        threading.Thread(target=watch, daemon=True).start()


class WorkerCopies:
    def __init__(
        self, make: Callable[[], Any], layout: Layout, step_cap: int, count: int, workers: int
    ) -> None:
        self.count = count
        self._shares = np.array_split(np.arange(count), min(workers, count))
        self._workers = [start_worker() for _ in self._shares]
        self._each(_open, ((make, layout, step_cap, len(share)) for share in self._shares))

    def reset(self, seeds: Sequence[int]) -> Observation:
        return self._joined("reset", np.asarray(seeds))

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        return self._joined("step", actions, active)

    def close(self) -> None:
        for worker in self._workers:
            try:
                worker.submit(_call, "close").exception()
            except BrokenExecutor:
                continue
            worker.shutdown()

    def _joined(self, method: str, *columns: np.ndarray) -> Any:
        calls = ((method, *(column[share] for column in columns)) for share in self._shares)
        return jax.tree.map(lambda *parts: np.concatenate(parts), *self._each(_call, calls))

    def _each(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Any]:
        futures = [w.submit(function, *call) for w, call in zip(self._workers, calls, strict=True)]
        try:
            return [future.result() for future in futures]
        except BrokenExecutor as error:
            raise EnvironmentFault("A process that stepped the environment died.") from error


def _open(make: Callable[[], Any], layout: Layout, step_cap: int, count: int) -> None:
    global _copies
    _copies = GymnasiumCopies([make_checked(make) for _ in range(count)], layout, step_cap)


def _call(method: str, *arguments: Any) -> Any:
    return getattr(_copies, method)(*arguments)
