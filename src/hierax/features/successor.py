"""Successor features of the uniform random policy (SNAC, section 3.2)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from hierax.envs.layout import Layout, Observation
from hierax.envs.world import draw_from
from hierax.experience.replay import Replay
from hierax.features.encoder import seen
from hierax.learners.adam import Adam
from hierax.learners.layers import Dense
from hierax.learners.networks import Network
from hierax.learners.qlearning import follow, output_count
from hierax.module import Module, Tensor, pick, static, weighted_mean

_TARGET_RATE = 0.2


class Successor(Module):
    """psi(s, a), laid out as the Q-learner's dueling heads, with one head a feature."""

    network: Network
    actions: int = static()
    dueling: bool = static()

    def __call__(self, observation: Observation) -> Float[Array, "copy feature action"]:
        return self._heads(self.network(observation))

    def _heads(self, outputs: Tensor) -> Tensor:
        outputs = outputs.reshape(*outputs.shape[:-1], -1, self.actions + 1)
        state, advantage = outputs[..., :1], outputs[..., 1:]
        if not self.dueling:
            return advantage
        return state + advantage - advantage.mean(-1, keepdims=True)  # Eq. 12

    def of_states(self) -> Network:
        """psi_V(s): the mean over actions."""
        return self._mapped(lambda psi: psi.mean(-1))

    def along(self, directions: Float[np.ndarray, "option feature"]) -> Network:
        """psi(s, a) . w for each direction w, as a Q-network with one head an option."""

        def project(psi: Tensor) -> Tensor:
            values = np.einsum("of,...fa->...oa", directions, psi)
            heads = np.concatenate([values.mean(-1, keepdims=True), values], axis=-1)
            return heads.reshape(*heads.shape[:-2], -1)

        return self._mapped(project)

    def _mapped(self, linear: Callable[[Tensor], Tensor]) -> Network:
        """Fold a linear map of psi into the last layer, so that acting never computes psi."""
        output = jax.device_get(self.network.layers[-1])
        folded = (
            linear(self._heads(part)).astype(np.float32) for part in (output.weight, output.bias)
        )
        return self.network.with_output(Dense(*folded))


def successor_target(
    phi_next: Float[Array, "copy feature"],
    psi_next: Float[Array, "copy feature action"],
    next_actions: Bool[Array, "copy action"],
    discount: Float[Array, " copy"],
) -> Float[Array, "copy feature"]:
    """Eq. 13. With all of the next actions, their mean is the dueling head's psi_V."""
    weights = next_actions / next_actions.sum(-1, keepdims=True)
    return phi_next + discount[:, None] * (psi_next * weights[:, None]).sum(-1)


class SuccessorFit(Module):
    phi: Any
    """Frozen. If this loss trained it, phi = 0 would minimise it."""
    online: Adam[Successor]
    target: Successor
    gamma: float = static()
    batch_size: int = static()

    @classmethod
    def create(
        cls,
        rng: np.random.Generator,
        layout: Layout,
        walk: Replay,
        phi: Any,
        *,
        hidden: tuple[int, ...],
        gamma: float,
        batch_size: int,
        dueling: bool,
    ) -> Self:
        outputs = output_count(phi.width, layout.actions)
        network = Network.create(rng, layout, hidden, outputs, output_gain=0.01)
        successor = Successor(seen(network, walk.sample(rng)), layout.actions, dueling)
        return cls(phi, Adam.start(successor), successor, gamma, batch_size)

    @property
    def successor(self) -> Successor:
        return self.online.model

    def learn(self, walk: Replay, key: Tensor, rate: Tensor) -> Self:
        noise = jax.random.uniform(key, (self.batch_size, 3))
        batch = walk.read(walk.draw(noise[:, :2]))
        next_actions = batch.arrived.mask
        if not self.target.dueling:  # a plain head bootstraps from one random action
            next_actions = draw_from(next_actions, noise[:, 2])[:, None] == np.arange(
                self.target.actions
            )
        target = successor_target(
            self.phi(batch.arrived),
            self.target(batch.arrived),
            next_actions,
            batch.discount(self.gamma),
        )

        def loss(successor: Successor) -> Tensor:
            psi = pick(successor(batch.observation), batch.action[:, None])
            return weighted_mean(jnp.square(psi - target).sum(-1), batch.duration > 0)

        online = self.online.descend(loss, rate)
        return replace(self, online=online, target=follow(self.target, online.model, _TARGET_RATE))
