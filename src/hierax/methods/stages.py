"""The stages that discovery is built from. Each works in short rounds, so a run can stop anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import jax
import numpy as np

from hierax import lockstep
from hierax.experience.options import Choice, Pending, decisions
from hierax.experience.policy import Policy, Transition
from hierax.experience.replay import Replay, add_in_place
from hierax.methods.recipe import Recipe
from hierax.module import Tensor, draw_key

type Found = dict[str, Any]
"""What the stages so far have made, by name. The last one sets "options"."""

_WALK_ROUND = 64
_LONGEST_WALK = 2_000_000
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
    """Act until the run has taken `until` steps, and add them to `found["walk"]`."""

    policy: Callable[[Found], Policy]
    until: int
    capacity: int
    keeps_decisions: bool = False
    """For a `Controller`: also fill `found["decisions"]`, with one transition an option's run."""
    phase: str = "random walk"

    def advance(self, recipe: Recipe, found: Found, done: int, steps: int) -> bool:
        collector, copies = recipe.collector, recipe.settings.num_envs
        blank = recipe.layout.blank(copies)
        if "walk" not in found:
            # An episode's final observation takes a row of its own.
            size = min(self.capacity, _LONGEST_WALK) * 9 // 8
            found["walk"] = Replay.create(blank, size, _WALK_ROUND, recipe.layout.stacked_frames)
            if self.keeps_decisions:
                found["decisions"] = Replay.create(blank, size, _WALK_ROUND)
        if not done:
            collector.change_policy()
            found["pending"] = Pending.none(blank, recipe.layout.actions)
        left = min(steps, max(self.until - collector.steps, 0 if collector.steps else copies))
        if length := recipe.rollout_length(left, _WALK_ROUND):
            moves, notes = collector.collect(self.policy(found), length)
            found["walk"] = add_in_place(found["walk"], moves)
            if self.keeps_decisions:
                found["pending"], decided = _decided(found["pending"], moves, notes)
                found["decisions"] = add_in_place(found["decisions"], decided)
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
    walk: str = "walk"

    @property
    def phase(self) -> str:
        return f"fitting {self.name}"

    def advance(self, recipe: Recipe, found: Found, done: int, steps: int) -> bool:
        if not done:
            found[self.name] = self.create(found)
        rounds = -(-self.updates // _FIT_ROUND)
        if rounds:
            rate = np.float32(self.rate * min(1, 2 * (1 - done / rounds)))
            fitted = _fit(found[self.name], found[self.walk], draw_key(recipe.rng), rate)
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


@lockstep.jit()
def _fit(fitting: Fitting, walk: Replay, key: Tensor, rate: Tensor) -> Fitting:
    keys = jax.random.split(key, _FIT_ROUND)
    return jax.lax.scan(lambda fit, key: (fit.learn(walk, key, rate), None), fitting, keys)[0]


@jax.jit
def _decided(pending: Pending, moves: Transition, choices: Choice) -> tuple[Pending, Transition]:
    # Masks stay over actions, so that one memory holds the decisions among any number of options.
    choices = choices._replace(offered=moves.observation.mask, offered_next=moves.arrived.mask)
    return decisions(pending, moves, choices, 1.0)
