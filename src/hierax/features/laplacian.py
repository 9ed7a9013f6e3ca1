"""The graph Laplacian's smoothest eigenvectors, by ALLO (Gomez et al. 2024) and Rayleigh-Ritz."""

from dataclasses import replace
from hashlib import blake2b
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from hierax.envs.layout import Layout, Observation
from hierax.experience.replay import Replay
from hierax.learners.adam import Adam
from hierax.learners.networks import Dense, Network, random_waves
from hierax.module import Module, Tensor, in_batches, static, take, weighted_mean

LAG_DISCOUNT = 0.9
_LONGEST_LAG = 32
_DUAL_RATE, _BARRIER_RATE = 1e-4, 0.01
_MOST_RITZ_PAIRS = 50_000


def draw_lags(available: Tensor, noise: Tensor) -> Tensor:
    """Lags k >= 1 with weight `LAG_DISCOUNT ** k`, renormalised over what the episode has left."""
    lags = jnp.log1p(-noise * (1 - LAG_DISCOUNT**available)) / np.log(LAG_DISCOUNT)
    return jnp.minimum(1 + lags.astype(jnp.int32), available)


def constraint_errors(u: Float[Array, "copy output"]) -> Float[Array, "output output"]:
    """The stopped gradient and the triangle put the outputs in order, which rules out rotations."""
    return jnp.tril(u.T @ jax.lax.stop_gradient(u) / len(u) - jnp.eye(u.shape[1]))


class LaplacianFit(Module):
    """Output 0 becomes the constant eigenvector."""

    online: Adam[Network]
    duals: Tensor
    barrier: Tensor
    violation: Tensor
    batch_size: int = static()

    @classmethod
    def create(
        cls, rng: np.random.Generator, layout: Layout, hidden: tuple[int, ...], outputs: int, batch_size: int
    ) -> Self:
        # A wall is a cliff in every eigenvector, and a network needs short waves to draw one.
        waves = random_waves(rng, layout, count=64, highest=30)
        network = Network.create(rng, layout, hidden, outputs, waves=waves)
        zeros = (np.zeros((outputs, outputs), np.float32) for _ in range(2))
        return cls(Adam.start(network), next(zeros), np.float32(2), next(zeros), batch_size)

    @property
    def network(self) -> Network:
        return self.online.model

    def seen(self, observation: Observation) -> Self:
        return replace(self, online=self.online.holding(self.network.seen(observation)))

    def learn(self, walk: Replay, key: Tensor, rate: Tensor) -> Self:
        noise = jax.random.uniform(key, (self.batch_size, 3))
        rows = walk.draw(noise[:, :2])
        lags = draw_lags(walk.run_length(rows, _LONGEST_LAG), noise[:, 2])
        pairs = take(walk.observation, jnp.concatenate([rows, walk.later(rows, lags)]))

        def loss(network: Network) -> tuple[Tensor, tuple[Tensor, Tensor]]:
            now, later = jnp.split(network(pairs), 2)
            roughness = weighted_mean(jnp.square(now - later).sum(-1), lags > 0)
            # Two independent halves, because the square of one batch's error is biased.
            first, second = map(constraint_errors, jnp.array_split(now, 2))
            error, square = (first + second) / 2, first * second
            return roughness + (self.duals * error + self.barrier * square).sum(), (error, square)

        gradient, (error, square) = jax.grad(loss, has_aux=True)(self.network)
        violation = 0.9 * self.violation + 0.1 * square
        return replace(
            self,
            online=self.online.apply(gradient, rate),
            duals=jnp.clip(self.duals + _DUAL_RATE * error, -100, 100),
            barrier=jnp.minimum(self.barrier + _BARRIER_RATE * jax.nn.relu(violation).mean(), 1e4),
            violation=violation,
        )


_hidden = jax.jit(Network.hidden)


def rayleigh_ritz(network: Network, walk: Replay, count: int) -> Network:
    """The `count` smoothest non-constant functions in the span of the network's last layer.

    Gradient descent finds that span long before it tells close eigenvectors apart.
    """
    rows, weights = _distinct_transitions(walk)
    steps = walk.transitions(rows)
    before, after = (
        in_batches(lambda batch: _hidden(network, batch), side).astype(np.float64)
        for side in (steps.observation, steps.arrived)
    )
    mean = weights @ (before + after) / 2

    def moment(rows: np.ndarray) -> np.ndarray:
        return (rows.T * weights) @ rows

    variances, axes = np.linalg.eigh((moment(before - mean) + moment(after - mean)) / 2)
    kept = variances > 1e-9 * max(variances[-1], 1e-20)
    whitening = axes[:, kept] / np.sqrt(variances[kept])
    smoothest = np.linalg.eigh(whitening.T @ moment(after - before) @ whitening).eigenvectors
    weight = np.zeros((len(mean), count), np.float32)  # a tiny world has fewer than `count`
    weight[:, : kept.sum()] = whitening @ smoothest[:, :count]
    return network.with_output(Dense(weight, (-mean @ weight).astype(np.float32)))


def _distinct_transitions(walk: Replay) -> tuple[np.ndarray, np.ndarray]:
    """Rows and weights under which each (state, action) counts once, however often it was tried.

    That removes the walk's sampling noise, and its bias toward the start.
    """
    rows = walk.rows()
    states = fingerprints(jax.device_get(walk.observation))
    choices = states[rows] + np.asarray(walk.action)[rows].astype(np.uint64)
    _, choice, tries = np.unique(choices, return_inverse=True, return_counts=True)
    outcomes = choices * np.uint64(0x9E3779B97F4A7C15) + states[walk.later(rows, 1)]
    _, firsts, repeats = np.unique(outcomes, return_index=True, return_counts=True)
    most = _MOST_RITZ_PAIRS // (10 if walk.observation.images else 1)
    weights = (repeats / tries[choice[firsts]])[:most]  # in hash order, so a random sample
    return rows[firsts[:most]], weights / weights.sum()


def fingerprints(observation: Observation) -> np.ndarray:
    """A 64-bit hash of each row."""
    leaves = [leaf.reshape(len(leaf), -1) for leaf in jax.tree.leaves(observation[:3]) if leaf.size]
    return np.array([int.from_bytes(blake2b(b"".join(parts), digest_size=8).digest()) for parts in zip(*leaves, strict=True)], np.uint64)
