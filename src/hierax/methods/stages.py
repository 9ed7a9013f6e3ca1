"""The stages that discovery is built from. Each works in short rounds, so a run can stop anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import jax
import numpy as np

from hierax.experience.policy import Policy
from hierax.experience.replay import Replay, add_in_place
from hierax.methods.recipe import Recipe
from hierax.module import Tensor, draw_key

type Found = dict[str, Any]
"""What the stages so far have made, by name. The last one sets "options"."""

_WALK_ROUND = 128
_FIT_ROUND = 50


class Stage(Protocol):
    @property
    def phase(self) -> str: ...

    def advance(self, recipe: Recipe, found: Found, done: int, steps: int) -> bool:
        """Do one more round, after `done` of them, in at most `steps` steps. Is the stage over?"""


class Fitting(Protocol):
    def learn(self, walk: Replay, key: Tensor, rate: Tensor) -> Self:
        """One gradient step on the walk."""


@dataclass(frozen=True)
class Walk:
    """Act until the run has taken `until` steps, and keep them in a new `found["walk"]`."""

    policy: Callable[[Found], Policy]
    until: int
    phase: str = "random walk"

    def advance(self, recipe: Recipe, found: Found, done: int, steps: int) -> bool:
        collector, copies = recipe.collector, recipe.settings.num_envs
        left = min(steps, max(self.until - collector.steps, copies))
        if not done:
            # Short episodes need a second row for each final observation.
            found["walk"] = Replay.create(recipe.layout.blank(copies), left + left // 8, _WALK_ROUND)
            collector.change_policy()
        length = recipe.rollout_length(left, _WALK_ROUND)
        if length:
            moves, _ = collector.collect(self.policy(found), length)
            found["walk"] = add_in_place(found["walk"], moves)
        left -= length * copies
        # A short last round would be compiled for itself, which a few more steps do not repay.
        return left < copies or (left < _WALK_ROUND * copies and 20 * left < self.until)


@dataclass(frozen=True)
class Fit:
    """Train `found[name]` on the walk, with a learning rate that falls to 0."""

    name: str
    create: Callable[[Found], Fitting]
    updates: int
    rate: float

    @property
    def phase(self) -> str:
        return f"fitting {self.name}"

    def advance(self, recipe: Recipe, found: Found, done: int, steps: int) -> bool:
        if not done:
            found[self.name] = self.create(found)
        rounds = -(-self.updates // _FIT_ROUND)
        if rounds:
            rate = np.float32(self.rate * min(1, 2 * (1 - done / rounds)))
            fitted = _fit(found[self.name], found["walk"], draw_key(recipe.rng), rate)
            found[self.name] = jax.block_until_ready(fitted)
        return done + 1 >= rounds


@dataclass(frozen=True)
class Derive:
    """Compute `found[name]` at once."""

    name: str
    compute: Callable[[Found], Any]

    @property
    def phase(self) -> str:
        return f"deriving {self.name}"

    def advance(self, recipe: Recipe, found: Found, done: int, steps: int) -> bool:
        found[self.name] = self.compute(found)
        return True


@jax.jit
def _fit(fitting: Fitting, walk: Replay, key: Tensor, rate: Tensor) -> Fitting:
    keys = jax.random.split(key, _FIT_ROUND)
    return jax.lax.scan(lambda fit, key: (fit.learn(walk, key, rate), None), fitting, keys)[0]
