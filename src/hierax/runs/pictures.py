"""The data behind a run's figures, so that the report needs neither the agent nor the world."""

from dataclasses import dataclass

import jax
import numpy as np

from hierax.envs.layout import Observation
from hierax.envs.world import World
from hierax.experience.options import Options
from hierax.methods.recipe import Findings
from hierax.module import Tensor, in_batches
from hierax.storage import stored

_MOST_OPTIONS = 24
_MOST_FEATURES = 8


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

    def add_options(self, options: Options, states: Observation) -> None:
        self.option_names = options.names[:_MOST_OPTIONS]
        self.option_values, self.option_actions, self.features = in_batches(
            lambda batch: _describe(options, batch), states, size=512
        )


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
