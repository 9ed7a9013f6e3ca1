"""Image encoders, as matrix products on patches.

XLA's convolutions are several times slower on a CPU, and twenty times slower inside a loop.
"""

import math
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax.errors import UsageError
from hierax.learners.layers import Dense
from hierax.module import Module, Tensor, static

_PACE = 0.25
"""Weights are stored this much larger than they act, so these wide layers learn this much slower."""
_CACHED_PIXELS = 200_000
_NATURE = ((4, 2, 32), (2, 2, 64), (1, 3, 64))
"""Mnih et al. 2015: each layer's stride, its kernel in strides, and its channels."""


class ImageEncoder(Module):
    levels: tuple[Dense, ...]
    summary: Dense
    output: Dense
    windows: tuple[tuple[int, int], ...] = static()

    @classmethod
    def create(
        cls, rng: np.random.Generator, shape: tuple[int, ...], outputs: int, kind: str
    ) -> Self:
        """`kind` is "nature", or "patches": two levels that do not overlap, a tenth of the work."""
        height, width, channels = shape
        patch = math.ceil(max(height, width) / 14)
        plan = _NATURE if kind == "nature" else ((patch, 1, 32), (2, 1, 32))
        gain, levels = math.sqrt(2) / _PACE, []
        for stride, kernel, filters in plan:
            levels.append(Dense.create(rng, (stride * kernel) ** 2 * channels, filters, gain))
            height, width = (math.ceil(side / stride) - kernel + 1 for side in (height, width))
            channels = filters
        if min(height, width) < 1:
            raise UsageError(f"An image of shape {shape} is too small for the {kind} encoder.")
        size = 512 if kind == "nature" else 256
        return cls(
            tuple(levels),
            Dense.create(rng, height * width * channels, size, gain),
            Dense.create(rng, size, outputs, gain),
            tuple((stride, kernel) for stride, kernel, _ in plan),
        )

    def __call__(self, image: Tensor, backdrop: Tensor = 0.0, spread: Tensor = 255.0) -> Tensor:
        """What never changes is taken away, or walls would drown the few pixels that matter."""
        (first_stride, first_kernel), *windows = self.windows
        usual = jnp.broadcast_to(backdrop, image[0].size).reshape(1, *image.shape[1:])
        usual = patches(usual, first_stride)

        @jax.checkpoint
        def first_level(one: Tensor) -> Tensor:
            pixels = (patches(one[None], first_stride) - usual) / spread
            return self.levels[0](_neighbours(pixels, first_kernel))[0]

        # As floats, a whole batch of images would leave a CPU's cache, and take half as long again.
        at_once = _CACHED_PIXELS // usual.size + 1 if jax.default_backend() == "cpu" else len(image)
        hidden = jax.nn.relu(_PACE * jax.lax.map(first_level, image, batch_size=at_once))
        for level, (stride, kernel) in zip(self.levels[1:], windows, strict=True):
            hidden = jax.nn.relu(_PACE * level(_neighbours(patches(hidden, stride), kernel)))
        hidden = jax.nn.relu(_PACE * self.summary(hidden.reshape(len(image), -1)))
        return _PACE * self.output(hidden)


def patches(image: Tensor, side: int) -> Tensor:
    """(copy, height, width, channel) to (copy, height / side, width / side, the rest)."""
    image = jnp.pad(
        image, ((0, 0), (0, -image.shape[1] % side), (0, -image.shape[2] % side), (0, 0))
    )
    copies, height, width, channels = image.shape
    blocks = image.reshape(copies, height // side, side, width // side, side * channels)
    return blocks.swapaxes(2, 3).reshape(copies, height // side, width // side, -1)


def _neighbours(grid: Tensor, side: int) -> Tensor:
    """Each square of `side` cells, joined along the channels."""
    height, width = grid.shape[1] - side + 1, grid.shape[2] - side + 1
    shifted = [grid[:, y : y + height, x : x + width] for y, x in np.ndindex(side, side)]
    return jnp.concatenate(shifted, axis=-1)
