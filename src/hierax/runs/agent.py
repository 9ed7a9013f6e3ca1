"""What a run leaves for use elsewhere: an agent, and a set of options."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.envs.watcher import Watcher
from hierax.errors import UsageError
from hierax.experience.options import Options
from hierax.experience.policy import POLICY_DRAWS, Policy, Transition, bound, turn
from hierax.module import Tensor, in_batches
from hierax.storage import dumps, stored


@stored
@dataclass(frozen=True)
class SavedAgent:
    layout: Layout
    policy: Any


class Agent:
    """Acts on observations as the environment gives them. Call `reset` as each episode starts."""

    def __init__(self, saved: SavedAgent, greedy: bool | None = None, seed: int = 0) -> None:
        self.layout = saved.layout
        self._rng = np.random.default_rng(seed)
        self._trained = (
            saved.policy
            if greedy is None or not hasattr(saved.policy, "acting")
            else saved.policy.acting(greedy)
        )
        self._follow(self._trained)

    def reset(self) -> None:
        self._memory, self._watcher = self.policy.start(1), Watcher(self.layout, 1)
        self._last: tuple[Observation, np.ndarray] | None = None

    def act(self, observation: Any, mask: Any = None) -> Any:
        """The next action. `mask` is the environment's `info["action_mask"]`, if it has one."""
        shown = self.layout.shown([observation], mask)
        noise = self._rng.random((1, POLICY_DRAWS), np.float32)
        if self._last is None:
            arrived = self._watcher.restart(shown)
            self._memory, action = self._first_act(self._memory, arrived, noise)
        else:
            arrived = self._watcher.after(self._last[1], shown)
            self._memory, action = self._next_act(self._memory, *self._last, arrived, noise)
        self._last = arrived, np.asarray(action)
        return self.layout.action(self._last[1].item())

    def reach(self, goal: Any) -> None:
        """Head for this observation from now on, with no more training. None returns to the task."""
        if not hasattr(self._trained, "reaching"):
            raise UsageError("Only an agent with a graph can plan. Train with method='landmarks'.")
        self._follow(
            self._trained if goal is None else self._trained.reaching(self.layout.pack([goal]))
        )

    def _follow(self, policy: Any) -> None:
        self.policy = policy
        self._first_act, self._next_act = bound(policy, type(policy).act), bound(policy, _next_act)
        self.reset()


def _next_act(
    policy: Policy, memory: Any, last: Observation, action: Tensor, now: Observation, noise: Tensor
) -> tuple[Any, Tensor]:
    return turn(policy, memory, Transition.single(last, action, now), now, noise)[1:]


_features = jax.jit(lambda options, observation: options.features(observation))


@stored
@dataclass(frozen=True, repr=False, eq=False)
class OptionSet:
    """Discovered options, for `train(options=)` and `OptionsAsActions`."""

    layout: Layout
    options: Options
    method: str
    steps: int
    """Environment steps that were spent on finding them."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.options.names

    def features(self, observations: Iterable[Any]) -> np.ndarray:
        """The representation that the options were made from, with one row an observation."""
        rows = list(observations)
        options = jax.device_put(self.options)
        batch = self.layout.pack(rows) if rows else self.layout.blank(1)
        return in_batches(lambda part: _features(options, part), batch)[: len(rows)]

    def digest(self) -> str:
        return hashlib.sha256(dumps(self)).hexdigest()[:16]

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<{len(self)} options from {self.method}, found in {self.steps:,} steps>"
