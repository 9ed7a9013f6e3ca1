"""The graph Laplacian's smoothest eigenvectors, by ALLO (Gomez et al. 2024)."""

from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from hierax.envs.layout import Layout, Observation
from hierax.experience.replay import Replay
from hierax.learners.adam import Adam
from hierax.learners.networks import Network, random_waves
from hierax.module import Module, Tensor, static, weighted_mean

LAG_DISCOUNT = 0.9
_LONGEST_LAG = 32
_DUAL_RATE, _BARRIER_RATE = 1e-4, 0.01


def draw_lags(available: Tensor, noise: Tensor) -> Tensor:
    """Lags k >= 1 with weight `LAG_DISCOUNT ** k`, renormalised over what the episode has left."""
    lags = jnp.log1p(-noise * (1 - LAG_DISCOUNT**available)) / np.log(LAG_DISCOUNT)
    return jnp.minimum(1 + lags.astype(jnp.int32), available)


def constraint_errors(u: Float[Array, "copy output"]) -> Float[Array, "output output"]:
    """The stopped gradient and the triangle put the outputs in order, which rules out rotations."""
    return jnp.tril(u.T @ jax.lax.stop_gradient(u) / len(u) - jnp.eye(u.shape[1]))


class LaplacianFit(Module):
    """Output 0 becomes the constant eigenvector."""

    online: Adam[Network]
    duals: Tensor
    barrier: Tensor
    violation: Tensor
    batch_size: int = static()

    @classmethod
    def create(
        cls,
        rng: np.random.Generator,
        layout: Layout,
        hidden: tuple[int, ...],
        outputs: int,
        batch_size: int,
    ) -> Self:
        # A wall is a cliff in every eigenvector, and a network needs short waves to draw one.
        waves = random_waves(rng, layout, count=64, highest=30)
        network = Network.create(rng, layout, hidden, outputs, waves=waves)
        zeros = (np.zeros((outputs, outputs), np.float32) for _ in range(2))
        return cls(Adam.start(network), next(zeros), np.float32(2), next(zeros), batch_size)

    @property
    def network(self) -> Network:
        return self.online.model

    def seen(self, observation: Observation) -> Self:
        return replace(self, online=self.online.holding(self.network.seen(observation)))

    def learn(self, walk: Replay, key: Tensor, rate: Tensor) -> Self:
        noise = jax.random.uniform(key, (self.batch_size, 3))
        rows = walk.draw(noise[:, :2])
        lags = draw_lags(walk.run_length(rows, _LONGEST_LAG), noise[:, 2])
        pairs = walk.observations(jnp.concatenate([rows, walk.later(rows, lags)]))

        def loss(network: Network) -> tuple[Tensor, tuple[Tensor, Tensor]]:
            now, later = jnp.split(network(pairs), 2)
            roughness = weighted_mean(jnp.square(now - later).sum(-1), lags > 0)
            # Two independent halves, because the square of one batch's error is biased.
            first, second = map(constraint_errors, jnp.array_split(now, 2))
            error, square = (first + second) / 2, first * second
            return roughness + (self.duals * error + self.barrier * square).sum(), (error, square)

        gradient, (error, square) = jax.grad(loss, has_aux=True)(self.network)
        violation = 0.9 * self.violation + 0.1 * square
        return replace(
            self,
            online=self.online.apply(gradient, rate),
            duals=jnp.clip(self.duals + _DUAL_RATE * error, -100, 100),
            barrier=jnp.minimum(self.barrier + _BARRIER_RATE * jax.nn.relu(violation).mean(), 1e4),
            violation=violation,
        )
