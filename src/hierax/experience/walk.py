"""The random walk that discovery learns from."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Observation
from hierax.envs.world import draw_from
from hierax.experience.policy import Transition
from hierax.module import Module, Tensor, pick, static
from hierax.storage import stored

_TABLE_BITS = 14
_STALL_WEAR = 8


@stored
class WalkMemory(NamedTuple):
    action: Tensor
    hold: Tensor
    wear: Tensor
    """(hashed state, action), shared by the copies: about how far it leads from anything untried."""


class RandomWalk(Module):
    """With the defaults, the uniform walk.

    An action is held for k steps or more with chance 1/k, up to `longest_hold` (Dabney et al. 2021).
    A `curious` walk chooses only among the least worn actions, as in learning real-time A*. Where
    observations repeat, that covers a world in a few tries of each action. Elsewhere it is no loss.
    """

    actions: int = static()
    longest_hold: int = static(default=1)
    curious: bool = static(default=False)

    def start(self, copies: int) -> WalkMemory:
        wear = np.zeros((self.curious << _TABLE_BITS, self.actions), np.int32)
        return WalkMemory(np.zeros(copies, np.int32), np.zeros(copies, np.int32), wear)

    def act(
        self, memory: WalkMemory, observation: Observation, noise: Tensor
    ) -> tuple[WalkMemory, Tensor]:
        allowed = observation.mask
        if self.curious:
            wear = _wear(memory, observation)
            allowed = wear == wear.min(-1, keepdims=True)
        due = (memory.hold == 0) | ~pick(allowed, memory.action)
        hold = jnp.minimum(1 / (1 - noise[:, 1]), self.longest_hold).astype(jnp.int32)
        action = jnp.where(due, draw_from(allowed, noise[:, 0]), memory.action)
        return memory._replace(action=action, hold=jnp.where(due, hold, memory.hold)), action

    def observe(self, memory: WalkMemory, step: Transition) -> tuple[WalkMemory, None]:
        wear = memory.wear
        if self.curious:
            tried = _hashed(step.observation), step.action
            beyond = _wear(memory, step.arrived).min(-1)
            wear = wear.at[tried].max(
                1 + jnp.maximum(wear[tried], beyond) + _STALL_WEAR * step.stalled
            )
        return WalkMemory(
            memory.action, jnp.where(step.ended | step.stalled, 0, memory.hold - 1), wear
        ), None


def _wear(memory: WalkMemory, observation: Observation) -> Tensor:
    return jnp.where(observation.mask, memory.wear[_hashed(observation)], 2**31 - 1)


def _hashed(observation: Observation) -> Tensor:
    rng, total = np.random.default_rng(0), jnp.uint32(0)
    for leaf in jax.tree.leaves(observation[:3]):
        bits = leaf.view(np.uint32) if leaf.dtype == np.float32 else leaf.astype(np.uint32)
        bits = bits.reshape(len(leaf), leaf[0].size)
        total += (
            (bits ^ (bits >> 16)) * (rng.integers(2**32, size=bits.shape[1], dtype=np.uint32) | 1)
        ).sum(1)
    return ((total ^ (total >> 15)) * np.uint32(0x9E3779B1)) >> (32 - _TABLE_BITS)


@stored
@dataclass(frozen=True)
class HeldActions:
    """A walk with held actions in NumPy, for a few steps that would not repay compiling."""

    def start(self, copies: int) -> np.ndarray:
        return np.zeros(copies, np.int32)

    def act(
        self, last: np.ndarray, observation: Observation, noise: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        allowed = observation.mask.cumsum(1)
        drawn = (allowed > noise[:, :1] * allowed[:, -1:]).argmax(1)
        keeps = (noise[:, 1] < 0.5) & observation.mask[np.arange(len(last)), last]
        action = np.where(keeps, last, drawn)
        return action, action

    def observe(self, last: np.ndarray, step: Transition) -> tuple[np.ndarray, None]:
        return last, None
