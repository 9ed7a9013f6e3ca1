"""Options to the two ends of a Fiedler vector, one pair for each round of discovery."""

from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Observation
from hierax.experience.options import Options
from hierax.learners.networks import Network
from hierax.learners.qlearning import action_values
from hierax.module import Tensor, static
from hierax.options.directions import paired_names


class CoveringOptions(Options):
    """The networks of all rounds are stacked, so that adding a pair changes no shape."""

    potentials: Network
    controllers: Network
    thresholds: Tensor
    """(round, 2). An option stops at or above its own. That of a later round is minus infinity."""
    max_length: int = static()

    @classmethod
    def empty(cls, potentials: Network, controller: Network, rounds: int, max_length: int) -> Self:
        pair = potentials, controller
        potentials, controllers = jax.tree.map(lambda leaf: np.stack([leaf] * rounds), pair)
        return cls(potentials, controllers, np.full((rounds, 2), -np.inf, np.float32), max_length)

    def with_pair(
        self, index: int, potentials: Network, controller: Network, thresholds: np.ndarray
    ) -> Self:
        def put(stack: Tensor, leaf: Tensor) -> np.ndarray:
            stack = np.array(stack)
            stack[index] = leaf
            return stack

        old = self.potentials, self.controllers, self.thresholds
        new = jax.tree.map(put, old, (potentials, controller, thresholds))
        return replace(self, potentials=new[0], controllers=new[1], thresholds=new[2])

    @property
    def names(self) -> tuple[str, ...]:
        return paired_names("round", len(self.thresholds))

    def preferences(self, observation: Observation) -> Tensor:
        values = jax.vmap(lambda network: action_values(network, observation), out_axes=1)(
            self.controllers
        )
        return values.reshape(len(values), -1, values.shape[-1])

    def values(self, observation: Observation) -> Tensor:
        heights = jax.vmap(lambda network: network(observation), out_axes=1)(self.potentials)
        return heights.reshape(len(heights), -1)

    def features(self, observation: Observation) -> Tensor:
        return self.values(observation)[:, ::2]

    def should_stop(self, observation: Observation) -> Tensor:
        # With ties a strict threshold would select nothing, and rounding must not break a tie.
        return self.values(observation) >= jnp.ravel(self.thresholds) - 1e-4
