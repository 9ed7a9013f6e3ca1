"""From whatever the user calls ENV to something that makes the environment."""

import dataclasses
import functools
import hashlib
import importlib
import os
import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
from gymnasium.envs.registration import load_env_creator

from hierax.envs import atari, maps
from hierax.envs.copies import blaming_environment, make_checked
from hierax.envs.ctf import CaptureTheFlag
from hierax.envs.mapfile import Map, parse_map, read_map_text
from hierax.envs.maze import Maze
from hierax.envs.world import World
from hierax.envs.world_env import WorldEnv
from hierax.errors import UsageError, import_extra, suggest
from hierax.settings.worlds import BUILT_IN_WORLDS, CtfSettings, GeneratedMazeSettings, MapSettings

type Env = str | os.PathLike[str] | Callable[..., gymnasium.Env] | gymnasium.Env
"""A built-in name, a map file, a Gymnasium id, or a function that makes the environment."""


@dataclass(frozen=True)
class Source:
    """An environment that can be made here, or in another process."""

    name: str
    kwargs: dict[str, Any]
    identity: str
    """What a resumed run must match. For a map, its cells and not its path."""
    world: World | None = None
    factory: Callable[..., Any] | None = None
    map_text: str | None = None

    def make(self, **extra: Any) -> gymnasium.Env:
        if self.factory is None:
            assert self.world is not None
            return WorldEnv(self.world, **{"render_mode": "rgb_array"} | extra)
        return make_checked(functools.partial(self.factory, **self.kwargs | extra))


def find_env(
    env: Env, kwargs: Mapping[str, Any] | None = None, time_limit: int | None = None
) -> Source:
    kwargs = dict(kwargs or {})
    if isinstance(env, gymnasium.Env):
        name = env.spec.id if env.spec else type(env.unwrapped).__name__
        return Source(name, kwargs, name, factory=functools.partial(_lend, env, []))
    if callable(env):
        named = env.func if isinstance(env, functools.partial) else env
        title = getattr(named, "__qualname__", type(named).__qualname__)
        return Source(f"{named.__module__}:{title}", kwargs, title, factory=env)
    if not isinstance(env, str | os.PathLike):
        raise UsageError(f"An environment is a name, a path or a function, not {env!r}.")

    name = os.fspath(env)
    limited = kwargs | ({"time_limit": time_limit} if time_limit else {})
    if name in BUILT_IN_WORLDS:
        return Source(name, kwargs, name, world=_built_in(name, limited))
    path = Path(name).expanduser()
    if isinstance(env, os.PathLike) or path.is_file() or path.suffix in (".txt", ".csv", ".map"):
        text = read_map_text(path)
        grid = parse_map(text, name)
        maze = Maze.create(grid, MapSettings().changed(limited))
        return Source(name, kwargs, _digest(grid), maze, map_text=text)
    factory, title = _gymnasium_factory(name, kwargs, time_limit)
    return Source(name, kwargs, title, factory=factory)


def _built_in(name: str, kwargs: dict[str, Any]) -> World:
    match name:
        case "ctf":
            return CaptureTheFlag.create(CtfSettings().changed(kwargs))
        case "four-rooms":
            return Maze.create(maps.four_rooms(), MapSettings(time_limit=500).changed(kwargs))
        case "key-lock":
            grid = maps.key_lock()
            defaults = MapSettings(observation="position", time_limit=200, bump_reward=-2)
            return Maze.create(grid, defaults.changed(kwargs), maps.room_cells(grid))
    settings = GeneratedMazeSettings().changed(kwargs)
    return Maze.create(
        maps.generate_maze(settings.size, settings.room_size, settings.seed), settings
    )


def _digest(grid: Map) -> str:
    cells = repr(grid.symbols.shape).encode() + grid.symbols.tobytes() + grid.rewards.tobytes()
    return f"map {hashlib.sha256(cells).hexdigest()[:16]}"


def _lend(env: gymnasium.Env, lent: list[bool]) -> gymnasium.Env:
    if lent:
        raise UsageError("An environment object is one copy. Give a function that makes it.")
    lent.append(True)
    return env


def _gymnasium_factory(
    name: str, kwargs: dict[str, Any], time_limit: int | None
) -> tuple[Callable[..., Any], str]:
    module, _, title = name.rpartition(":")
    if module:
        try:
            with blaming_environment("module"):
                importlib.import_module(module)
        except UsageError as error:
            raise UsageError(f"Could not import {module!r} for {name!r}. {error}") from error
        if title not in gymnasium.registry and title.replace(".", "_").isidentifier():
            try:
                return pkgutil.resolve_name(name), title
            except AttributeError as error:
                raise UsageError(f"{name!r} names no function or Gymnasium id: {error}.") from error
    elif title.startswith(("MiniGrid-", "BabyAI-")):
        import_extra("minigrid", "minigrid")
    elif title.startswith("ALE/"):
        atari.import_ale()
    if title not in gymnasium.registry:
        raise UsageError(
            f"Unknown environment {name!r}: it is not a built-in world, a map file or a Gymnasium "
            f"id. {suggest(title, [*BUILT_IN_WORLDS, *gymnasium.registry], 'See `hierax list`.')}"
        )
    spec = gymnasium.spec(title)
    if isinstance(spec.entry_point, str):
        # With the class in hand, an id that only this process registered works in any other.
        with blaming_environment("module"):
            spec = dataclasses.replace(spec, entry_point=load_env_creator(spec.entry_point))
    # hierax checks what an environment returns itself, with clearer messages.
    spec = dataclasses.replace(
        spec, disable_env_checker=True, max_episode_steps=time_limit or spec.max_episode_steps
    )
    if spec.namespace == "ALE" and kwargs.get("obs_type") != "ram":
        for unknown in kwargs.keys() - atari.GAME_ARGUMENTS:
            raise UsageError(
                f"{unknown!r} is not an argument of hierax's Atari games, which take obs_type=ram or "
                f"{', '.join(sorted(atari.GAME_ARGUMENTS))}. For others, give a function that makes the game."
            )
        return atari.Game(spec), title
    return functools.partial(gymnasium.make, spec), title
