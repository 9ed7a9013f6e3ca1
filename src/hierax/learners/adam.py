"""A model together with its optimiser's state."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax

from hierax.module import Module, Tensor
from hierax.storage import stored

stored(optax.ScaleByAdamState)


class Adam[Model](Module):
    model: Model
    moments: Any

    @classmethod
    def start(cls, model: Model) -> Self:
        zeros = (jax.tree.map(np.zeros_like, model) for _ in range(2))
        return cls(model, optax.ScaleByAdamState(np.int32(0), *zeros))

    @property
    def updates(self) -> Tensor:
        return self.moments.count

    def descend(
        self, loss: Callable[[Model], Tensor], rate: Tensor, max_norm: float | None = None
    ) -> Self:
        return self.apply(jax.grad(loss)(self.model), rate, max_norm)

    def apply(self, gradient: Model, rate: Tensor, max_norm: float | None = None) -> Self:
        if max_norm is not None:
            shrink = jnp.minimum(1, max_norm / (optax.tree.norm(gradient) + 1e-12))
            gradient = optax.tree.scale(shrink, gradient)
        direction, moments = optax.scale_by_adam(eps=1e-7).update(gradient, self.moments)
        return type(self)(optax.tree.add_scale(self.model, -rate, direction), moments)

    def holding(self, model: Model) -> Self:
        return type(self)(model, self.moments)
