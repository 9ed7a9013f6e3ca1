"""Separate episodes, each played to its end."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from hierax.envs.copies import Copies, WorldCopies
from hierax.envs.layout import Observation
from hierax.envs.simulator import Simulator
from hierax.envs.world import UNSAID
from hierax.experience import drivers
from hierax.experience.policy import Policy
from hierax.runs.success import Episode, last_verdict, success_rate

_CHUNK, _FILMED_CHUNKS = 64, 5


@dataclass(frozen=True)
class Played:
    episodes: list[Episode]
    """Empty if the allowance ran out, or the caller stopped it, before the last one ended."""
    steps: int
    first_path: np.ndarray | None = None
    """The places that the first episode passed."""
    first_sights: Observation | None = None
    """Where there is no map, what it saw in its first steps."""

    @property
    def mean_return(self) -> float:
        return float(np.mean([episode.rewards.sum(dtype=float) for episode in self.episodes]))

    @property
    def mean_length(self) -> float:
        return self.steps / len(self.episodes)

    @property
    def declares_success(self) -> bool:
        return any(episode.verdict != UNSAID for episode in self.episodes)


def play(
    copies: Copies,
    policy: Policy,
    episodes: int,
    rng: np.random.Generator,
    allowance: float = math.inf,
    stopped: Callable[[], bool] = lambda: False,
) -> Played:
    """Episodes are dealt to the copies in advance. Taking the first to end would favour short ones."""
    quota = np.bincount(np.arange(episodes) % copies.count, minlength=copies.count)
    left = quota.copy()
    position = drivers.start(copies, rng)
    chunks: list[tuple[np.ndarray, ...]] = []
    sights, steps = [], 0
    while left.any():
        length = int(min(_CHUNK, (allowance - steps) / np.count_nonzero(left)))
        if length < 1 or stopped():
            return Played([], steps)
        position, rollout = drivers.run(copies, policy, position, length, rng, left)
        moves = rollout.transitions
        reward, terminated, truncated, success, place = jax.device_get(
            (moves.reward, moves.terminated, moves.truncated, rollout.success, rollout.place)
        )
        if not isinstance(copies, WorldCopies) and len(chunks) < _FILMED_CHUNKS:
            sights.append(jax.tree.map(lambda leaf: leaf[:, 0].copy(), moves.arrived))
        ended = terminated | truncated
        counted = np.cumsum(ended, axis=0) - ended < left
        chunks.append((reward, terminated, ended & counted, success, place))
        steps += int(counted.sum())
        left = left - (ended & counted).sum(0)

    reward, terminated, ended, success, place = map(np.concatenate, zip(*chunks, strict=True))
    played = []
    for copy in range(copies.count):
        ends = np.flatnonzero(ended[:, copy]) + 1
        for begin, end in zip([0, *ends], ends, strict=False):
            verdict = last_verdict(success[begin:end, copy])
            played.append(
                Episode(reward[begin:end, copy], bool(terminated[end - 1, copy]), verdict)
            )
    first = slice(len(played[0].rewards))
    seen = jax.tree.map(lambda *parts: np.concatenate(parts)[first], *sights) if sights else None
    return Played(played, steps, place[first, 0], seen)


def open_copies(simulator: Simulator, episodes: int, most: int) -> Copies:
    """Copies of a built-in world cost next to nothing. Of any other, at most `most` are made."""
    return simulator.open(min(episodes, 256 if simulator.world else most))


def score(
    played: Played, simulator: Simulator, success_return: float | None, declares: bool
) -> dict[str, Any]:
    cap = math.inf if simulator.time_limit else simulator.step_cap
    return {
        "success_rate": success_rate(played.episodes, success_return, declares),
        "mean_return": played.mean_return,
        "mean_length": played.mean_length,
        "capped_episodes": sum(len(episode.rewards) >= cap for episode in played.episodes),
    }
