"""DIAYN's skills: one policy that is told which skill it is, and a classifier that guesses it."""

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Observation
from hierax.envs.world import uniform_index
from hierax.experience.options import Options
from hierax.experience.policy import Transition
from hierax.learners.networks import Network
from hierax.learners.ppo import Softmax
from hierax.module import Module, Tensor, pick, static


def diversity_reward(logits: Tensor, skill: Tensor) -> Tensor:
    """log q(z | s') - log p(z)."""
    return pick(jax.nn.log_softmax(logits), skill) + jnp.log(logits.shape[-1])


class Skills(Options):
    actor: Network
    classifier: Network
    max_length: int = static()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"skill {rank + 1}" for rank in range(self.classifier.width))

    def told(self, observation: Observation, skill: Tensor) -> Observation:
        """The skill is one more category, after those of the observation."""
        code = skill[..., None] + len(self.classifier.table)
        return observation._replace(codes=jnp.concatenate([observation.codes, code], axis=-1))

    def preferences(self, observation: Observation) -> Tensor:
        copies, actions = observation.mask.shape

        def logits(skill: Tensor) -> Tensor:
            return self.actor(self.told(observation, jnp.full(copies, skill)))[:, :actions]

        return jax.vmap(logits, out_axes=1)(jnp.arange(self.classifier.width))

    def features(self, observation: Observation) -> Tensor:
        return jax.nn.softmax(self.classifier(observation))

    def values(self, observation: Observation) -> Tensor:
        return self.features(observation)

    def act(self, observation: Observation, slot: Tensor, noise: Tensor) -> Tensor:
        return Softmax(self.actor)(self.told(observation, slot), noise[:, None])


class Practice(Module):
    """The policy of discovery: one skill for each episode."""

    skills: Skills

    def start(self, copies: int) -> Tensor:
        return np.full(copies, -1, np.int32)

    def act(self, skill: Tensor, observation: Observation, noise: Tensor) -> tuple[Tensor, Tensor]:
        skill = jnp.where(skill < 0, uniform_index(noise[:, 0], len(self.skills.names)), skill)
        return skill, self.skills.act(observation, skill, noise[:, 1])

    def observe(self, skill: Tensor, step: Transition) -> tuple[Tensor, Tensor]:
        return jnp.where(step.ended, -1, skill), skill
