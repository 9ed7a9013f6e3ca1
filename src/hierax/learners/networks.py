"""The one kind of network: it reads any observation, and ends in a linear layer."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Literal, Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.envs.tracker import PLACE
from hierax.learners.layers import Dense, normal
from hierax.learners.vision import ImageEncoder
from hierax.module import Module, Tensor, static

CLIP = 5.0
"""Scaled inputs are cut off at this many deviations."""

_LEAST_GREYS = 4
_ACTIVATIONS = {"tanh": jnp.tanh, "relu": jax.nn.relu, "silu": jax.nn.silu}
type Activation = Literal["tanh", "relu", "silu"]


class Scaler(Module):
    """Running moments of an observation's numbers. They are saved with the network."""

    count: Tensor
    mean: Tensor
    variance: Tensor
    images: tuple["Scaler", ...] = ()
    """The same for each image's pixels."""

    @classmethod
    def create(cls, width: int, variance: float = 1.0) -> Self:
        return cls(np.float32(0), np.zeros(width, np.float32), np.full(width, variance, np.float32))

    def seen(self, values: Tensor) -> Self:
        if not values.size:
            return self
        values = values.reshape(-1, values.shape[-1]).astype(jnp.float32)
        # Measured from one sample, a constant input has no rounding error to blow up.
        offsets = values - values[0]
        count = self.count + len(values)
        share, shift = len(values) / count, values[0] + offsets.mean(0) - self.mean
        variance = (1 - share) * (self.variance + share * shift**2) + share * offsets.var(0)
        return replace(self, count=count, mean=self.mean + share * shift, variance=variance)

    def __call__(self, values: Tensor) -> Tensor:
        # Bytes are flags and labels: a rare one should not become a huge input.
        least = 1.0 if values.dtype == np.uint8 else 1e-12
        scaled = (values - self.mean) * jax.lax.rsqrt(jnp.maximum(self.variance, least))
        return jax.lax.stop_gradient(jnp.clip(scaled, -CLIP, CLIP))

    def backdrop(self) -> tuple[Tensor, Tensor]:
        """The mean image, and one spread for all its pixels, so that a sprite looks alike anywhere."""
        return jax.lax.stop_gradient((self.mean, jnp.sqrt(self.variance.mean() + _LEAST_GREYS**2)))


def random_waves(
    rng: np.random.Generator, layout: Layout, count: int, highest: float
) -> np.ndarray:
    """Frequencies up to `highest` radians a deviation, for observations of a few numbers only."""
    if layout.tracker:  # a screen has several times as many places along a side as a small map
        count, highest = 4 * count, 3 * highest
    elif not 0 < layout.value_count <= 4:
        return np.zeros((layout.value_count, 0), np.float32)
    directions = normal(rng, (layout.value_count, count), 1)
    if layout.tracker:
        directions[PLACE.stop :] = 0
    frequencies = np.geomspace(0.5, highest, count, dtype=np.float32)
    return directions / np.linalg.norm(directions, axis=0) * frequencies


class Network(Module):
    scaler: Scaler
    waves: Tensor
    """(value, wave): fixed frequencies, whose sines and cosines join the scaled numbers."""
    numbers: Dense
    table: Tensor
    """A one-hot input into a dense layer is a row of this table."""
    eyes: tuple[ImageEncoder, ...]
    layers: tuple[Dense, ...]
    activation: Activation = static()

    @classmethod
    def create(
        cls,
        rng: np.random.Generator,
        layout: Layout,
        hidden: Sequence[int],
        outputs: int,
        *,
        activation: Activation = "relu",
        output_gain: float = 1.0,
        table_scale: float = 0.1,
        waves: np.ndarray | None = None,
    ) -> Self:
        if waves is None:
            waves = np.zeros((layout.value_count, 0), np.float32)
        gain = 1.0 if activation == "tanh" else math.sqrt(2)
        gains = [gain] * (len(hidden) - 1) + [output_gain]
        sizes = zip(hidden, [*hidden[1:], outputs], gains, strict=True)
        table_scale /= math.sqrt(max(layout.code_count, 1))
        pixels = tuple(Scaler.create(math.prod(shape), 255.0**2) for shape in layout.image_shapes)
        return cls(
            replace(Scaler.create(layout.value_count), images=pixels),
            waves,
            Dense.create(rng, layout.value_count + 2 * waves.shape[1], hidden[0], gain),
            normal(rng, (layout.vocabulary, hidden[0]), table_scale),
            tuple(
                ImageEncoder.create(rng, shape, hidden[0], layout.image_encoder)
                for shape in layout.image_shapes
            ),
            tuple(Dense.create(rng, *size) for size in sizes),
            activation,
        )

    def __call__(self, observation: Observation) -> Tensor:
        return self.layers[-1](self.hidden(observation))

    @property
    def width(self) -> int:
        return self.layers[-1].bias.shape[-1]

    def hidden(self, observation: Observation) -> Tensor:
        """The last hidden layer, for observations with one leading axis."""
        total = self.numbers.bias
        if observation.values.shape[-1]:
            values = self.scaler(observation.values)
            if self.waves.size:
                phases = jax.lax.stop_gradient(values @ self.waves)
                values = jnp.concatenate([values, jnp.sin(phases), jnp.cos(phases)], axis=-1)
            total = self.numbers(values)
        if observation.codes.shape[-1]:
            rows = jnp.asarray(self.table).at[observation.codes].get(mode="promise_in_bounds")
            total += rows.sum(-2)
        for eye, image, pixels in zip_longest(self.eyes, observation.images, self.scaler.images):
            total += eye(image, *pixels.backdrop()) if pixels else eye(image)
        activation = _ACTIVATIONS[self.activation]
        hidden = activation(total)
        for layer in self.layers[:-1]:
            hidden = activation(layer(hidden))
        return hidden

    def seen(self, observation: Observation) -> Self:
        """The network with these observations added to its input scaling."""
        images = tuple(
            pixels.seen(image.reshape(-1, len(pixels.mean)))
            for pixels, image in zip(self.scaler.images, observation.images, strict=False)
        )
        return replace(self, scaler=replace(self.scaler.seen(observation.values), images=images))

    def with_output(self, output: Dense) -> Self:
        return replace(self, layers=(*self.layers[:-1], output))

    def projected(self, rows: np.ndarray) -> Self:
        """The network whose outputs are `rows @ outputs`."""
        output, matrix = self.layers[-1], rows.T.astype(np.float32)
        return self.with_output(Dense(output.weight @ matrix, output.bias @ matrix))

    def rescaled(self, factors: Tensor) -> Self:
        output = self.layers[-1]
        return self.with_output(Dense(output.weight * factors, output.bias * factors))
