"""The data behind a run's figures, so that the report needs neither the agent nor the world."""

from dataclasses import dataclass

import jax
import numpy as np

from hierax.envs.layout import Observation
from hierax.envs.tracker import on_screen
from hierax.envs.world import World
from hierax.experience.options import Options
from hierax.features.clusters import flattened
from hierax.methods.recipe import Findings
from hierax.module import Tensor, in_batches
from hierax.storage import stored

_MOST_OPTIONS = 24
_MOST_FEATURES = 8
_MOST_NUMBERS = 512
_MOST_FRAMES = 80


@stored
@dataclass
class Pictures:
    findings: Findings
    visits: np.ndarray
    """For each state that can be counted."""
    floor: np.ndarray | None = None
    """On a map: which cells can be reached. Rows of the arrays below are these cells."""
    background: np.ndarray | None = None
    arrows: np.ndarray | None = None
    """Each action's (row, column) move."""
    option_names: tuple[str, ...] = ()
    option_values: np.ndarray | None = None
    option_actions: np.ndarray | None = None
    """-1 where the option cannot start."""
    features: np.ndarray | None = None
    episode: np.ndarray | None = None
    """The cells that the agent passed in one episode."""
    cloud: np.ndarray | None = None
    """With no map: the (x, y) of some visited states. Rows of the arrays above are these states."""
    trail: np.ndarray | None = None
    """The (x, y) of one episode's states, in the same plane."""
    film: np.ndarray | None = None
    """(frame, height, width, 1 or 3): that episode's images, if it has any."""
    screen: np.ndarray | None = None
    """Where the agent is tracked: the background, on which every (x, y) is a pixel."""

    def add_cloud(
        self, options: Options | None, states: Observation, episode: Observation | None
    ) -> None:
        count = len(states.mask)
        both = jax.tree.map(lambda *parts: np.concatenate(parts), states, *filter(None, [episode]))
        numbers = np.column_stack([both.values, *map(_few_pixels, both.images)]).astype(np.float32)
        if options is not None:
            self.add_options(options, states)
        if self.screen is not None:
            self.cloud, self.trail = np.split(on_screen(both.values), [count])
            return
        if numbers.shape[1] < 2:  # categories have no distances of their own
            learned = both.codes
            if options is not None:
                learned = in_batches(lambda batch: _describe(options, batch)[2], both, size=512)
            numbers = np.column_stack([numbers, learned])
        numbers = numbers[:, :: numbers.shape[1] // _MOST_NUMBERS + 1]
        numbers = (numbers - numbers.mean(0)) / np.maximum(numbers.std(0), 1e-12)
        if numbers.shape[1] != 2:  # clipped, or the few states with a rare pixel fill the picture
            numbers = flattened(numbers.clip(-3, 3))
        self.cloud, self.trail = np.split(numbers, [count])
        if episode and episode.images:
            images = episode.images[0][:: len(episode.mask) // _MOST_FRAMES + 1]
            self.film = _newest(images)

    def add_options(self, options: Options, states: Observation) -> None:
        self.option_names = options.names[:_MOST_OPTIONS]
        self.option_values, self.option_actions, self.features = in_batches(
            lambda batch: _describe(options, batch), states, size=512
        )


def _few_pixels(images: np.ndarray) -> np.ndarray:
    step = max(images.shape[1:3]) // 24 + 1
    return _newest(images[:, ::step, ::step]).mean(-1).reshape(len(images), -1)


def _newest(images: np.ndarray) -> np.ndarray:
    """Channels that are not colours are stacked frames, which are black as an episode starts."""
    return images if images.shape[-1] == 3 else images[..., -1:]


def cell_observations(world: World) -> Observation:
    """What the agent would see on each floor cell, with no noise."""
    return in_batches(
        lambda state: _observe(world, state), world.placed(np.flatnonzero(world.floor))
    )


@jax.jit
def _observe(world: World, state: Tensor) -> Observation:
    copies = len(jax.tree.leaves(state)[0])
    return world.observe(state, np.full((copies, world.draws[2]), 0.5, np.float32))


@jax.jit
def _describe(options: Options, states: Observation) -> tuple[Tensor, Tensor, Tensor]:
    actions = jax.numpy.where(options.can_start(states), options.preferences(states).argmax(-1), -1)
    features = options.features(states)[:, :_MOST_FEATURES]
    return options.values(states)[:, :_MOST_OPTIONS], actions[:, :_MOST_OPTIONS], features
