"""How an environment's observations become the one form that every method reads."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from gymnasium import spaces

from hierax.envs.tracker import READINGS, Tracker
from hierax.errors import EnvironmentFault, UsageError
from hierax.module import Tensor
from hierax.storage import stored

MAX_VOCABULARY = 2_000_000
SMALLEST_IMAGE_SIDE = 16

type Path = tuple[str | int | tuple[int], ...]
"""Keys and indices into a nested observation. `(i,)` is the i-th branch of a `OneOf`."""


@stored
class Observation(NamedTuple):
    """A batch of observations, unscaled. Scaling and encoding are each model's own job."""

    values: Tensor
    """(..., value): the numbers. uint8 where all are bytes, else float32."""
    codes: Tensor
    """(..., code): the categories, as int32 indices into one vocabulary."""
    images: tuple[Tensor, ...]
    """Each (..., height, width, channel), uint8."""
    mask: Tensor
    """(..., action): which actions are allowed."""


@stored
@dataclass(frozen=True)
class Field:
    """One leaf of the observation space."""

    kind: Literal["numbers", "bytes", "categories", "image", "planes"]
    shape: tuple[int, ...]
    path: Path = ()
    sizes: tuple[int, ...] = ()
    """Of each category."""
    starts: tuple[int, ...] = ()
    channel_axis: int | None = None
    moving: tuple[tuple[int, int], ...] = ()
    """For planes of 0 and 1: each plane that can change, and the most cells that it lights.
    Only those cells are kept, as categories, so a step costs the same on a map of any size."""

    @property
    def code_sizes(self) -> tuple[int, ...]:
        """The vocabulary that each group of codes takes. A plane's last code means "absent"."""
        return self.sizes or tuple(self.shape[0] * self.shape[1] + 1 for _ in self.moving)

    @property
    def image_shape(self) -> tuple[int, ...]:
        if self.channel_axis is None:
            return (*self.shape, 1)
        return (*self.shape[1:], self.shape[0]) if self.channel_axis == 0 else self.shape

    def describe(self) -> str:
        kind = "bytes" if self.kind == "planes" else self.kind
        name = "".join(f"[{step!r}]" for step in self.path)
        detail = f"of sizes {self.sizes}" if self.sizes else f"of shape {self.shape}"
        return f"{name} {kind} {detail}".strip()


