"""PPO (Schulman et al. 2017) over decisions. A flat agent's decisions each last one step."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from hierax.envs.layout import Layout, Observation
from hierax.envs.world import draw_from
from hierax.experience.controller import Chooser
from hierax.experience.options import best_allowed
from hierax.experience.policy import Transition
from hierax.learners.adam import Adam
from hierax.learners.layers import Dense
from hierax.learners.networks import Network, random_waves
from hierax.module import Module, Tensor, merge_leading, pick, static, take, weighted_mean
from hierax.settings.learners import PPO


class Softmax(Chooser):
    actor: Network
    greedy: bool = static(default=False)

    def __call__(self, observation: Observation, noise: Tensor) -> Tensor:
        logits = self.actor(observation)[:, : observation.mask.shape[1]]
        if self.greedy:
            return best_allowed(logits, observation.mask)
        return draw_from(jax.nn.softmax(logits, where=observation.mask), noise[:, 0])

    def acting(self, greedy: bool) -> Self:
        return replace(self, greedy=greedy)


class ActorCritic(Module):
    """The critic has one output for each stream of rewards, in units of `PPOLearner.scales`."""

    actor: Network
    critic: Network | None
    """None where the values are the actor's last outputs, as for images."""

    def __call__(self, observation: Observation) -> tuple[Tensor, Tensor]:
        """Log-probabilities, which are 0 for slots that are not offered, and values."""
        mask = observation.mask
        logits, values = jnp.split(self.actor(observation), [mask.shape[1]], axis=1)
        log_policy = jnp.where(mask, jax.nn.log_softmax(jnp.where(mask, logits, -1e9)), 0)
        return log_policy, self.critic(observation) if self.critic else values

    def seen(self, observation: Observation) -> Self:
        return type(self)(
            self.actor.seen(observation), self.critic and self.critic.seen(observation)
        )

    def rescaled(self, factors: Tensor) -> Self:
        if self.critic:
            return replace(self, critic=self.critic.rescaled(factors))
        slots = self.actor.width - len(factors)
        return replace(self, actor=self.actor.rescaled(jnp.append(jnp.ones(slots), factors)))


