"""Atari games from the screen: four stacked grey frames of 84x84, four emulator frames a step."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, SupportsFloat

import gymnasium
import numpy as np

from hierax.envs.layout import Observation
from hierax.envs.world import UNSAID, Outcome
from hierax.errors import UsageError, import_extra

SIDE, STACK, SKIP = 84, 4, 4
_MOST_NO_OPS = 30


def import_ale() -> Any:
    return import_extra("ale_py", "atari", "It needs Python 3.14: ale-py has no build for 3.15.")


class AtariFrames(gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs):
    """Shows a game as hierax's agents see it.

    Made with `frameskip=1`, the game also gets the no-ops at reset and the maximum of two frames,
    which keeps flickering sprites in view.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)
        super().__init__(env)
        skip = env.spec.kwargs.get("frameskip") if env.spec else None
        if skip not in (1, SKIP) or len(env.observation_space.shape or ()) < 2:
            raise UsageError(f"AtariFrames needs an ALE game's screen, with frameskip 1 or {SKIP}.")
        self._repeats = SKIP // skip
        self._stack = np.zeros((STACK, SIDE, SIDE), np.uint8)
        self.observation_space = gymnasium.spaces.Box(0, 255, self._stack.shape, np.uint8)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        _, info = self.env.reset(seed=seed, options=options)
        for _ in range(self.np_random.integers(_MOST_NO_OPS + 1) * (self._repeats > 1)):
            info = self.env.step(0)[-1]
        self._stack = np.zeros_like(self._stack)
        return self._pushed(self._screen()), info

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        total, screens = 0.0, []
        for _ in range(self._repeats):
            _, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            screens.append(self._screen())
            if terminated or truncated:
                break
        return self._pushed(np.max(screens[-2:], axis=0)), total, terminated, truncated, info

    def _screen(self) -> np.ndarray:
        return self.get_wrapper_attr("ale").getScreenGrayscale()

    def _pushed(self, screen: np.ndarray) -> np.ndarray:
        small = _shares(screen.shape[0]) @ screen @ _shares(screen.shape[1]).T
        self._stack = np.concatenate([self._stack[1:], small.round().astype(np.uint8)[None]])
        return self._stack


@functools.cache
def _shares(length: int) -> np.ndarray:
    """(small, large pixel): shrinking by area, as ale-py does. Pillow's box rounds to whole pixels."""
    edges = np.linspace(0, length, SIDE + 1)[:, None]
    covered = np.clip(edges - np.arange(length), 0, 1)
    return (np.diff(covered, axis=0) * SIDE / length).astype(np.float32)


@dataclass(frozen=True)
class Game:
    """Makes one copy when called, and many through ale-py's own threads."""

    spec: gymnasium.envs.registration.EnvSpec

    def __call__(
        self, *, life_ends_episode: bool = False, clip_rewards: bool = True, **kwargs: Any
    ) -> gymnasium.Env:
        return AtariFrames(gymnasium.make(self.spec, frameskip=1, **kwargs))

    def copies(
        self, count: int, step_cap: int, training: bool, kwargs: dict[str, Any]
    ) -> "AtariCopies":
        given = self.spec.kwargs | kwargs
        games = import_ale().AtariVectorEnv(
            given["game"],
            count,
            max_num_frames_per_episode=SKIP * step_cap,
            repeat_action_probability=given["repeat_action_probability"],
            full_action_space=given["full_action_space"],
            autoreset_mode="SameStep",
            reward_clipping=training and given.get("clip_rewards", True),
            use_fire_reset=False,
        )
        return AtariCopies(games, training and given.get("life_ends_episode", False))


GAME_ARGUMENTS = {
    "repeat_action_probability",
    "full_action_space",
    "life_ends_episode",
    "clip_rewards",
}
TIME_LIMIT = 27_000


class AtariCopies:
    def __init__(self, games: Any, life_ends_episode: bool) -> None:
        self._games, self._life_ends_episode = games, life_ends_episode
        self.count: int = games.num_envs
        self._lives = np.zeros(self.count, int)

    def reset(self, seeds: Sequence[int]) -> Observation:
        frames, info = self._games.reset(seed=np.array(seeds))
        self._lives = info["lives"]
        return self._packed(frames)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        frames, reward, terminated, truncated, info = self._games.step(actions)
        arrived = following = self._packed(frames)
        if (ended := terminated | truncated).any():
            arrived = self._packed(np.where(ended[:, None, None, None], info["final_obs"], frames))
        if self._life_ends_episode:
            # The game goes on. ale-py's `episodic_life` would restart it, and hide all later lives.
            terminated = terminated | ((info["lives"] < self._lives) & ~ended)
            self._lives = info["lives"]
        verdicts, places = np.full(self.count, UNSAID, np.int8), np.zeros(self.count, np.int32)
        reward, truncated = reward.astype(np.float32), truncated & ~terminated
        return Outcome(arrived, reward, terminated, truncated, verdicts, places, following)

    def close(self) -> None:
        self._games.close()

    def _packed(self, frames: np.ndarray) -> Observation:
        values, codes = np.zeros((self.count, 0), np.uint8), np.zeros((self.count, 0), np.int32)
        mask = np.ones((self.count, self._games.single_action_space.n), bool)
        return Observation(values, codes, (np.stack(list(frames.swapaxes(0, 1)), -1),), mask)
