"""A bonus for novelty, by random network distillation (Burda et al. 2018)."""

from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.learners.adam import Adam
from hierax.learners.networks import Network, Scaler
from hierax.learners.ppo import minibatches
from hierax.module import Module, Tensor, merge_leading, take

_OUTPUTS = 32


class Novelty(Module):
    target: Network
    predictor: Adam[Network]
    running_sum: Tensor
    """Each copy's discounted sum of bonuses, whose spread is the bonus's unit."""
    sums: Scaler

    @classmethod
    def create(
        cls, rng: np.random.Generator, layout: Layout, hidden: tuple[int, ...], copies: int
    ) -> Self:
        target, predictor = (
            Network.create(rng, layout, hidden, _OUTPUTS, table_scale=1.0) for _ in range(2)
        )
        return cls(target, Adam.start(predictor), np.zeros(copies, np.float32), Scaler.create(1))

    def error(self, predictor: Network, observation: Observation) -> Tensor:
        return jnp.square(predictor(observation) - self.target(observation)).sum(-1) / 2

    def visit(
        self, arrived: Observation, key: Tensor, rate: float, gamma: float, batches: int
    ) -> tuple[Self, Tensor]:
        """The (time, copy) bonuses of a rollout, and the predictor after one pass over it."""
        states = merge_leading(arrived)
        whitened = replace(self, target=self.target.seen(states))
        predictor = self.predictor.holding(
            replace(self.predictor.model, scaler=whitened.target.scaler)
        )
        bonus = whitened.error(predictor.model, states).reshape(arrived.mask.shape[:2])
        last, sums = jax.lax.scan(
            lambda total, b: (gamma * total + b,) * 2, self.running_sum, bonus
        )
        moments = self.sums.seen(sums[..., None])

        def distil(predictor: Adam[Network], rows: Tensor) -> tuple[Adam[Network], None]:
            return predictor.descend(
                lambda model: whitened.error(model, take(states, rows)).mean(), rate
            ), None

        predictor = jax.lax.scan(distil, predictor, minibatches(key, bonus.size, batches, 1))[0]
        return type(self)(whitened.target, predictor, last, moments), bonus / jnp.sqrt(
            moments.variance + 1e-12
        )
