"""The live environment of one run: its spaces, and its copies for training and evaluation."""

import multiprocessing
from typing import Any

import gymnasium

from hierax.envs import atari
from hierax.envs.copies import DEFAULT_STEP_CAP, Copies, GymnasiumCopies, TrackedCopies, WorldCopies
from hierax.envs.layout import Layout
from hierax.envs.source import Source
from hierax.envs.workers import WorkerCopies
from hierax.envs.world import World
from hierax.errors import UsageError
from hierax.settings.run import RunSettings


class Simulator:
    """`layout` is that of what was learned before, when an agent or options are to run here."""

    def __init__(self, source: Source, settings: RunSettings, layout: Layout | None = None) -> None:
        self.source = source
        self.world: World | None = source.world
        # A Dask worker may start no process. The results are the same without.
        self._workers = 0 if multiprocessing.current_process().daemon else settings.env_workers
        self._spare: list[gymnasium.Env] = []
        self._opened: list[Copies] = []
        self.stacked_frames = 1
        self._game = source.factory if isinstance(source.factory, atari.Game) else None
        limit: int | None
        if self.world is not None:
            self.layout, limit = self.world.layout, self.world.time_limit
        else:
            env = source.make()
            self._spare.append(env)
            self.layout = self._read_spaces(env, settings.images)
            limit = getattr(getattr(env, "spec", None), "max_episode_steps", None)
            limit = limit or (atari.TIME_LIMIT if self._game else None)
            self.stacked_frames = _stacked_frames(env, self.layout)
        self.time_limit: int | None = settings.max_episode_steps or limit
        self.step_cap = self.time_limit or DEFAULT_STEP_CAP
        if layout is not None:
            self.adopt(layout)

    @property
    def places(self) -> int:
        """How many states there are to visit, or 0 where they cannot be counted."""
        if self.world is not None:
            return self.world.floor.size
        only_field, *others = self.layout.fields
        return only_field.sizes[0] if len(only_field.sizes) == 1 and not others else 0

    @property
    def allows_many(self) -> bool:
        """Whether more than one copy is known to be possible."""
        return self.world is not None or self._game is not None

    def open(self, count: int, training: bool = False) -> Copies:
        copies: Copies
        layout = self.layout.screen or self.layout
        if self.world is not None:
            copies = WorldCopies(self.world, count)
        elif self._game:
            copies = self._game.copies(count, self.step_cap, training, self.source.kwargs)
        elif self._workers:
            self._close_spare()
            copies = WorkerCopies(self.source.make, layout, self.step_cap, count, self._workers)
        else:
            while len(self._spare) < count:
                self._spare.append(self._another())
            envs, self._spare = self._spare[:count], self._spare[count:]
            copies = GymnasiumCopies(envs, layout, self.step_cap)
        self._opened.append(copies)
        return TrackedCopies(copies, self.layout) if self.layout.tracker else copies

    def adopt(self, layout: Layout) -> None:
        """Pack observations as `layout` does, in the copies that are opened from now on."""
        try:
            layout.check_fits(self.layout, self.source.name)
        except UsageError:
            self.close()
            raise
        if layout != self.layout:  # the same spaces, packed another way
            self.layout, self.world = layout, None
        if layout.tracker:
            self.stacked_frames = 1

    def close(self) -> None:
        self._close_spare()
        while self._opened:
            self._opened.pop().close()

    def _another(self) -> gymnasium.Env:
        advice = "If there can be only one, set num_envs to 1."
        try:
            env = self.source.make()
        except UsageError as error:
            raise UsageError(f"Could not make another copy. {error} {advice}") from error
        in_use = [
            *self._spare,
            *(e for copies in self._opened for e in getattr(copies, "envs", ())),
        ]
        if any(_core(env) is _core(other) for other in in_use):
            raise UsageError(f"The function returned the same environment twice. {advice}")
        return env

    def _read_spaces(self, env: gymnasium.Env, images: str) -> Layout:
        try:
            return Layout.of(env.observation_space, env.action_space, images)
        except UsageError:
            self.close()
            raise

    def _close_spare(self) -> None:
        while self._spare:
            self._spare.pop().close()


def _stacked_frames(env: gymnasium.Env, layout: Layout) -> int:
    stacks = isinstance(env, atari.AtariFrames | gymnasium.wrappers.FrameStackObservation)
    field, *others = layout.fields
    return field.shape[0] if stacks and field.channel_axis == 0 and not others else 1


def _core(env: Any) -> Any:
    return getattr(env, "unwrapped", env)
