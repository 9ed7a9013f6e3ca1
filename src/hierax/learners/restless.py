"""A Q-network's policy that does not go round in circles, and episodes with their circles cut out.

A greedy policy that is wrong in one state, or cannot tell two states apart, repeats itself until
the time limit. Both cures act only where observations repeat exactly, and cost nothing elsewhere.
"""

import functools
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hierax.envs.layout import Observation
from hierax.envs.world import draw_from
from hierax.experience.policy import Transition
from hierax.learners.networks import Network
from hierax.learners.qlearning import SAMPLING_EPSILON, action_values
from hierax.module import Module, Tensor, compiled, take
from hierax.storage import stored

REPEAT_COST = 0.1
"""What an action loses each time it is repeated, as a share of the largest value there."""

type Tries = dict[str, list[int]]
"""For each observation of one episode, how often each action was taken on it."""


def fingerprints(observation: Observation) -> list[str]:
    parts = observation.values, observation.codes, *observation.images
    rows = zip(*map(np.asarray, parts), strict=True)
    return [f"{zlib.crc32(b''.join(part.tobytes() for part in row)):x}" for row in rows]


class _Choice(Module):
    network: Network

    def __call__(
        self, observation: Observation, tries: Tensor, noise: Tensor, epsilon: Tensor
    ) -> Tensor:
        q = action_values(self.network, observation)[:, 0] * observation.mask
        q -= REPEAT_COST * abs(q).max(1, keepdims=True) * tries
        best = (q - 1e30 * ~observation.mask).argmax(1)
        explores = noise[:, 0] < epsilon
        return best + explores * (draw_from(observation.mask, noise[:, 1]) - best)


@stored
@dataclass(frozen=True, eq=False)
class Restless:
    """Greedy, but an action counts for less each time it is taken on the same observation.

    A reward clears the count, so a circle that pays is kept up.
    """

    network: Network
    epsilon: float = 0.0

    @functools.cached_property
    def _choose(self) -> Callable[..., Tensor]:
        return compiled(_Choice(self.network), _Choice.__call__)

    def start(self, copies: int) -> list[Tries]:
        return [{} for _ in range(copies)]

    def act(
        self, memory: list[Tries], observation: Observation, noise: np.ndarray
    ) -> tuple[list[Tries], np.ndarray]:
        actions = observation.mask.shape[1]
        seen = zip(memory, fingerprints(observation), strict=True)
        counts = [tries.setdefault(name, [0] * actions) for tries, name in seen]
        repeats = np.array(counts, np.float32)
        action = np.asarray(self._choose(observation, repeats, noise, np.float32(self.epsilon)))
        for count, taken in zip(counts, action.tolist(), strict=True):
            count[taken] += 1
        return memory, action

    def observe(self, memory: list[Tries], step: Transition) -> tuple[list[Tries], None]:
        afresh = (step.ended | (step.reward > 0)).tolist()
        return [{} if new else tries for tries, new in zip(memory, afresh, strict=True)], None

    def acting(self, greedy: bool) -> Self:
        return replace(self, epsilon=0.0 if greedy else SAMPLING_EPSILON)


def without_circles(episode: Transition) -> Transition:
    """From each observation, go on as the episode did when it last saw it. Every step is real."""
    names = fingerprints(episode.observation)
    last_seen = {name: index for index, name in enumerate(names)}
    kept = [last_seen[names[0]]]
    while kept[-1] + 1 < len(names):
        kept.append(last_seen[names[kept[-1] + 1]])
    return take(episode, np.array(kept))._replace(first=np.arange(len(kept)) == 0)
