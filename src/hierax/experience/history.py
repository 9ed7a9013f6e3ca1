"""One copy's first steps, in NumPy and in order, for fitting things afresh."""

from dataclasses import dataclass, field

import jax
import numpy as np

from hierax.envs.tracker import respawned
from hierax.experience.policy import Transition
from hierax.module import Tensor, take
from hierax.storage import stored

_MOST_STEPS, _MOST_BYTES = 100_000, 128_000_000
_MOST_CHUNKS = 16


def joined(chunks: list[Transition]) -> Transition:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)


def is_forced(mask: Tensor) -> Tensor:
    return mask.sum(-1) == 1


def with_respawns(steps: Transition) -> Transition:
    """Tracked steps in which a respawn is an ending, or dying would pass for a short cut."""
    lost = respawned(steps.observation.values, steps.arrived.values)
    return steps._replace(terminated=steps.terminated | lost)


def between_choices(steps: Transition) -> Transition:
    """Each step that was chosen, joined with the forced ones after it. Rewards are summed."""
    stops = np.flatnonzero(steps.ended | ~is_forced(steps.arrived.mask))
    starts = np.flatnonzero(~is_forced(steps.observation.mask))
    starts = starts[starts <= stops.max(initial=-1)]
    ends = stops[np.searchsorted(stops, starts)]
    episode, paid = steps.first.cumsum(), np.append(0, steps.reward.cumsum(dtype=float))
    unbroken = episode[starts] == episode[ends]
    starts, ends = starts[unbroken], ends[unbroken]
    return take(steps, ends)._replace(
        observation=take(steps.observation, starts),
        first=steps.first[starts],
        action=steps.action[starts],
        reward=(paid[ends + 1] - paid[starts]).astype(np.float32),
        duration=ends + 1 - starts,
    )


@stored
@dataclass
class History:
    chunks: list[Transition] = field(default_factory=list)
    complete: bool = True
    """False once it is full, and has let steps pass."""

    def add(self, steps: Transition) -> None:
        count = sum(len(chunk.action) for chunk in self.chunks)
        step_bytes = sum(leaf[0].nbytes for leaf in jax.tree.leaves(steps))
        self.complete &= count < _MOST_STEPS and count * step_bytes < _MOST_BYTES
        if self.complete:
            self.chunks.append(steps)
        if len(self.chunks) > _MOST_CHUNKS:
            self.all()

    def all(self) -> Transition:
        if len(self.chunks) > 1:
            self.chunks = [joined(self.chunks)]
        return self.chunks[0]
