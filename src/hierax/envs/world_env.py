"""A built-in world as an ordinary Gymnasium environment."""

from typing import Any

import gymnasium
import jax
import numpy as np

from hierax.envs.layout import Observation
from hierax.envs.world import Episodes, World
from hierax.errors import UsageError
from hierax.module import take

_FRAME_SIDE = 320

_begin = jax.jit(World.begin)
_advance = jax.jit(World.advance)
draw = jax.jit(lambda world, state: world.draw(state))


def enlarge(cells: np.ndarray) -> np.ndarray:
    """A frame with a block of pixels for each cell."""
    scale = max(1, _FRAME_SIDE // max(cells.shape[:2]))
    return cells.repeat(scale, 0).repeat(scale, 1)


class WorldEnv(gymnasium.Env[Any, Any]):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 12}  # noqa: RUF012

    def __init__(self, world: World, render_mode: str | None = None) -> None:
        if render_mode not in (None, "rgb_array"):
            raise UsageError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")
        self.world = world
        self.render_mode = render_mode
        self.observation_space = world.observation_space()
        self.action_space = gymnasium.spaces.Discrete(world.layout.actions)
        self._on_device = jax.device_put(world)
        self._episodes: Episodes | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._episodes, observation = _begin(self._on_device, self._noise())
        return self._present(observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < self.world.layout.actions:
            raise UsageError(f"The action {action} is not in {self.action_space}.")
        actions = np.array([action], np.int32)
        self._episodes, outcome = _advance(self._on_device, self._running(), actions, self._noise())
        reward, terminated, truncated, success = (np.asarray(part).item() for part in outcome[1:5])
        info = {"is_success": bool(success)}
        return self._present(outcome.arrived), reward, terminated, truncated, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return enlarge(np.asarray(draw(self._on_device, self._running().state))[0])

    def _running(self) -> Episodes:
        if self._episodes is None:
            raise gymnasium.error.ResetNeeded("Call reset before step or render.")
        return self._episodes

    def _noise(self) -> np.ndarray:
        return self.np_random.random((1, self.world.noise_width), np.float32)

    def _present(self, observation: Observation) -> Any:
        return self.world.present(take(jax.tree.map(np.asarray, observation), 0))
