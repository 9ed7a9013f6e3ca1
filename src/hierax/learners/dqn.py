"""Q-learning of the environment's reward from a replay of decisions."""

from dataclasses import replace
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Layout
from hierax.experience.options import Choice, Pending, decisions
from hierax.experience.policy import Transition
from hierax.experience.replay import Replay
from hierax.learners.networks import Network, random_waves
from hierax.learners.qlearning import EpsilonGreedy, QLearner, output_count
from hierax.module import Module, Tensor
from hierax.settings.learners import DQN


class DQNLearner(Module):
    q: QLearner
    replay: Replay
    pending: Pending
    scale: Tensor
    """The largest reward so far. Values are learned in this unit."""

    @classmethod
    def create(cls, rng: np.random.Generator, layout: Layout, slots: int, settings: DQN) -> Self:
        outputs = output_count(1, slots)
        waves = random_waves(rng, layout, settings.waves, highest=8)
        network = Network.create(
            rng, layout, settings.hidden, outputs, output_gain=0.01, waves=waves
        )
        pending = Pending.none(layout.blank(settings.num_envs), slots)
        # Where a decision may last several steps, consecutive observations share no frames.
        frames = layout.stacked_frames if slots == layout.actions and settings.hold == 1 else 1
        replay = Replay.create(pending.observation, settings.replay_size, settings.rollout, frames)
        return cls(QLearner.create(network), replay, pending, np.float32(0))

    def chooser(self, epsilon: float) -> EpsilonGreedy:
        return EpsilonGreedy(self.q.network, np.float32(epsilon))

    def remember(self, moves: Transition, choices: Choice, gamma: float) -> Self:
        pending, decided = decisions(self.pending, moves, choices, gamma)
        scale = jnp.maximum(self.scale, abs(moves.reward).max())
        q = self.q.seen(moves.observation).rescaled(
            jnp.where(self.scale > 0, self.scale / scale, 1)
        )
        return type(self)(q, self.replay.add(decided), pending, scale)

    def learn(self, key: Tensor, updates: int, settings: DQN, pace: Tensor = 1.0) -> Self:
        def update(q: QLearner, rows: Tensor) -> tuple[QLearner, None]:
            batch = self.replay.read(rows, settings.n_step, settings.gamma)
            reward = batch.reward / jnp.maximum(self.scale, 1e-20)
            discount = batch.discount(settings.gamma)
            return q.update(
                batch,
                reward[:, None],
                discount[:, None],
                pace * settings.learning_rate,
                settings.target_rate,
            ), None

        rows = self.replay.draw(jax.random.uniform(key, (updates, settings.batch_size, 2)))
        return replace(self, q=jax.lax.scan(update, self.q, rows)[0])


def epsilon_at(step: int, settings: DQN) -> float:
    return max(settings.epsilon, 1 - (1 - settings.epsilon) * step / settings.exploration_steps)


def updates_due(step: int, moves: Transition, settings: DQN) -> int:
    if step < settings.warmup_steps:
        return 0
    return max(1, round(moves.reward.size / settings.steps_per_update))
