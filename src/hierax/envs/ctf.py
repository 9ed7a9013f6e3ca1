"""Capture the Flag: one blue agent against red patrols, by the rules of gym-cap 0.1.4.12.

docs/environments.md states the rules. Cells are numbered in reading order.
"""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from hierax.envs.layout import Field, Layout, Observation
from hierax.envs.world import World, draw_from, uniform_index
from hierax.module import Tensor, pick, static
from hierax.settings.worlds import CtfSettings
from hierax.storage import stored

SIDE = 10
STAY, LEFT, DOWN, RIGHT, UP = range(5)
AGENT_START, ENEMY_STARTS = 47, (11, 51)
RED_FLAG, BLUE_FLAG = 31, 59
HOME_ADVANTAGE = 2
_ARROWS = ((0, 0), (0, -1), (1, 0), (0, 1), (-1, 0))
_OFF_BOARD = SIDE * SIDE

_ROW, _COLUMN = np.divmod(np.arange(SIDE * SIDE), SIDE)
_OBSTACLE = (_ROW >= 2) & (_ROW <= 7) & (_COLUMN >= 4) & (_COLUMN <= 5)
_IS_RED_FLAG, _IS_BLUE_FLAG = (np.arange(SIDE * SIDE) == flag for flag in (RED_FLAG, BLUE_FLAG))
_RED = (_COLUMN < 5) & ~_OBSTACLE & ~_IS_RED_FLAG
_BLUE = (_COLUMN >= 5) & ~_OBSTACLE & ~_IS_BLUE_FLAG
_FIXED_PLANES = np.stack([_BLUE, _RED, _OBSTACLE, _IS_BLUE_FLAG, _IS_RED_FLAG], axis=-1)
_GROUND_COLOURS = np.array(
    [(205, 225, 240), (245, 215, 200), (60, 60, 66), (86, 180, 233), (230, 159, 0)], np.uint8
)
_AGENT_COLOUR, _ENEMY_COLOUR = np.array([(0, 80, 160), (190, 50, 0)], np.uint8)


def _move_table() -> np.ndarray:
    """(cell, action): the cell reached on an empty board."""
    down, right = np.transpose(_ARROWS)
    rows = np.clip(_ROW[:, None] + down, 0, SIDE - 1)
    columns = np.clip(_COLUMN[:, None] + right, 0, SIDE - 1)
    targets = rows * SIDE + columns
    return np.where(_OBSTACLE[targets], np.arange(SIDE * SIDE)[:, None], targets).astype(np.int32)


_MOVES = _move_table()
_PATROL_DRAWS = 6


@stored
class CtfState(NamedTuple):
    agent: Tensor
    agent_alive: Tensor
    enemies: Tensor
    """(copy, enemy): a living enemy's or a body's cell, or off the board."""
    alive: Tensor
    headings: Tensor


class CaptureTheFlag(World):
    arrows: ClassVar = _ARROWS

    floor: Tensor
    enemies: int = static()
    layout: Layout = static()
    time_limit: int = static()

    @classmethod
    def create(cls, settings: CtfSettings) -> "CaptureTheFlag":
        planes = Field("planes", (SIDE, SIDE, 7), moving=((5, 1), (6, 2)))
        floor = ~_OBSTACLE.reshape(SIDE, SIDE)
        return cls(floor, settings.enemies, Layout((planes,), actions=5), settings.time_limit)

    @property
    def draws(self) -> tuple[int, int, int]:
        return 2, 2 * _PATROL_DRAWS + 3, 0

    @property
    def timeout_reward(self) -> float:
        return -0.5

    def reset(self, noise: Tensor) -> CtfState:
        state = self.placed(np.full(len(noise), AGENT_START))
        return state._replace(headings=uniform_index(noise, 5))

    def placed(self, cells: np.ndarray) -> CtfState:
        alive = np.tile(np.arange(2) < self.enemies, (len(cells), 1))
        enemies = np.where(alive, ENEMY_STARTS, _OFF_BOARD).astype(np.int32)
        agent = cells.astype(np.int32)
        return CtfState(agent, np.ones(len(cells), bool), enemies, alive, np.zeros_like(enemies))

    def step(
        self, state: CtfState, action: Tensor, noise: Tensor
    ) -> tuple[CtfState, Tensor, Tensor, Tensor]:
        first, second = state.enemies.T
        agent = _move(state.agent, action, first, second)
        patrol_noise = noise[:, : 2 * _PATROL_DRAWS].reshape(-1, 2, _PATROL_DRAWS)
        headings = _patrol(state.enemies, state.headings, agent[:, None], patrol_noise)
        first = jnp.where(
            state.alive[:, 0], _move(first, headings[:, 0], agent, second), _OFF_BOARD
        )
        second = jnp.where(
            state.alive[:, 1], _move(second, headings[:, 1], agent, first), _OFF_BOARD
        )
        enemies = jnp.stack([first, second], axis=1)

        engaged = state.alive & _adjacent(enemies, agent[:, None])
        supported = (state.alive.all(1) & _adjacent(first, second))[:, None]
        agent_alive = _survives(0, engaged.sum(1), _on(_BLUE, agent), noise[:, -3])
        alive = state.alive & _survives(supported, engaged, _on(_RED, enemies), noise[:, -2:])

        won = ~alive.any(1) | (agent_alive & (agent == RED_FLAG))
        lost = ~agent_alive | (alive & (enemies == BLUE_FLAG)).any(1)
        reward = jnp.where(won, 1.0, jnp.where(lost, -1.0, 0.0))
        return CtfState(agent, agent_alive, enemies, alive, headings), reward, won | lost, won

    def observe(self, state: CtfState, noise: Tensor) -> Observation:
        agent = jnp.where(state.agent_alive, state.agent, _OFF_BOARD)
        enemies = jnp.where(state.alive, state.enemies, _OFF_BOARD) + _OFF_BOARD + 1
        return self.observed(
            len(agent), codes=jnp.stack([agent, enemies.min(1), enemies.max(1)], 1)
        )

    def place(self, state: CtfState) -> Tensor:
        return state.agent

    def draw(self, state: CtfState) -> Tensor:
        cells = jnp.arange(SIDE * SIDE)
        enemies = (state.alive[..., None] & (state.enemies[..., None] == cells)).any(1)
        agent = state.agent_alive[:, None] & (state.agent[:, None] == cells)
        image = jnp.where(
            enemies[..., None], _ENEMY_COLOUR, _GROUND_COLOURS[_FIXED_PLANES.argmax(1)]
        )
        return jnp.where(agent[..., None], _AGENT_COLOUR, image).reshape(-1, SIDE, SIDE, 3)

    def observation_space(self) -> spaces.Space:
        return spaces.Box(0, 1, (SIDE, SIDE, 7), np.uint8)

    def present(self, observation: Observation) -> np.ndarray:
        background = np.pad(_FIXED_PLANES, ((0, 0), (0, 2))).reshape(SIDE, SIDE, 7)
        return self.light_planes(background, observation.codes)


