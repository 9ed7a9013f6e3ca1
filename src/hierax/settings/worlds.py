"""The settings of the built-in worlds: what `--env-arg` and `env_kwargs=` accept."""

from dataclasses import dataclass
from typing import Annotated, Literal

from hierax.settings.base import Count, Natural, NonNegative, Range, Settings, Share

BUILT_IN_WORLDS = {
    "four-rooms": "SNAC's 22x22 rooms, with one goal",
    "key-lock": "Rafati and Noelle's rooms: fetch a key, then open a lock",
    "ctf": "Capture the Flag against two patrolling enemies",
    "maze": "a generated maze (size, room_size, seed)",
}


@dataclass(frozen=True, kw_only=True)
class MapSettings(Settings):
    observation: Literal["planes", "index", "position", "picture"] = "planes"
    random_start: bool = False
    goal: bool = True
    """False leaves a world with no reward and no ending, for discovery alone."""
    goal_at: tuple[Natural, ...] | None = None
    """A (row, column) that replaces the map's goals."""
    hide_key: bool = False
    time_limit: Count | None = None
    """By default four times the shortest solution, and at least 100."""
    slip: Share = 0.0
    """The chance that a move is replaced by a random one."""
    noise: NonNegative = 0.0
    """The deviation of Gaussian noise on a position, or the most that is added to a pixel."""
    bump_reward: float = 0.0


@dataclass(frozen=True, kw_only=True)
class GeneratedMazeSettings(MapSettings):
    size: Annotated[int, Range(3, 1000, "between 3 and 1000")] = 41
    """The most cells along a side, walls included."""
    room_size: Count = 4
    """Floor cells along a room's side. 1 gives corridors."""
    seed: Natural = 0


@dataclass(frozen=True, kw_only=True)
class CtfSettings(Settings):
    enemies: Annotated[int, Range(1, 2, "1 or 2")] = 2
    time_limit: Count = 151