@stored
@dataclass(frozen=True)
class Layout:
    """An environment's spaces, in a form that can be saved and needs no environment."""

    fields: tuple[Field, ...]
    actions: int
    action_sizes: tuple[int, ...] = ()
    """Of a `MultiDiscrete` action space, whose combinations are numbered."""
    action_starts: tuple[int, ...] = (0,)
    dropped: tuple[str, ...] = ()
    """Text fields, which no method reads."""
    image_encoder: str = "patches"
    """The kind that new networks get."""
    stacked_frames: int = 1
    """Above 1, the observation is one image whose channels are that many last frames."""
    screen: "Layout | None" = None
    tracker: Tracker | None = None
    """With one, the environment's layout is `screen`, and `fields` holds the tracker's readings."""

    @classmethod
    def of(
        cls, observations: spaces.Space, actions: spaces.Space, images: str = "guess"
    ) -> "Layout":
        leaves = list(_leaves(observations, ()))
        fields = tuple(_field(path, leaf, images) for path, leaf in leaves if not _is_text(leaf))
        if not fields:
            raise UsageError(
                f"The observation space {observations} holds no numbers to learn from."
            )
        dropped = tuple(".".join(map(str, path)) for path, leaf in leaves if _is_text(leaf))
        layout = cls(fields, *_actions(actions), dropped)
        if layout.vocabulary > MAX_VOCABULARY:
            raise UsageError(
                f"The observation space has {layout.vocabulary:,} categories, and the limit is "
                f"{MAX_VOCABULARY:,}. Give the state's parts as a MultiDiscrete or a Box."
            )
        return layout

    @functools.cached_property
    def value_count(self) -> int:
        return sum(math.prod(f.shape) for f in self.fields if f.kind in ("numbers", "bytes"))

    @functools.cached_property
    def code_count(self) -> int:
        return sum(len(f.sizes) + sum(most for _, most in f.moving) for f in self.fields)

    @functools.cached_property
    def vocabulary(self) -> int:
        return sum(sum(field.code_sizes) for field in self.fields)

    @functools.cached_property
    def image_shapes(self) -> tuple[tuple[int, ...], ...]:
        return tuple(field.image_shape for field in self.fields if field.kind == "image")

    @functools.cached_property
    def _value_type(self) -> type:
        return np.float32 if any(field.kind == "numbers" for field in self.fields) else np.uint8

    @property
    def platformer(self) -> bool:
        return self.tracker is not None and self.tracker.platformer

    def describe(self) -> str:
        """Two layouts with one description belong to environments with the same spaces."""
        fields = ", ".join(field.describe() for field in (self.screen or self).fields)
        return f"observations: {fields}; {self.actions} actions"

    def check_fits(self, other: "Layout", name: str) -> None:
        if self.describe() != other.describe():
            raise UsageError(
                f"The spaces differ. What was saved is for ({self.describe()}), but {name} has ({other.describe()})."
            )

    def extended(self, field: Field) -> "Layout":
        """For a model that reads more than the environment shows."""
        return replace(self, fields=(*self.fields, field))

    def through(self, tracker: Tracker) -> "Layout":
        readings = Field("numbers", (len(READINGS),))
        return replace(self, fields=(readings,), screen=self, tracker=tracker)

    def read(self, shown: Observation, places: np.ndarray | None = None) -> Observation:
        """What methods see of a batch that the environment has shown."""
        if self.tracker is None:
            return shown
        return shown._replace(values=self.tracker(shown.images[0], places), images=())

    def blank(self, *batch: int) -> Observation:
        return Observation(
            np.zeros((*batch, self.value_count), self._value_type),
            np.zeros((*batch, self.code_count), np.int32),
            tuple(np.zeros((*batch, *shape), np.uint8) for shape in self.image_shapes),
            np.ones((*batch, self.actions), bool),
        )

    def pack(self, observations: Sequence[Any], mask: Any = None) -> Observation:
        """Observations as the environment gives them, in a batch as methods see it."""
        return self.read(self.shown(observations, mask))

    def shown(self, observations: Sequence[Any], mask: Any = None) -> Observation:
        """The same batch before a tracker has read it."""
        shown = self.screen or self
        batch = shown.blank(len(observations))
        for row, observation in enumerate(observations):
            shown.write(batch, row, observation, mask)
        check_finite(batch)
        return batch

    def write(self, batch: Observation, row: int, observation: Any, mask: Any = None) -> None:
        """Copy one observation into a batch, so the environment is free to reuse its arrays."""
        value = code = word = image = 0
        for field in self.fields:
            leaf = _leaf(field, observation)
            if field.kind == "image":
                if field.channel_axis == 0:
                    leaf = np.moveaxis(leaf, 0, -1)
                batch.images[image][row] = leaf.reshape(field.image_shape)
                image += 1
            elif field.kind in ("numbers", "bytes"):
                batch.values[row, value : value + leaf.size] = leaf.ravel()
                value += leaf.size
            else:
                for size, indices in zip(field.code_sizes, _categories(field, leaf), strict=True):
                    for index in indices:
                        batch.codes[row, code] = word + index
                        code += 1
                    word += size
        if mask is not None:
            if np.shape(mask) != (self.actions,):
                raise EnvironmentFault(
                    f"The action mask has shape {np.shape(mask)}, but there are {self.actions} "
                    "actions. Give one 0 or 1 for each."
                )
            # An ending may allow nothing, and its value is still looked up.
            batch.mask[row] = mask if np.any(mask) else True

    def action(self, index: int) -> Any:
        """The action as the environment takes it."""
        if not self.action_sizes:
            return index + self.action_starts[0]
        return np.array(np.unravel_index(index, self.action_sizes)) + self.action_starts


def check_finite(batch: Observation) -> None:
    if batch.values.dtype != np.uint8 and not np.isfinite(batch.values).all():
        _, column = np.argwhere(~np.isfinite(batch.values))[0]
        raise EnvironmentFault(
            f"An observation holds NaN or infinity (number {column} of the flattened observation)."
            " Mend the environment, so that it returns finite float32 values."
        )


