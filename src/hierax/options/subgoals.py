"""Subgoals from clusters and anomalies (Rafati and Noelle), and the options that reach them."""

from dataclasses import replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.envs.tracker import PLACE, on_foot, scenery
from hierax.envs.world import draw_from
from hierax.experience.history import between_choices
from hierax.experience.options import Options
from hierax.experience.policy import Transition
from hierax.features import clusters
from hierax.features.geometry import Geometry
from hierax.features.tracking import edge_places
from hierax.learners.qlearning import action_values
from hierax.module import Module, Tensor, static, take

ATTAINMENT_REWARD, STEP_COST, STALL_COST = 1.0, -0.1, -0.3


class Subgoals(Module):
    """The centroids, then a fixed number of slots for single states. An index keeps its meaning."""

    geometry: Geometry
    centroids: Tensor
    states: Observation
    surprise: Tensor
    """How unusual each slot's state was. 0 marks an empty slot."""
    clustered: Tensor
    """False until the first clustering, while the slots hold random states."""
    radius: float = static()
    tracked: bool = static(default=False)
    """On a screen a cluster counts only on foot, or a fatal fall would be a way to attain it."""
    platformer: bool = static(default=False)
    """The controller learns from whole jumps. As a prize is then found at the landing, which can be
    reached without it, a state counts only with its scenery."""

    @classmethod
    def at_random(
        cls,
        rng: np.random.Generator,
        layout: Layout,
        steps: Transition,
        count: int,
        slots: int,
        radius: float,
    ) -> Self:
        geometry = Geometry.fit(layout, steps)
        states = take(steps.arrived, rng.integers(len(steps.action), size=slots))
        if layout.tracker:
            states.values[:, PLACE] = edge_places(rng, layout.tracker.background, slots)
        centroids = np.zeros((count, geometry(states).shape[1]), np.float32)
        surprise, tracked = np.ones(slots, np.float32), layout.tracker is not None
        return cls(
            geometry, centroids, states, surprise, np.False_, radius, tracked, layout.platformer
        )

    @property
    def exists(self) -> Tensor:
        return jnp.append(jnp.full(len(self.centroids), self.clustered), self.surprise > 0)

    def attained(self, observation: Observation) -> Tensor:
        """(copy, subgoal): inside the centroid's cluster, or at the slot's state."""
        gaps = jnp.square(self.geometry(observation)[:, None] - self.centroids).sum(-1)
        inside = gaps.argmin(1)[:, None] == jnp.arange(len(self.centroids))
        if self.tracked:
            inside &= on_foot(observation.values)[:, None]
        return jnp.concatenate([inside, self.at_states(observation)], axis=1) & self.exists

    def at_states(self, observation: Observation) -> Tensor:
        gaps = self.geometry.continuous(observation)[:, None] - self.geometry.continuous(
            self.states
        )
        alike = (observation.codes[:, None] == self.states.codes).all(-1)
        if self.platformer:
            same_scenery = scenery(observation.values)[:, None] == scenery(self.states.values)
            alike &= same_scenery & on_foot(observation.values)[:, None]
        return alike & ((gaps**2).sum(-1) <= self.radius**2) & (self.surprise > 0)

    def refitted(self, rng: np.random.Generator, layout: Layout, recent: Transition) -> Self:
        """Incremental k-means and anomaly detection on recent experience, in NumPy."""
        old = jax.device_get(self)
        geometry = Geometry.fit(layout, recent)
        # Each state counts once, or the centroids would follow the policy into its favourite room.
        states = recent.arrived
        if self.tracked and (standing := on_foot(states.values)).any():
            states = take(states, standing)
        points, rows = np.unique(geometry(states), axis=0, return_index=True)
        if old.clustered:
            labels = clusters.nearest(old.geometry(take(states, rows)), old.centroids)
            spare = points[rng.integers(len(points), size=len(old.centroids))]
            centroids = clusters.refine(points, clusters.member_means(points, labels, spare))
            centroids = clusters.relocated(points, centroids)
        else:
            centroids = clusters.kmeans(rng, points, len(old.centroids))
        surprise = old.surprise * old.clustered
        new = replace(
            old, geometry=geometry, centroids=centroids, surprise=surprise, clustered=np.True_
        )
        return new._with_anomalies(between_choices(recent) if self.platformer else recent)

    def _with_anomalies(self, recent: Transition) -> Self:
        before, after = map(self.geometry.continuous, (recent.observation, recent.arrived))
        # A tracker's reading jumps when it loses the sprite, which is no event in the world.
        jumps = np.linalg.norm(after - before, axis=1) * (not self.tracked)
        surprise = np.maximum(unusual_rewards(recent.reward), unusual_jumps(jumps))
        found = replace(
            self, states=jax.tree.map(np.array, self.states), surprise=np.array(self.surprise)
        )
        rows = np.flatnonzero(surprise * (on_foot(recent.arrived.values) if self.platformer else 1))
        candidates = take(recent.arrived, rows)
        while len(rows):
            fresh = surprise[rows] * ~found.at_states(candidates).any(1)
            best, slot = fresh.argmax(), found.surprise.argmin()
            # A full table gives way only to something far more unusual, so subgoals do not churn.
            if fresh[best] <= 2 * found.surprise[slot]:
                break
            found.surprise[slot] = fresh[best]
            for column, values in zip(
                *map(jax.tree.leaves, (found.states, candidates)), strict=True
            ):
                column[slot] = values[best]
        return found


