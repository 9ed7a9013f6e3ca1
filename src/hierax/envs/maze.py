"""A world on a map: four moves, goals, keys and locks."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax.scipy.special import ndtri

from hierax.envs.layout import Field, Layout, Observation
from hierax.envs.mapfile import Map
from hierax.envs.task import plan_task
from hierax.envs.world import World, uniform_index
from hierax.errors import UsageError
from hierax.module import Tensor, static
from hierax.settings.worlds import MapSettings
from hierax.storage import stored

GOAL_REWARD, KEY_REWARD, LOCK_REWARD = 1.0, 10.0, 40.0
PIXELS_PER_CELL = 3

FLOOR, WALL, GOAL, KEY, LOCK, PENALTY, BONUS, AGENT = range(8)
_KINDS = {"#": WALL, "G": GOAL, "K": KEY, "L": LOCK}
_COLOURS = np.array(
    [
        (235, 235, 235), (60, 60, 66), (0, 158, 115), (230, 159, 0),
        (204, 121, 167), (213, 94, 0), (240, 228, 66), (0, 114, 178),
    ],
    np.uint8,
)  # fmt: skip
_AGENT_PLANE, _KEY_PLANE = 2, 3


@stored
class MazeState(NamedTuple):
    cell: Tensor
    has_key: Tensor


class Maze(World):
    arrows: ClassVar = ((-1, 0), (0, 1), (1, 0), (0, -1))

    kinds: Tensor
    moves: Tensor
    rewards: Tensor
    starts: Tensor
    floor: Tensor
    indices: Tensor
    """Each cell's number among the cells that are not walls."""
    shown_keys: Tensor
    """The cells of the keys, or none where the observation hides whether one is held."""
    layout: Layout = static()
    time_limit: int = static()
    form: str = static()
    slip: float = static()
    noise: float = static()
    bump_reward: float = static()

    @classmethod
    def create(cls, grid: Map, settings: MapSettings, starts: np.ndarray | None = None) -> "Maze":
        if settings.noise and settings.observation not in ("position", "picture"):
            raise UsageError("noise needs observation=position or observation=picture.")
        task = plan_task(grid, settings, starts)
        rewards = grid.rewards.ravel() * settings.goal
        kinds = np.select([rewards < 0, rewards > 0], [PENALTY, BONUS], FLOOR)
        for symbol, kind in _KINDS.items():
            kinds[task.symbols.ravel() == symbol] = kind
        keys = np.flatnonzero((kinds == KEY) & (not settings.hide_key))
        field = _field(settings.observation, grid.symbols.shape, kinds, len(keys))
        return cls(
            kinds=kinds.astype(np.int32),
            moves=task.moves.astype(np.int32),
            rewards=rewards,
            starts=task.starts.astype(np.int32),
            floor=task.reachable,
            indices=np.cumsum(kinds != WALL, dtype=np.int32) - 1,
            shown_keys=keys.astype(np.int32),
            layout=Layout((field,), actions=4),
            time_limit=settings.time_limit or max(100, 4 * task.shortest),
            form=settings.observation,
            slip=settings.slip,
            noise=settings.noise,
            bump_reward=settings.bump_reward,
        )

    @property
    def draws(self) -> tuple[int, int, int]:
        noisy = int(np.prod(self.layout.fields[0].shape)) if self.form == "picture" else 2
        return 1, 2 if self.slip else 0, noisy if self.noise else 0

    def reset(self, noise: Tensor) -> MazeState:
        cell = jnp.asarray(self.starts)[uniform_index(noise[:, 0], len(self.starts))]
        return MazeState(cell, jnp.zeros(len(noise), bool))

    def step(
        self, state: MazeState, action: Tensor, noise: Tensor
    ) -> tuple[MazeState, Tensor, Tensor, Tensor]:
        if self.slip:
            action = jnp.where(noise[:, 0] < self.slip, uniform_index(noise[:, 1], 4), action)
        cell = jnp.asarray(self.moves)[state.cell, action]
        moved, kind = cell != state.cell, jnp.asarray(self.kinds)[cell]
        takes_key = moved & (kind == KEY) & ~state.has_key
        opens_lock = (kind == LOCK) & state.has_key
        reward = (
            jnp.asarray(self.rewards)[cell]
            + GOAL_REWARD * (kind == GOAL)
            + KEY_REWARD * takes_key
            + LOCK_REWARD * opens_lock
            + self.bump_reward * ~moved
        )
        solved = (kind == GOAL) | opens_lock
        return MazeState(cell, state.has_key | takes_key), reward, solved, solved

    def observe(self, state: MazeState, noise: Tensor) -> Observation:
        copies, cells = len(state.cell), len(self.kinds)
        held = state.has_key & bool(len(self.shown_keys))
        match self.form:
            case "planes":
                keys = cells + 1 + jnp.where(held[:, None], cells, self.shown_keys)
                return self.observed(copies, codes=jnp.column_stack([state.cell, keys]))
            case "index":
                index = jnp.asarray(self.indices)[state.cell] + held * (self.indices[-1] + 1)
                return self.observed(copies, codes=index[:, None])
            case "position":
                values = jnp.stack(jnp.divmod(state.cell, self.floor.shape[1]), 1).astype(float)
                if self.noise:
                    values += self.noise * ndtri(jnp.clip(noise, 1e-7, 1 - 1e-7))
                if len(self.shown_keys):
                    values = jnp.column_stack([values, held])
                return self.observed(copies, values=values)
        image = self.draw(state._replace(has_key=held))
        image = image.repeat(PIXELS_PER_CELL, 1).repeat(PIXELS_PER_CELL, 2)
        if self.noise:
            grain = jnp.floor(noise * (self.noise + 1)).reshape(image.shape)
            image = jnp.minimum(image + grain, 255).astype(jnp.uint8)
        return self.observed(copies, image=image)

    def place(self, state: MazeState) -> Tensor:
        return state.cell

    def placed(self, cells: np.ndarray) -> MazeState:
        return MazeState(cells.astype(np.int32), np.zeros(len(cells), bool))

    def draw(self, state: MazeState) -> Tensor:
        kinds = jnp.where((self.kinds == KEY) & state.has_key[:, None], FLOOR, self.kinds)
        kinds = jnp.where(jnp.arange(len(self.kinds)) == state.cell[:, None], AGENT, kinds)
        return jnp.asarray(_COLOURS)[kinds].reshape(-1, *self.floor.shape, 3)

    def observation_space(self) -> spaces.Space:
        field = self.layout.fields[0]
        if self.form == "index":
            return spaces.Discrete(field.sizes[0])
        if self.form == "position":
            margin = 6 * self.noise  # the noise is cut off at 5.2 deviations
            high = np.array([*np.subtract(self.floor.shape, 1), 1][: field.shape[0]]) + margin
            return spaces.Box(-margin, high.astype(np.float32), field.shape, np.float32)
        return spaces.Box(0, 1 if self.form == "planes" else 255, field.shape, np.uint8)

    def present(self, observation: Observation) -> Any:
        match self.form:
            case "index":
                return np.int64(observation.codes[0])
            case "position":
                return np.array(observation.values)
            case "picture":
                return np.array(observation.images[0])
        shape = self.layout.fields[0].shape
        hidden_key = -1 if len(self.shown_keys) else KEY
        fixed = np.array([WALL, GOAL, -1, hidden_key, LOCK][: shape[2]])
        return self.light_planes((self.kinds[:, None] == fixed).reshape(shape), observation.codes)


def _field(form: str, shape: tuple[int, ...], kinds: np.ndarray, shown_keys: int) -> Field:
    match form:
        case "index":
            states = int((kinds != WALL).sum()) * (2 if shown_keys else 1)
            return Field("categories", (), sizes=(states,), starts=(0,))
        case "position":
            return Field("numbers", (3 if shown_keys else 2,))
        case "picture":
            return Field("image", (*(PIXELS_PER_CELL * side for side in shape), 3), channel_axis=2)
    planes = 5 if np.isin(kinds, [KEY, LOCK]).any() else 3
    moving = ((_AGENT_PLANE, 1), (_KEY_PLANE, shown_keys))[: 2 if shown_keys else 1]
    return Field("planes", (*shape, planes), moving=moving)
