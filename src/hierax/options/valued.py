"""Options that are greedy on the heads of one Q-network."""

from typing import Any

import jax.numpy as jnp

from hierax.envs.layout import Observation
from hierax.experience.options import Options
from hierax.learners.qlearning import action_values
from hierax.module import Tensor, static


class GreedyOptions(Options):
    """Each runs for `max_length` steps."""

    network: Any
    representation: Any
    labels: tuple[str, ...] = static()
    max_length: int = static()

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels

    def preferences(self, observation: Observation) -> Tensor:
        return action_values(self.network, observation)

    def features(self, observation: Observation) -> Tensor:
        return self.representation(observation)


class ClimbingOptions(GreedyOptions):
    """Each stops where no action is expected to raise its potential (Machado et al. 2017)."""

    def should_stop(self, observation: Observation) -> Tensor:
        allowed = observation.mask[:, None]
        return jnp.where(allowed, self.preferences(observation), 0).max(-1) <= 0