def unusual_rewards(rewards: np.ndarray) -> np.ndarray:
    """By how much each reward exceeds what even the better steps pay, or 0. Noise sets the bar."""
    middle, high = np.quantile(rewards, [0.5, 0.9])
    return np.where(rewards > high + 3 * (high - middle) + 1e-6 * abs(high), rewards - high, 0)


def unusual_jumps(lengths: np.ndarray) -> np.ndarray:
    """The length of each step that is several times as long as most, or 0."""
    return np.where(lengths > 3 * max(np.quantile(lengths, 0.95), 1), lengths, 0)


def intrinsic_signal(subgoals: Subgoals, batch: Transition, gamma: float) -> tuple[Tensor, Tensor]:
    """The internal critic: each subgoal's reward and discount. Centroids move, so it is not stored."""
    attained = subgoals.attained(batch.arrived)
    # An ending costs as much as never arriving, or dying would be the quickest way to stop paying.
    cost = jnp.minimum(batch.reward, STEP_COST / (1 - gamma * batch.terminated))
    if subgoals.platformer:  # or standing still, which risks nothing, would often seem best
        cost += STALL_COST * batch.stalled
    reward = jnp.where(attained, ATTAINMENT_REWARD, cost[:, None])
    return reward, batch.discount(gamma)[:, None] * ~attained


class SubgoalOptions(Options):
    subgoals: Subgoals
    controller: Any
    epsilon: Tensor
    max_length: int = static()

    @property
    def names(self) -> tuple[str, ...]:
        counts = {"cluster": len(self.subgoals.centroids), "anomaly": len(self.subgoals.surprise)}
        return tuple(f"{kind} {n + 1}" for kind, count in counts.items() for n in range(count))

    def preferences(self, observation: Observation) -> Tensor:
        return action_values(self.controller, observation)

    def features(self, observation: Observation) -> Tensor:
        return self.subgoals.geometry(observation)

    def should_stop(self, observation: Observation) -> Tensor:
        return self.subgoals.attained(observation) | ~self.subgoals.exists

    def act(self, observation: Observation, slot: Tensor, noise: Tensor) -> Tensor:
        random = draw_from(observation.mask, noise / jnp.maximum(self.epsilon, 1e-9))
        return jnp.where(noise < self.epsilon, random, super().act(observation, slot, noise))