def _on(ground: np.ndarray, cell: Tensor) -> Tensor:
    return jnp.asarray(ground).take(cell, mode="clip")


def _targets(cell: Tensor) -> Tensor:
    return jnp.asarray(_MOVES).take(cell, axis=0, mode="clip")


def _gap(cell: Tensor, to: Tensor) -> tuple[Tensor, Tensor]:
    return to // SIDE - cell // SIDE, to % SIDE - cell % SIDE


def _adjacent(cell: Tensor, other: Tensor) -> Tensor:
    rows, columns = _gap(cell, other)
    return (abs(rows) <= 1) & (abs(columns) <= 1)


def _move(cell: Tensor, action: Tensor, one: Tensor, another: Tensor) -> Tensor:
    target = pick(_targets(cell), action)
    return jnp.where((target == one) | (target == another), cell, target)


def _survives(friends: Tensor, foes: Tensor, at_home: Tensor, noise: Tensor) -> Tensor:
    friends, foes = jnp.asarray(friends, int), jnp.asarray(foes, int)
    chance = (friends + HOME_ADVANTAGE * at_home) / (friends + foes + HOME_ADVANTAGE)
    return (foes == 0) | (noise < chance)


def _patrol(cell: Tensor, heading: Tensor, agent: Tensor, noise: Tensor) -> Tensor:
    """Each enemy's action: gym-cap's Roomba policy, rule by rule."""
    rows, columns = _gap(cell, BLUE_FLAG)
    vertical = (columns == 0) | ((rows != 0) & (noise[..., 0] < 0.5))
    to_flag = jnp.where(
        vertical, jnp.where(rows > 0, DOWN, UP), jnp.where(columns > 0, RIGHT, LEFT)
    )
    action = jnp.where(rows**2 + columns**2 <= 25, to_flag, heading)

    rows, columns = _gap(cell, agent)
    chase = jnp.select([columns > 0, columns < 0, rows > 0], [RIGHT, LEFT, DOWN], action)
    across = (abs(rows) <= 1) & (
        ((action == RIGHT) & (columns > 0)) | ((action == LEFT) & (columns < 0))
    )
    along = (abs(columns) <= 1) & (((action == DOWN) & (rows > 0)) | ((action == UP) & (rows < 0)))
    evade = jnp.where(across | along, (action + 1) % 4 + 1, action)
    action = jnp.where(rows**2 + columns**2 <= 16, jnp.where(_on(_RED, cell), chase, evade), action)

    turns = (action == STAY) | (noise[..., 1] < 0.05)
    action = jnp.where(turns, 1 + uniform_index(noise[..., 2], 4), action)

    targets = _targets(cell)
    taken = [cell, cell[:, ::-1], agent]
    free = jnp.stack([targets != other[..., None] for other in taken]).all(0)
    action = jnp.where(pick(free, action), action, draw_from(free, noise[..., 3]))

    return jnp.where(noise[..., 4] < 0.05, uniform_index(noise[..., 5], 5), action)
