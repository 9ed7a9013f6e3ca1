"""The random walk that discovery learns from."""

import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Observation
from hierax.envs.world import draw_from
from hierax.experience.policy import Transition
from hierax.module import Module, Tensor, pick, static


class RandomWalk(Module):
    """Uniform actions. Each is held for k steps or more with chance 1/k, up to `longest_hold`.

    Held actions cross a room in far fewer steps (Dabney et al., temporally-extended epsilon-greedy).
    """

    longest_hold: int = static()

    def start(self, copies: int) -> tuple[Tensor, Tensor]:
        return np.zeros(copies, np.int32), np.zeros(copies, np.int32)

    def act(
        self, memory: tuple[Tensor, Tensor], observation: Observation, noise: Tensor
    ) -> tuple[tuple[Tensor, Tensor], Tensor]:
        action, left = memory
        due = (left == 0) | ~pick(observation.mask, action)
        hold = jnp.minimum(1 / (1 - noise[:, 1]), self.longest_hold).astype(jnp.int32)
        action = jnp.where(due, draw_from(observation.mask, noise[:, 0]), action)
        return (action, jnp.where(due, hold, left)), action

    def observe(
        self, memory: tuple[Tensor, Tensor], step: Transition
    ) -> tuple[tuple[Tensor, Tensor], None]:
        action, left = memory
        return (action, jnp.where(step.ended, 0, left - 1)), None
