"""A built-in world is a set of pure JAX functions over a batch of copies."""

import abc
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

from hierax.envs.layout import Layout, Observation
from hierax.module import Module, Tensor, select
from hierax.storage import stored

UNSAID = -1
"""`Outcome.success` where the environment gives no verdict."""


class Outcome(NamedTuple):
    """What one step of each copy led to. Copies whose episode ended have already been reset."""

    arrived: Observation
    """Where the step led: the final observation if the episode ended."""
    reward: Tensor
    terminated: Tensor
    truncated: Tensor
    success: Tensor
    """1, 0 or `UNSAID`."""
    place: Tensor
    """The true cell, for coverage and figures. No method sees it."""
    following: Observation
    """What the next action is chosen from: `arrived`, or the start of a new episode."""


@stored
class Episodes(NamedTuple):
    state: Any
    clock: Tensor


class World(Module):
    """Randomness comes in as uniform numbers, so that a whole rollout's can be drawn at once.

    Each function gets its own block of columns: `draws` says how many each of them needs.
    """

    arrows: ClassVar[tuple[tuple[int, int], ...]]
    """Each action's (row, column) move."""

    if TYPE_CHECKING:  # fields of each subclass

        @property
        def layout(self) -> Layout: ...

        @property
        def time_limit(self) -> int: ...

        @property
        def floor(self) -> Tensor:
            """(rows, columns): the cells that the agent can reach."""

    @property
    @abc.abstractmethod
    def draws(self) -> tuple[int, int, int]:
        """Uniform numbers used by `reset`, `step` and `observe`."""

    @property
    def timeout_reward(self) -> float:
        return 0.0

    @abc.abstractmethod
    def reset(self, noise: Tensor) -> Any: ...

    @abc.abstractmethod
    def step(self, state: Any, action: Tensor, noise: Tensor) -> tuple[Any, Tensor, Tensor, Tensor]:
        """The next state, the reward, and whether the episode terminated and succeeded."""

    @abc.abstractmethod
    def observe(self, state: Any, noise: Tensor) -> Observation: ...

    @abc.abstractmethod
    def place(self, state: Any) -> Tensor:
        """The agent's cell, counted in reading order."""

    @abc.abstractmethod
    def placed(self, cells: np.ndarray) -> Any:
        """States with the agent on each of `cells` and all else as at the start, for figures."""

    @abc.abstractmethod
    def observation_space(self) -> spaces.Space: ...

    @abc.abstractmethod
    def present(self, observation: Observation) -> Any:
        """One observation as `observation_space` declares it."""

    @abc.abstractmethod
    def draw(self, state: Any) -> Tensor:
        """(copy, rows, columns, RGB): one pixel a cell."""

    @property
    def noise_width(self) -> int:
        reset, step, observe = self.draws
        return reset + step + 2 * observe

    def begin(self, noise: Tensor) -> tuple[Episodes, Observation]:
        reset, _, observe = self.draws
        state = self.reset(noise[:, :reset])
        clock = jnp.zeros(len(noise), jnp.int32)
        return Episodes(state, clock), self.observe(state, noise[:, reset : reset + observe])

    def advance(
        self, episodes: Episodes, action: Tensor, noise: Tensor
    ) -> tuple[Episodes, Outcome]:
        """One step under the time limit, with no reset."""
        reset, step, observe = self.draws
        noise = noise[:, reset + observe :]
        state, reward, terminated, success = self.step(episodes.state, action, noise[:, :step])
        clock = episodes.clock + 1
        truncated = (clock >= self.time_limit) & ~terminated
        reward = reward + jnp.where(truncated, self.timeout_reward, 0.0)
        arrived = self.observe(state, noise[:, step:])
        verdict, place = success.astype(jnp.int8), self.place(state)
        outcome = Outcome(arrived, reward, terminated, truncated, verdict, place, arrived)
        return Episodes(state, clock), outcome

    def advance_and_reset(
        self, episodes: Episodes, action: Tensor, noise: Tensor
    ) -> tuple[Episodes, Outcome]:
        episodes, outcome = self.advance(episodes, action, noise)
        ended = outcome.terminated | outcome.truncated
        episodes, following = select(ended, self.begin(noise), (episodes, outcome.arrived))
        return episodes, outcome._replace(following=following)

    def observed(
        self, copies: int, *, values: Tensor = None, codes: Tensor = None, image: Tensor = None
    ) -> Observation:
        blank = jax.tree.map(jnp.asarray, self.layout.blank(copies))
        return Observation(
            blank.values if values is None else values,
            blank.codes if codes is None else codes.astype(jnp.int32),
            () if image is None else (image,),
            blank.mask,
        )

    def light_planes(self, background: Tensor, codes: Tensor) -> np.ndarray:
        """The planes that `codes` stand for: the inverse of packing a "planes" field."""
        planes = np.array(background, np.uint8)
        cells = planes.reshape(-1, planes.shape[-1])
        moving = self.layout.fields[0].moving
        for code in codes:
            group, cell = divmod(int(code), len(cells) + 1)
            if cell < len(cells):
                cells[cell, moving[group][0]] = 1
        return planes


def uniform_index(noise: Tensor, count: Tensor) -> Tensor:
    return jnp.minimum((noise * count).astype(jnp.int32), count - 1)


def draw_from(weights: Tensor, noise: Tensor) -> Tensor:
    """An index along the last axis, in proportion to `weights`. Never one whose weight is 0."""
    weights = weights.astype(jnp.float32)
    # A product with a triangle fuses into one kernel, where `cumsum` takes several.
    width = weights.shape[-1]
    if width <= 64:
        running = (weights[..., None, :] * np.tri(width, dtype=np.float32)).sum(-1)
    else:
        running = jnp.cumsum(weights, axis=-1)
    reached = (weights > 0) & (running - weights <= noise[..., None] * running[..., -1:])
    return jnp.where(reached, jnp.arange(width), 0).max(-1)
