"""The one Q-learner: double Q with a target network, and a head for each reward that it serves."""

from dataclasses import replace
from typing import Any, Self

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from hierax.envs.layout import Observation
from hierax.envs.world import draw_from
from hierax.experience.controller import Chooser
from hierax.experience.options import best_allowed
from hierax.experience.policy import Transition
from hierax.learners.adam import Adam
from hierax.module import Module, Tensor, pick, static, weighted_mean

SAMPLING_EPSILON = 0.05
"""Of a saved Q-learner that is asked not to be greedy."""


def action_values(network: Any, observation: Observation) -> Float[Array, "copy head action"]:
    """Dueling heads (Wang et al. 2016): each has an output for the state, then one an action."""
    copies, actions = observation.mask.shape
    outputs = network(observation).reshape(copies, -1, actions + 1)
    return outputs[..., :1] + outputs[..., 1:] - outputs[..., 1:].mean(-1, keepdims=True)


def output_count(heads: int, actions: int) -> int:
    return heads * (actions + 1)


def double_q_target(
    reward: Float[Array, "copy head"],
    discount: Float[Array, "copy head"],
    online_next: Float[Array, "copy head action"],
    target_next: Float[Array, "copy head action"],
    allowed_next: Bool[Array, "copy action"],
    may_stop: bool,
) -> Float[Array, "copy head"]:
    """Van Hasselt et al. 2016. An option that `may_stop` never takes a negative continuation."""
    value = pick(target_next, best_allowed(online_next, allowed_next[:, None]))
    return reward + discount * (jnp.maximum(value, 0) if may_stop else value)


class EpsilonGreedy(Chooser):
    network: Any
    epsilon: Tensor

    def __call__(self, observation: Observation, noise: Tensor) -> Tensor:
        best = best_allowed(action_values(self.network, observation)[:, 0], observation.mask)
        return jnp.where(noise[:, 0] < self.epsilon, draw_from(observation.mask, noise[:, 1]), best)

    def acting(self, greedy: bool) -> Self:
        return replace(self, epsilon=jnp.float32(0 if greedy else SAMPLING_EPSILON))


class QLearner(Module):
    online: Adam[Any]
    target: Any
    may_stop: bool = static(default=False)

    @classmethod
    def create(cls, network: Any, may_stop: bool = False) -> Self:
        return cls(Adam.start(network), network, may_stop)

    @property
    def network(self) -> Any:
        return self.online.model

    def seen(self, observation: Observation) -> Self:
        network = self.network.seen(observation)
        target = replace(self.target, scaler=network.scaler)
        return replace(self, online=self.online.holding(network), target=target)

    def rescaled(self, factor: Tensor) -> Self:
        online = self.online.holding(self.network.rescaled(factor))
        return replace(self, online=online, target=self.target.rescaled(factor))

    def update(
        self, batch: Transition, reward: Tensor, discount: Tensor, rate: Tensor, target_rate: float
    ) -> Self:
        """One step on a batch. `reward` and `discount` are (copy, head), in place of the batch's."""
        online_next, target_next = (
            action_values(network, batch.arrived) for network in (self.network, self.target)
        )
        target = double_q_target(
            reward, discount, online_next, target_next, batch.arrived.mask, self.may_stop
        )

        def loss(network: Any) -> Tensor:
            taken = pick(action_values(network, batch.observation), batch.action[:, None])
            # Not Huber's loss, which learns a median: it would ignore a rare fall or a rare prize.
            return weighted_mean(jnp.square(taken - target).sum(-1), batch.duration > 0)

        online = self.online.descend(loss, rate, max_norm=10)
        return replace(self, online=online, target=follow(self.target, online.model, target_rate))


def follow[T](target: T, online: T, rate: float) -> T:
    """Move a target network a share of the way. Fixed inputs, which are equal, stay exact."""
    return jax.tree.map(lambda old, new: old + rate * (new - old), target, online)
