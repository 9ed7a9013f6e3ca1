"""One copy's first steps, in NumPy and in order, for fitting things afresh."""

from dataclasses import dataclass, field

import jax
import numpy as np

from hierax.experience.policy import Transition
from hierax.storage import stored

_MOST_STEPS, _MOST_BYTES = 100_000, 128_000_000
_MOST_CHUNKS = 16


def joined(chunks: list[Transition]) -> Transition:
    return jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)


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
