"""State features, learned by predicting the reward and the next observation (SNAC, section 3.1)."""

from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.experience.policy import Transition
from hierax.experience.replay import Replay
from hierax.features.lens import same_outcome
from hierax.learners.adam import Adam
from hierax.learners.layers import Dense, normal
from hierax.learners.networks import Network
from hierax.learners.vision import patches
from hierax.module import Module, Tensor, static, weighted_mean

_CONTROL_STEPS = 50_000
_DECODED_PIXEL = 3
"""Images are predicted in blocks of this many pixels a side."""


class Encoder(Module):
    """phi = (object features, spatial features). Without the split there are only spatial ones."""

    objects: Network | None
    reward_weights: Tensor
    spatial: Network

    def __call__(self, observation: Observation) -> Tensor:
        blocks = [self.objects, self.spatial] if self.objects else [self.spatial]
        return jnp.concatenate([block(observation) for block in blocks], axis=-1)

    @property
    def width(self) -> int:
        return len(self.reward_weights) + self.spatial.width

    def standardised(self, sample: Observation, centred: bool) -> Self:
        """Each block scaled to a mean variance of 1, so that neither drowns the other."""

        def spread(block: Network) -> Tensor:
            return jnp.sqrt(block(sample).var(0).mean()) + 1e-6

        scaled = replace(self, spatial=self.spatial.rescaled(1 / spread(self.spatial)))
        if self.objects is None:
            return scaled
        if centred:  # the sum of a constant counts the steps left, which is the objects' business
            output = scaled.spatial.layers[-1]
            shifted = Dense(output.weight, output.bias - scaled.spatial(sample).mean(0))
            scaled = replace(scaled, spatial=scaled.spatial.with_output(shifted))
        size = spread(self.objects)
        objects = self.objects.rescaled(1 / size)
        return replace(scaled, objects=objects, reward_weights=self.reward_weights * size)


class Decoder(Module):
    """D(phi_spa(s), a): the next observation."""

    features: Dense
    actions: Tensor
    output: Dense

    def __call__(self, features: Tensor, action: Tensor) -> Tensor:
        return self.output(jax.nn.relu(self.features(features) + self.actions[action]))


class EncoderFit(Module):
    parts: Adam[tuple[Encoder, Decoder]]
    reward_unit: Tensor
    code_weights: Tensor
    """How much the decoder cares for each category of an observation."""
    vocabulary: int = static()
    batch_size: int = static()

    @classmethod
    def create(
        cls,
        rng: np.random.Generator,
        layout: Layout,
        walk: Replay,
        *,
        width: int,
        hidden: tuple[int, ...],
        batch_size: int,
        split: bool,
        focused: bool,
    ) -> Self:
        sample = walk.sample(rng)
        object_width = width // 2 if split else 0

        def block(outputs: int) -> Network:
            return seen(Network.create(rng, layout, hidden, outputs, table_scale=1.0), sample)

        encoder = Encoder(
            block(object_width) if split else None,
            normal(rng, (object_width,), 1 / width),
            block(width - object_width),
        )
        weights = np.ones(layout.code_count, np.float32)
        if split and focused and layout.code_count > 1:
            weights = _control(walk.transitions(walk.rows(_CONTROL_STEPS)))
        targets = jax.eval_shape(lambda: _flat(encoder, sample, weights, layout.vocabulary)).shape[
            1
        ]
        decoder = Decoder(
            Dense.create(rng, width - object_width, hidden[-1], 1.0),
            normal(rng, (layout.actions, hidden[-1]), 0.5),
            Dense.create(rng, hidden[-1], targets, 0.01),
        )
        unit = np.float32(max(np.abs(np.asarray(walk.reward)).max(), 1e-20))
        return cls(Adam.start((encoder, decoder)), unit, weights, layout.vocabulary, batch_size)

    @property
    def encoder(self) -> Encoder:
        return self.parts.model[0]

    def learn(self, walk: Replay, key: Tensor, rate: Tensor) -> Self:
        batch = walk.read(walk.draw(jax.random.uniform(key, (self.batch_size, 2))))
        return replace(self, parts=self.parts.descend(lambda parts: self.loss(*parts, batch), rate))

    def loss(self, encoder: Encoder, decoder: Decoder, batch: Transition) -> Tensor:
        """Eqs. 6 and 7. The reward follows arrival, so it is predicted from the next state."""
        predicted = decoder(encoder.spatial(batch.observation), batch.action)
        actual = _flat(encoder, batch.arrived, self.code_weights, self.vocabulary)
        error = ((predicted - actual) ** 2).sum(-1)
        if encoder.objects:
            reward = encoder.objects(batch.arrived) @ encoder.reward_weights
            error += (reward - batch.reward / self.reward_unit) ** 2
        return weighted_mean(error, batch.duration > 0)


seen = jax.jit(Network.seen)


def _control(steps: Transition) -> np.ndarray:
    """For each category: how much the action adds to predicting it, beside the most for any."""
    actions = steps.action.max() + 1
    columns = zip(steps.observation.codes.T.astype(np.int64), steps.arrived.codes.T, strict=True)
    gains = [
        same_outcome(old * actions + steps.action, new) - same_outcome(old, new)
        for old, new in columns
    ]
    floored = np.maximum(gains, 0.01)
    return (floored / floored.max()).astype(np.float32)


def _flat(
    encoder: Encoder, observation: Observation, code_weights: Tensor, vocabulary: int
) -> Tensor:
    """What the decoder predicts. Planes that never change were left out when it was packed."""
    copies = len(observation.mask)
    lit = ((observation.codes[..., None] == jnp.arange(vocabulary)) * code_weights[:, None]).sum(1)
    blocks = [
        patches(image[..., -1:] / 255.0, _DECODED_PIXEL).mean(-1).reshape(copies, -1)
        for image in observation.images
    ]
    return jnp.concatenate([encoder.spatial.scaler(observation.values), lit, *blocks], axis=-1)