def advantages(
    decided: Transition,
    value: Float[Array, "time copy"],
    value_arrived: Float[Array, "time copy"],
    gamma: float,
    gae_lambda: float,
) -> Float[Array, "time copy"]:
    """Generalised advantages over decisions: gamma applies once a step, lambda once a decision."""
    discount = decided.discount(gamma)
    is_decision = decided.duration > 0
    errors = jnp.where(is_decision, decided.reward + discount * value_arrived - value, 0)
    decay = jnp.where(is_decision, discount * gae_lambda * ~decided.ended, 1)

    def accumulate(later: Tensor, row: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        advantage = row[0] + row[1] * later
        return advantage, advantage

    return jax.lax.scan(accumulate, jnp.zeros_like(errors[0]), (errors, decay), reverse=True)[1]


class Batch(NamedTuple):
    observation: Observation
    slot: Tensor
    log_probability: Tensor
    advantage: Tensor
    target: Tensor
    weight: Tensor


def ppo_loss(networks: ActorCritic, batch: Batch, prior: Tensor, settings: PPO) -> Float[Array, ""]:
    log_policy, values = networks(batch.observation)
    ratio = jnp.exp(pick(log_policy, batch.slot) - batch.log_probability)
    clipped = jnp.clip(ratio, 1 - settings.clip, 1 + settings.clip)
    gain = jnp.minimum(ratio * batch.advantage, clipped * batch.advantage)
    # Relative to the prior, or many poor options would crowd out the few plain actions.
    entropy = (jnp.exp(log_policy) * (prior - log_policy)).sum(-1)
    value_error = ((values - batch.target) ** 2).sum(-1)
    return weighted_mean(
        settings.value_weight * value_error - gain - settings.entropy * entropy, batch.weight
    )


class PPOLearner(Module):
    networks: Adam[ActorCritic]
    scales: Tensor
    """The size of each stream's returns, so that rewards of any magnitude learn alike."""
    prior: Tensor
    """The logits of an untrained controller."""

    @classmethod
    def create(
        cls, rng: np.random.Generator, layout: Layout, slots: int, settings: PPO, streams: int = 1
    ) -> Self:
        def network(*gains: tuple[int, float]) -> Network:
            factors = np.concatenate([np.full(*gain, np.float32) for gain in gains])
            built = Network.create(
                rng,
                layout,
                settings.hidden,
                len(factors),
                activation=activation,
                waves=random_waves(rng, layout, settings.waves, highest=8),
            )
            bias = np.pad(prior, (0, len(factors) - len(prior))) if factors[0] else 0 * factors
            return built.with_output(Dense(built.layers[-1].weight * factors, bias))

        options, share = slots - layout.actions, settings.option_share
        prior = np.zeros(slots, np.float32)
        prior[:options] = np.log(share / (1 - share) * layout.actions / max(options, 1))
        # Values start at exactly 0, so that nothing is learned from noise before the first reward.
        policy, values = (slots, 0.01), (streams, 0.0)
        activation = "relu" if layout.image_shapes else settings.activation
        if layout.image_shapes:
            networks = ActorCritic(network(policy, values), None)
        else:
            networks = ActorCritic(network(policy), network(values))
        return cls(Adam.start(networks), np.zeros(streams, np.float32), prior)

    def chooser(self, greedy: bool = False) -> Softmax:
        return Softmax(self.networks.model.actor, greedy)

    def update(
        self,
        streams: Sequence[Transition],
        stream_weights: Sequence[float],
        rate: Tensor,
        key: Tensor,
        settings: PPO,
        most: int | None = None,
    ) -> Self:
        """Learn from one rollout of decisions. The streams differ only in rewards and endings.

        If there are at `most` so many decisions, no work is spent on the rows between them.
        """
        decided = streams[0]
        flat = merge_leading(decided)
        weight = (flat.duration > 0).astype(jnp.float32)
        model = self.networks.model.seen(flat.observation)
        log_policy, values = model(flat.observation)
        values, values_arrived = (
            (value * self.scales).T.reshape(len(streams), *decided.reward.shape)
            for value in (values, model(flat.arrived)[1])
        )
        each = jnp.stack(
            [
                advantages(*stream, settings.gamma, settings.gae_lambda).ravel()
                for stream in zip(streams, values, values_arrived, strict=True)
            ]
        )
        targets = each + values.reshape(each.shape)
        largest = (abs(targets) * weight).max(1)
        scales = jnp.maximum(largest, 0.95 * self.scales + 0.05 * largest)
        unit = jnp.maximum(scales, 1e-20)

        advantage = jnp.asarray(stream_weights) @ each
        advantage -= weighted_mean(advantage, weight)
        # The floor keeps the critic's rounding errors from becoming full-size updates.
        spread = (
            jnp.sqrt(weighted_mean(advantage**2, weight)) + settings.advantage_floor * unit.max()
        )
        log_probability = pick(log_policy, flat.action)
        batch = Batch(
            flat.observation,
            flat.action,
            log_probability,
            advantage / spread,
            targets.T / unit,
            weight,
        )

        def learn(networks: Adam[ActorCritic], rows: Tensor) -> tuple[Adam[ActorCritic], None]:
            minibatch = take(batch, rows)
            return networks.descend(
                lambda model: ppo_loss(model, minibatch, self.prior, settings),
                rate,
                settings.max_grad_norm,
            ), None

        networks = self.networks.holding(model.rescaled(self.scales / unit))
        order = minibatches(key, most or len(weight), settings.minibatches, settings.epochs)
        if most:
            order = jnp.argsort(weight == 0)[order]
        return type(self)(jax.lax.scan(learn, networks, order)[0], scales, self.prior)


def minibatches(key: Tensor, rows: int, count: int, epochs: int) -> Tensor:
    """(epochs * count, rows / count): each epoch deals every run of `count` rows out at random.

    A full permutation would sort, which takes a quarter of PPO's time.
    """
    count = min(count, rows)
    size = rows // count
    shifts = jax.random.randint(key, (epochs, 1, size), 0, count)
    dealt = jnp.arange(size) * count + (shifts + jnp.arange(count)[:, None]) % count
    return dealt.reshape(-1, size)
