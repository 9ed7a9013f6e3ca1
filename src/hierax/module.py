"""The base of every JAX value in hierax, and the small helpers that they share."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from hierax.storage import stored

type Tensor = Any
"""A NumPy or a JAX array. Compiled code takes either."""


class Module(eqx.Module):
    """A frozen pytree that can be saved. Every field is an array, a pytree or `static()`."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        stored(cls)

    # Equinox builds a pytree for each method that is looked up, which costs more than a step.
    __getattribute__ = object.__getattribute__


def static(**kwargs: Any) -> Any:
    """A field that is fixed at compile time."""
    return eqx.field(static=True, **kwargs)


def draw_key(rng: np.random.Generator) -> np.ndarray:
    """A JAX key. A run's only source of randomness is a NumPy generator, which is easy to save."""
    return rng.integers(2**32, size=2, dtype=np.uint32)


def select[T](condition: Tensor, if_true: T, if_false: T) -> T:
    """`where` over two pytrees whose leading axes are those of `condition`."""

    def choose(first: Tensor, second: Tensor) -> Tensor:
        trailing = (1,) * (jnp.ndim(first) - condition.ndim)
        return jnp.where(condition.reshape(condition.shape + trailing), first, second)

    return jax.tree.map(choose, if_true, if_false)


def take[T](tree: T, index: Any) -> T:
    return jax.tree.map(lambda leaf: leaf[index], tree)


def merge_leading[T](tree: T) -> T:
    """(time, copy, ...) to (time * copy, ...)."""
    return jax.tree.map(lambda x: x.reshape(x.shape[0] * x.shape[1], *x.shape[2:]), tree)


def pick(rows: Tensor, column: Tensor) -> Tensor:
    """`rows[..., column]`, with one column for each row."""
    chosen = jnp.arange(rows.shape[-1]) == column[..., None]
    return (chosen & rows).any(-1) if rows.dtype == bool else jnp.where(chosen, rows, 0).sum(-1)


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / jnp.maximum(weights.sum(), 1e-8)


def in_batches(function: Callable[[Any], Any], rows: Any, size: int = 2048) -> Any:
    """Apply a batched function to any number of rows, with one shape and bounded memory."""
    count = len(jax.tree.leaves(rows)[0])
    size = min(size, 1 << max(count - 1, 0).bit_length())
    parts = [
        jax.device_get(function(take(rows, np.arange(start, start + size) % count)))
        for start in range(0, count, size)
    ]
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)


def compiled(module: Module, method: Callable[..., Any]) -> Callable[..., Any]:
    """For many small calls: flattening a tree costs more than a small network, so it is done once."""
    leaves, structure = jax.tree.flatten(module)
    leaves = [leaf if isinstance(leaf, jax.Array) else jax.device_put(leaf) for leaf in leaves]
    return functools.partial(_compiled(structure, method), leaves)


@functools.lru_cache(maxsize=64)
def _compiled(structure: Any, method: Callable[..., Any]) -> Callable[..., Any]:
    return jax.jit(lambda leaves, *inputs: method(structure.unflatten(leaves), *inputs))


_call = jax.jit(lambda model, inputs: model(inputs))


def evaluate(model: Any, inputs: Any) -> Any:
    """A module's outputs for any number of rows, in NumPy."""
    model = jax.device_put(model)
    return in_batches(lambda batch: _call(model, batch), inputs)