def _leaf(field: Field, observation: Any) -> np.ndarray:
    try:
        for step in field.path:
            if not isinstance(step, tuple):
                observation = observation[step]
            elif observation[0] == step[0]:
                observation = observation[1]
            else:  # another branch of a OneOf is in use
                return np.reshape(field.starts or np.zeros(field.shape), field.shape)
        leaf = np.asarray(observation)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise EnvironmentFault(
            f"The observation does not fit its space, which has {field.describe()}: {error!r}."
        ) from error
    if leaf.shape != field.shape or leaf.dtype.kind not in "biuf":
        raise EnvironmentFault(
            f"The observation space declares shape {field.shape}, but the observation has shape "
            f"{leaf.shape} and type {leaf.dtype}. Make the two agree."
        )
    return leaf


def _categories(field: Field, leaf: np.ndarray) -> Iterator[list[int]]:
    for size, start, given in zip(field.sizes, field.starts, leaf.flat, strict=False):
        if not start <= given < start + size:
            raise EnvironmentFault(
                f"The observation {given} is outside its space, which runs from {start} to "
                f"{start + size - 1}. Make the two agree."
            )
        yield [int(given) - start]
    for plane, most in field.moving:
        lit = np.flatnonzero(leaf[..., plane]).tolist()
        if len(lit) > most:
            raise EnvironmentFault(
                f"Plane {plane} marks {len(lit)} cells, but at most {most} in the world that "
                "this was learned in."
            )
        yield lit + [leaf[..., plane].size] * (most - len(lit))


def _leaves(space: spaces.Space, path: Path) -> Iterator[tuple[Path, spaces.Space]]:
    match space:
        case spaces.Dict():
            for key in sorted(space.spaces, key=str):
                yield from _leaves(space[key], (*path, key))
        case spaces.Tuple():
            for index, part in enumerate(space.spaces):
                yield from _leaves(part, (*path, index))
        case spaces.OneOf():
            yield (*path, 0), spaces.Discrete(len(space.spaces))
            for index, part in enumerate(space.spaces):
                yield from _leaves(part, (*path, (index,)))
        case _:
            yield path, space


def _is_text(space: spaces.Space) -> bool:
    return space.dtype is not None and np.dtype(space.dtype).kind == "U"


def _field(path: Path, space: spaces.Space, images: str) -> Field:
    match space:
        case spaces.Discrete():
            return Field("categories", (), path, (int(space.n),), (int(space.start),))
        case spaces.MultiDiscrete():
            sizes, starts = (tuple(part.ravel().tolist()) for part in (space.nvec, space.start))
            return Field("categories", space.shape, path, sizes, starts)
        case spaces.MultiBinary():
            return Field("bytes", space.shape, path)
        case spaces.Box() if space.dtype not in (np.uint8, np.bool):
            return Field("numbers", space.shape, path)
        case spaces.Box():
            return _byte_field(path, space, images)
    raise UsageError(
        f"hierax cannot read a {type(space).__name__} observation space ({space}), because it "
        "has no fixed size. Pad it into a Box with a wrapper."
    )


def _byte_field(path: Path, space: spaces.Box, images: str) -> Field:
    shape = space.shape
    if images == "none" or len(shape) not in (2, 3):
        return Field("bytes", shape, path)
    first = images == "channels-first" or (images == "guess" and shape[0] < shape[-1])
    image = Field("image", shape, path, channel_axis=None if len(shape) == 2 else 0 if first else 2)
    looks_like_one = min(image.image_shape[:2]) >= SMALLEST_IMAGE_SIDE and space.high.max() == 255
    return image if looks_like_one or images != "guess" else Field("bytes", shape, path)


def _actions(space: spaces.Space) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    match space:
        case spaces.Discrete():
            return int(space.n), (), (int(space.start),)
        case spaces.MultiDiscrete() if (
            space.nvec.ndim == 1 and space.nvec.prod(dtype=float) <= 4096
        ):
            return int(space.nvec.prod()), tuple(space.nvec.tolist()), tuple(space.start.tolist())
        case spaces.Box():
            raise UsageError(
                f"The action space {space} is continuous, and hierax needs discrete actions. "
                "Wrap the environment in gymnasium.wrappers.DiscretizeAction."
            )
    raise UsageError(
        f"The action space {space} is not supported. Use Discrete, or a flat MultiDiscrete with "
        "at most 4096 combinations."
    )
