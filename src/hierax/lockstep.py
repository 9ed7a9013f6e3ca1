"""Many seeds under `vmap`, with no method knowing of it.

Each run has a thread and its ordinary code. When all of them wait in a `jit` of this module, the
calls that match are made as one. A small network leaves a GPU idle, so that costs little more.
"""

import functools
import inspect
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

_thread = threading.local()


def jit(*static: str, donate: str | None = None) -> Callable[[Callable[..., Any]], Any]:
    """`jax.jit` for the functions that a run spends its time in. Arguments are positional."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        alone = jax.jit(function, static_argnames=static, donate_argnames=donate)
        names = list(inspect.signature(function).parameters)

        @functools.wraps(function)
        def call(*arguments: Any) -> Any:
            cohort = getattr(_thread, "cohort", None)
            if cohort is None:
                return alone(*arguments)
            traced = dict(zip(names, arguments, strict=True))
            fixed = tuple((name, traced.pop(name)) for name in static)
            leaves, structure = jax.tree.flatten(traced)
            shapes = tuple(getattr(leaf, "shape", ()) for leaf in leaves)
            return cohort.call(_Kind(function, fixed, structure, shapes), leaves)

        return call

    return decorate


def in_lockstep[T](tasks: Sequence[Callable[[], T]]) -> list[Future[T]]:
    """Run the tasks to their ends. One that ends early, or raises, holds up no other."""
    cohort = _Cohort(len(tasks))

    def run(task: Callable[[], T]) -> T:
        _thread.cohort = cohort
        try:
            return task()
        finally:
            cohort.leave()

    with ThreadPoolExecutor(len(tasks)) as threads:
        return [threads.submit(run, task) for task in tasks]


class _Kind(NamedTuple):
    function: Callable[..., Any]
    fixed: tuple[tuple[str, Any], ...]
    structure: Any
    shapes: tuple[tuple[int, ...], ...]


class _Cohort:
    def __init__(self, size: int) -> None:
        self._size = self._busy = size
        self._waiting: dict[_Kind, list[tuple[list[Any], Future[Any]]]] = {}
        self._lock = threading.Lock()

    def call(self, kind: _Kind, leaves: list[Any]) -> Any:
        result: Future[Any] = Future()
        with self._lock:
            self._waiting.setdefault(kind, []).append((leaves, result))
        self.leave()
        return result.result()

    def leave(self) -> None:
        """The last thread to stop working makes a call: the rarest, so that stragglers catch up."""
        with self._lock:
            self._busy -= 1
            if self._busy or not self._waiting:
                return
            kind = min(self._waiting, key=lambda kind: len(self._waiting[kind]))
            inputs, results = zip(*self._waiting.pop(kind), strict=True)
            self._busy = len(results)
        try:
            # Filled up with repeats, so that there is one size to compile.
            outputs = _stacked(kind)((inputs * self._size)[: self._size])
        except Exception as error:
            for result in results:
                result.set_exception(error)
        else:
            for result, output in zip(results, outputs, strict=False):
                result.set_result(output)


@functools.lru_cache(maxsize=64)
def _stacked(kind: _Kind) -> Callable[..., Any]:
    def one(leaves: list[Any]) -> Any:
        return kind.function(**jax.tree.unflatten(kind.structure, leaves), **dict(kind.fixed))

    def every(inputs: Sequence[list[Any]]) -> list[Any]:
        outputs = jax.vmap(one)([jnp.stack(column) for column in zip(*inputs, strict=True)])
        leaves, structure = jax.tree.flatten(outputs)
        rows = zip(*map(jnp.unstack, leaves), strict=True)
        return [jax.tree.unflatten(structure, row) for row in rows]

    return jax.jit(every)
