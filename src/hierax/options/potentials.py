"""Options that are trained off-policy to climb a potential: the reward is f(s') - f(s)."""

from dataclasses import replace
from typing import Any, Self

import jax
import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.experience.replay import Replay
from hierax.learners.networks import Network, random_waves
from hierax.learners.qlearning import QLearner, output_count
from hierax.module import Module, Tensor, evaluate, static

_TARGET_RATE = 0.2


def standardised(potentials: Network, sample: Observation) -> Network:
    """Each output scaled to unit variance. A constant one stays constant."""
    spread = evaluate(potentials, sample).std(0)
    return potentials.projected(np.diag(np.where(spread > 1e-6, 1 / np.maximum(spread, 1e-6), 0)))


def climbing_learner(
    rng: np.random.Generator, layout: Layout, count: int, hidden: tuple[int, ...], may_stop: bool
) -> QLearner:
    outputs, waves = (
        output_count(count, layout.actions),
        random_waves(rng, layout, count=16, highest=8),
    )
    network = Network.create(rng, layout, hidden, outputs, output_gain=0.01, waves=waves)
    return QLearner.create(network, may_stop)


class ClimbingFit(Module):
    potentials: Any
    q: QLearner
    gamma: float = static()
    batch_size: int = static()

    def learn(self, walk: Replay, key: Tensor, rate: Tensor) -> Self:
        batch = walk.read(walk.draw(jax.random.uniform(key, (self.batch_size, 2))))
        reward = self.potentials(batch.arrived) - self.potentials(batch.observation)
        discount = batch.discount(self.gamma)[:, None]
        return replace(self, q=self.q.update(batch, reward, discount, rate, _TARGET_RATE))
