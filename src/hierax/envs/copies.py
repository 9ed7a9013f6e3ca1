"""Copies of an environment that step together, and reset themselves when an episode ends."""

import contextlib
import functools
import math
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

import gymnasium
import jax
import numpy as np

from hierax.envs.layout import Layout, Observation, check_finite
from hierax.envs.watcher import Watcher
from hierax.envs.world import UNSAID, Outcome, World
from hierax.errors import EnvironmentFault, UsageError
from hierax.module import Tensor, compiled

DEFAULT_STEP_CAP = 10_000

_OLD_API = "This is the old gym API. In Gymnasium's,"


class Copies(Protocol):
    count: int

    def reset(self, seeds: Sequence[int]) -> Observation:
        """Start a new episode in each copy."""

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        """Step the copies. The outcome of one that is not `active` means nothing."""

    def close(self) -> None: ...


_begin = jax.jit(World.begin)


class WorldCopies:
    """A built-in world. Its `episodes` and `rng` are all of its state, and can be saved."""

    def __init__(self, world: World, count: int) -> None:
        self.world = jax.device_put(world)
        self.count = count
        self.rng = np.random.default_rng(0)
        self.episodes: Any = None
        self._advance = compiled(self.world, type(world).advance_and_reset)

    def reset(self, seeds: Sequence[int]) -> Observation:
        self.rng = np.random.default_rng(seeds)
        self.episodes, observation = _begin(self.world, self._noise())
        return jax.device_get(observation)

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        actions = np.array(actions, np.int32)
        self.episodes, outcome = self._advance(self.episodes, actions, self._noise())
        return jax.tree.map(np.asarray, outcome)

    def close(self) -> None:
        pass

    def _noise(self) -> np.ndarray:
        return self.rng.random((self.count, self.world.noise_width), np.float32)


class GymnasiumCopies:
    """Gymnasium environments in this process. What they return is checked and copied at once."""

    def __init__(self, envs: Sequence[gymnasium.Env], layout: Layout, step_cap: int) -> None:
        self.envs = envs
        self.layout = layout
        self.step_cap = step_cap
        self.count = len(envs)
        self._clocks = [0] * self.count

    def reset(self, seeds: Sequence[int]) -> Observation:
        batch = self.layout.blank(self.count)
        with blaming_environment("reset"):
            for copy, seed in enumerate(seeds):
                self._reset(copy, batch, seed=int(seed))
        check_finite(batch)
        return batch

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        arrived = self.layout.blank(self.count)
        reward = np.zeros(self.count, np.float32)
        terminated, truncated = np.zeros(self.count, bool), np.zeros(self.count, bool)
        success = np.full(self.count, UNSAID, np.int8)
        ended = []
        with blaming_environment("step"):
            for copy, (action, steps) in enumerate(
                zip(actions.tolist(), active.tolist(), strict=True)
            ):
                if not steps:
                    continue
                result = self.envs[copy].step(self.layout.action(action))
                if len(result) != 5:
                    raise EnvironmentFault(
                        f"step returned {len(result)} values. {_OLD_API} it returns "
                        "(observation, reward, terminated, truncated, info)."
                    )
                observation, paid, terminal, timed_out, info = result
                if not isinstance(info, dict):
                    raise EnvironmentFault(f"step returned the info {info!r}. Return a dict.")
                self.layout.write(arrived, copy, observation, info.get("action_mask"))
                reward[copy] = _finite_reward(paid)
                if (verdict := info.get("is_success")) is not None:
                    success[copy] = bool(verdict)
                self._clocks[copy] += 1
                if terminal or timed_out or self._clocks[copy] >= self.step_cap:
                    (terminated if terminal else truncated)[copy] = True
                    ended.append(copy)
        check_finite(arrived)
        following = self._restart(ended, arrived) if ended else arrived
        place = arrived.codes[:, 0] if self.layout.code_count else np.zeros(self.count, np.int32)
        return Outcome(arrived, reward, terminated, truncated, success, place, following)

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def _restart(self, copies: list[int], arrived: Observation) -> Observation:
        batch = jax.tree.map(np.copy, arrived)
        with blaming_environment("reset"):
            for copy in copies:
                batch.mask[copy] = True
                self._reset(copy, batch)
        check_finite(batch)
        return batch

    def _reset(self, copy: int, batch: Observation, **seed: Any) -> None:
        try:
            result = self.envs[copy].reset(**seed)
        except TypeError as error:
            if "unexpected keyword argument" not in str(error):
                raise
            raise EnvironmentFault(
                f"{error}. {_OLD_API} it is reset(self, *, seed=None, options=None)."
            ) from error
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise EnvironmentFault(
                f"reset gave no info. {_OLD_API} it returns (observation, info)."
            )
        self.layout.write(batch, copy, result[0], result[1].get("action_mask"))
        self._clocks[copy] = 0


class TrackedCopies:
    """Copies whose screens are read by the layout's tracker."""

    def __init__(self, screens: Copies, layout: Layout) -> None:
        self._screens, self._watcher = screens, Watcher(layout, screens.count)
        self.count = screens.count

    def reset(self, seeds: Sequence[int]) -> Observation:
        return self._watcher.restart(self._screens.reset(seeds))

    def step(self, actions: np.ndarray, active: np.ndarray) -> Outcome:
        outcome = self._screens.step(actions, active)
        arrived = following = self._watcher.after(actions, outcome.arrived)
        if (ended := outcome.terminated | outcome.truncated).any():
            first = self._watcher.restart(outcome.following, ended)
            following = jax.tree.map(functools.partial(np.where, ended[:, None]), first, arrived)
        return outcome._replace(arrived=arrived, following=following)

    def close(self) -> None:
        self._screens.close()


def _finite_reward(reward: Tensor) -> float:
    value = reward.item() if isinstance(reward, np.ndarray) else reward
    if value is None or not math.isfinite(value) or abs(value) > 1e30:
        raise EnvironmentFault(
            f"The environment paid the reward {reward}. Mend it, so that no reward is NaN or infinite."
        )
    return value


@contextlib.contextmanager
def blaming_environment(call: str) -> Iterator[None]:
    """Report an exception from the user's code in one message, with its place."""
    try:
        yield
    except UsageError:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise EnvironmentFault(
            f"The environment's {call} raised {type(error).__name__}: {error} "
            f"({frame.filename}, line {frame.lineno})"
        ) from error


def make_checked(make: Callable[[], Any]) -> gymnasium.Env:
    with blaming_environment("constructor"):
        env = make()
    for space in ("observation_space", "action_space"):
        if not isinstance(getattr(env, space, None), gymnasium.Space):
            raise EnvironmentFault(
                f"The {type(env).__name__} that was made has no Gymnasium {space}. "
                "Give a function that returns a gymnasium.Env."
            )
    if isinstance(env, gymnasium.vector.VectorEnv):
        raise EnvironmentFault(
            "Give a single environment, not a VectorEnv: hierax makes the copies."
        )
    return env
