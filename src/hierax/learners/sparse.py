"""Rafati and Noelle's k-winners-take-all network: a sparse code of Gaussian bumps."""

from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.errors import UsageError
from hierax.learners.layers import Dense
from hierax.learners.networks import Scaler
from hierax.module import Module, Tensor

HIDDEN, WINNERS = 256, 26
_CENTRES = np.linspace(-1.7, 1.7, 16, dtype=np.float32)
"""In deviations: one bump for each cell of a uniformly visited side of 16."""


class SparseNetwork(Module):
    scaler: Scaler
    bumps: Dense
    table: Tensor
    output: Dense

    @classmethod
    def create(cls, rng: np.random.Generator, layout: Layout, outputs: int) -> Self:
        if layout.image_shapes:
            raise UsageError("The kwta controller does not read images. Use controller='plain'.")

        def small(*shape: int) -> np.ndarray:
            return rng.uniform(-0.05, 0.05, shape).astype(np.float32)

        bumps = Dense(small(layout.value_count * len(_CENTRES), HIDDEN), small(HIDDEN))
        output = Dense(small(HIDDEN, outputs), small(outputs))
        return cls(
            Scaler.create(layout.value_count), bumps, small(layout.vocabulary, HIDDEN), output
        )

    def __call__(self, observation: Observation) -> Tensor:
        return self.output(self.hidden(observation))

    def hidden(self, observation: Observation) -> Tensor:
        gaps = (self.scaler(observation.values)[..., None] - _CENTRES) / (_CENTRES[1] - _CENTRES[0])
        inputs = self.bumps(jnp.exp(-(gaps**2) / 2).reshape(len(gaps), -1))
        inputs += jnp.asarray(self.table)[observation.codes].sum(1)
        threshold = jax.lax.top_k(jax.lax.stop_gradient(inputs), WINNERS + 1)[0][:, -2:].mean(1)
        above = inputs - threshold[:, None]
        return jax.nn.sigmoid(jnp.where(above > 0, above, jax.lax.stop_gradient(above)) - 1)

    def seen(self, observation: Observation) -> Self:
        return replace(self, scaler=self.scaler.seen(observation.values))
