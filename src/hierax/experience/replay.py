"""The one replay memory: a bounded ring for each copy, in which an observation is stored once."""

import os
from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Observation
from hierax.envs.world import uniform_index
from hierax.errors import UsageError
from hierax.experience.history import is_forced
from hierax.experience.policy import Transition
from hierax.module import Module, Tensor, static, take

_USUAL_SIZE, _USUAL_BYTES = 100_000, 720_000_000
_LONGEST_FORCED = 20


class Replay(Module):
    """A transition leads from its row to the next one.

    The observation that an episode ended in, and the newest one, have rows of their own, with
    duration 0. So nothing that is read spans a reset, two copies or the write position.
    Of stacked frames a row holds the newest, and an episode starts with a row for each older one.
    """

    stored: Observation
    action: Tensor
    reward: Tensor
    duration: Tensor
    terminated: Tensor
    newest: Tensor
    """For each copy, the row of its newest observation, counted without wrapping."""
    frames: int = static(default=1)

    @classmethod
    def create(cls, blank: Observation, size: int | None, rollout: int, frames: int = 1) -> Self:
        """For the copies of `blank`. One `add` may bring `rollout` transitions for each."""
        copies, blank = len(blank.mask), _frame(blank, frames, 0)
        row_bytes = sum(leaf[0].nbytes for leaf in jax.tree.leaves(blank)) + 13
        size = size or min(_USUAL_SIZE, _USUAL_BYTES // row_bytes)
        rows = copies * max(size // copies, (1 + frames) * (rollout + 1))
        _check_fits(rows, row_bytes)
        return cls(
            jax.tree.map(lambda leaf: np.zeros((rows, *leaf.shape[1:]), leaf.dtype), blank),
            action=np.zeros(rows, np.int32),
            reward=np.zeros(rows, np.float32),
            duration=np.zeros(rows, np.int32),
            terminated=np.zeros(rows, bool),
            newest=np.full(copies, -1, np.int32),
            frames=frames,
        )

    @property
    def ring(self) -> int:
        return len(self.action) // len(self.newest)

    def add(self, steps: Transition) -> Self:
        """Store a rollout's transitions. Rows of duration 0 are skipped."""
        kept = steps.duration > 0
        unprecedented = (self.newest < 0) & (jnp.cumsum(kept, axis=0) == 1)
        first = kept & (steps.first | unprecedented)
        ends = self.newest + jnp.cumsum(kept + self.frames * first, axis=0)
        offsets = jnp.arange(len(self.newest)) * self.ring

        def rows(counted: Tensor, wanted: Tensor = kept) -> Tensor:
            return jnp.where(wanted, offsets + counted % self.ring, len(self.action))

        def write(column: Tensor, rows: Tensor, values: Tensor) -> Tensor:
            return jnp.asarray(column).at[rows].set(values, mode="drop")

        def store(
            stored: Observation, rows: Tensor, observation: Observation, age: int
        ) -> Observation:
            frame = _frame(observation, self.frames, age)
            return jax.tree.map(lambda column, new: write(column, rows, new), stored, frame)

        start, end = rows(ends - 1), rows(ends)
        stored = store(store(self.stored, end, steps.arrived, 0), start, steps.observation, 0)
        duration = write(write(self.duration, end, 0), start, steps.duration)
        for age in range(1, self.frames):
            older = rows(ends - 1 - age, first)
            stored, duration = (
                store(stored, older, steps.observation, age),
                write(duration, older, 0),
            )
        # The oldest rows have lost their earlier frames.
        duration = write(duration, rows(ends[-1] + np.arange(1, self.frames)[:, None], True), 0)
        return replace(
            self,
            stored=stored,
            action=write(self.action, start, steps.action),
            reward=write(self.reward, start, steps.reward),
            duration=duration,
            terminated=write(self.terminated, start, steps.terminated),
            newest=ends[-1],
        )

    def observations(self, rows: Tensor) -> Observation:
        newest = take(self.stored, rows)
        if self.frames == 1:
            return newest
        frames = [self.stored.images[0][self.later(rows, age)] for age in range(1 - self.frames, 1)]
        return newest._replace(images=(frames[0].__array_namespace__().concat(frames, axis=-1),))

    def draw(self, noise: Tensor) -> Tensor:
        """Uniform rows, one for each pair of uniform numbers along `noise`'s last axis."""
        copy = uniform_index(noise[..., 0], len(self.newest))
        filled = jnp.clip(self.newest[copy] + 1, 1, self.ring)
        return copy * self.ring + uniform_index(noise[..., 1], filled)

    def later(self, rows: Tensor, steps: Tensor) -> Tensor:
        return rows - rows % self.ring + (rows + steps) % self.ring

    def run_length(self, rows: Tensor, most: int) -> Tensor:
        """How many transitions follow each other from each row, up to `most`."""
        broken = self.duration[self.later(rows[:, None], np.arange(most))] == 0
        return jnp.where(broken, np.arange(most), most).min(1)

    def read(self, rows: Tensor, n: int = 1, gamma: float = 1.0) -> Transition:
        """Up to `n` transitions from each row, joined into one. Weigh them by `duration > 0`."""
        return self._joined(rows, self.run_length(rows, n), n, gamma)

    def read_choices(self, rows: Tensor, count: int) -> Transition:
        """`count` of the rows, those with a choice first. Each lasts until the next choice."""
        forced = is_forced(self.stored.mask[rows]) | (self.duration[rows] == 0)
        rows = rows[jnp.argsort(forced)[:count]]
        steps = np.arange(1, _LONGEST_FORCED + 1)
        waits = is_forced(self.stored.mask[self.later(rows[:, None], steps)])
        length = jnp.minimum(
            self.run_length(rows, _LONGEST_FORCED), jnp.where(waits, _LONGEST_FORCED, steps).min(1)
        )
        joined = self._joined(rows, length, _LONGEST_FORCED, 1.0)
        return joined._replace(duration=jnp.minimum(length, 1))

    def _joined(self, rows: Tensor, length: Tensor, most: int, gamma: float) -> Transition:
        reward, duration = 0.0, jnp.zeros_like(length)
        for step in range(most):
            row, included = self.later(rows, step), step < length
            reward += included * gamma**duration * self.reward[row]
            duration += included * self.duration[row]
        unused = jnp.zeros(len(rows), bool)
        return Transition(
            observation=self.observations(rows),
            first=unused,
            action=self.action[rows],
            reward=reward,
            duration=duration,
            terminated=self.terminated[self.later(rows, length - 1)],
            truncated=unused,
            arrived=self.observations(self.later(rows, length)),
        )

    def rows(self, recent: int | None = None) -> np.ndarray:
        """The rows that hold a transition, of all or of about the `recent` newest. Not compiled."""
        newest = np.asarray(self.newest)[:, None]
        span = self.ring if recent is None else min(self.ring, recent // len(newest) + 1)
        rows = np.arange(len(newest))[:, None] * self.ring + (newest - np.arange(span)) % self.ring
        return np.sort(rows[np.asarray(self.duration)[rows] > 0])

    def transitions(self, rows: np.ndarray) -> Transition:
        """`read` of single steps for any number of rows, in NumPy. `first` marks each gap."""
        host = jax.tree.map(np.asarray, self)
        unused = np.zeros(len(rows), bool)
        start, end = (host.observations(row) for row in (rows, host.later(rows, 1)))
        columns = take((host.action, host.reward, host.duration, host.terminated), rows)
        return Transition(start, np.diff(rows, prepend=-2) != 1, *columns, unused, end)

    def sample(self, rng: np.random.Generator, size: int = 4096) -> Observation:
        """Visited states, with repeats, always `size` of them so that shapes stay fixed."""
        rows = np.resize(rng.permutation(self.rows()), size)
        return jax.tree.map(np.asarray, self).observations(rows)


add_in_place = jax.jit(Replay.add, donate_argnums=0)


def _frame(observation: Observation, frames: int, age: int) -> Observation:
    if frames == 1:
        return observation
    return observation._replace(images=(observation.images[0][..., frames - 1 - age, None],))


def _check_fits(rows: int, row_bytes: int) -> None:
    # A checkpoint holds a second copy for a moment, and the rest of the run needs room too.
    room = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 3
    if rows * row_bytes > room:
        raise UsageError(
            f"A memory of {rows:,} steps needs {rows * row_bytes / 1e9:.1f} GB, and this machine "
            f"has room for {room / 1e9:.1f} GB. Lower its size to {room // row_bytes:,}."
        )
