"""Options, and the one executor that runs them for controllers, agents and wrappers."""

import abc
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.experience.policy import Transition
from hierax.module import Module, Tensor, pick, select, static
from hierax.settings.learners import Learner
from hierax.storage import stored


class Options(Module):
    """A fixed number of slots, each a way of acting. Every function takes a batch."""

    if TYPE_CHECKING:  # a field of each subclass

        @property
        def max_length(self) -> int:
            """Steps after which any of them is stopped."""

    @property
    @abc.abstractmethod
    def names(self) -> tuple[str, ...]:
        """One for each slot."""

    @abc.abstractmethod
    def preferences(self, observation: Observation) -> Tensor:
        """(copy, slot, action): an option takes the allowed action that it prefers most."""

    @abc.abstractmethod
    def features(self, observation: Observation) -> Tensor:
        """(copy, feature): the representation that the options were made from."""

    def values(self, observation: Observation) -> Tensor:
        """(copy, slot): what each option climbs, for figures."""
        return self.preferences(observation).max(-1)

    def can_start(self, observation: Observation) -> Tensor:
        """(copy, slot). By default an option can start wherever it would not stop."""
        return ~self.should_stop(observation)

    def should_stop(self, observation: Observation) -> Tensor:
        """(copy, slot), asked in the state that a step arrived in."""
        return jnp.zeros((len(observation.mask), len(self.names)), bool)

    def act(self, observation: Observation, slot: Tensor, noise: Tensor) -> Tensor:
        """The action of each copy's option. `noise` is one uniform number a copy."""
        preferences = self.preferences(observation)[jnp.arange(len(slot)), slot]
        return best_allowed(preferences, observation.mask)


def best_allowed(preferences: Tensor, mask: Tensor) -> Tensor:
    return jnp.where(mask, preferences, -jnp.inf).argmax(-1)


@stored
class Running(NamedTuple):
    slot: Tensor
    age: Tensor
    """Steps that the slot has taken. 0 means that a decision is due."""
    offered: Tensor
    """The slots that could have started at the last step."""


class Choice(NamedTuple):
    """What a learner must know about one step, beside its transition."""

    slot: Tensor
    began: Tensor
    finished: Tensor
    offered: Tensor
    offered_next: Tensor


class Executor(Module):
    """Runs the options' slots, then one slot for each action. A flat agent has no options."""

    options: Options | None
    actions: int = static()
    plain_actions: bool = static(default=True)
    """If false, actions are offered only where no option can start."""
    hold: int = static(default=1)
    """Steps for which a chosen action is repeated."""
    stop_stalled: bool = static(default=True)
    """End an option at a step that changes nothing: being greedy, it would only repeat it."""

    @classmethod
    def of(cls, options: Options | None, layout: Layout, settings: Learner) -> Self:
        return cls(
            options, layout.actions, settings.plain_actions, settings.hold, settings.stop_stalled
        )

    @property
    def option_slots(self) -> int:
        return len(self.options.names) if self.options else 0

    @property
    def slots(self) -> int:
        return self.option_slots + self.actions

    def idle(self, copies: int) -> Running:
        zeros = np.zeros(copies, np.int32)
        return Running(zeros, zeros, np.zeros((copies, self.slots), bool))

    def offered(self, observation: Observation) -> Tensor:
        if self.options is None:
            return observation.mask
        startable = self.options.can_start(observation)
        needed = self.plain_actions | ~startable.any(-1, keepdims=True)
        return jnp.concatenate([startable, observation.mask & needed], axis=-1)

    def act(
        self, running: Running, observation: Observation, proposal: Tensor, noise: Tensor
    ) -> tuple[Running, Tensor]:
        """Go on with each running slot, and start `proposal` where a decision is due."""
        slot = jnp.where(running.age == 0, proposal, running.slot)
        action = slot - self.option_slots
        if self.options is not None:
            own = self.options.act(observation, jnp.minimum(slot, self.option_slots - 1), noise)
            action = jnp.where(action < 0, own, action)
        return Running(slot, running.age, self.offered(observation)), action

    def observe(self, running: Running, step: Transition) -> tuple[Running, Choice]:
        age = running.age + 1
        stops = ~step.arrived.mask | (age >= self.hold)[:, None]
        if self.options is not None:
            spent = (age >= self.options.max_length) | (self.stop_stalled & step.stalled)
            own = self.options.should_stop(step.arrived) | spent[:, None]
            stops = jnp.concatenate([own, stops], axis=-1)
        finished = pick(stops, running.slot) | step.ended
        choice = Choice(
            running.slot, age == 1, finished, running.offered, self.offered(step.arrived)
        )
        return running._replace(age=jnp.where(finished, 0, age)), choice


@stored
class Pending(NamedTuple):
    """The decisions that were still running when a rollout ended."""

    observation: Observation
    first: Tensor
    reward: Tensor
    duration: Tensor

    @classmethod
    def none(cls, blank: Observation, slots: int) -> "Pending":
        copies = len(blank.mask)
        observation = blank._replace(mask=np.ones((copies, slots), bool))
        flags, reward, duration = (np.zeros(copies, kind) for kind in (bool, np.float32, np.int32))
        return cls(observation, flags, reward, duration)


def decisions(
    pending: Pending, steps: Transition, choices: Choice, gamma: float
) -> tuple[Pending, Transition]:
    """The semi-MDP's transitions, each in the row of its last step. Other rows have duration 0.

    Their actions are slots, and their masks say which slots were offered.
    """

    def extend(pending: Pending, row: Any) -> tuple[Pending, Pending]:
        observation, first, reward, began = row
        fresh = Pending(
            observation, first, jnp.zeros_like(reward), jnp.zeros_like(pending.duration)
        )
        pending = select(began, fresh, pending)
        pending = pending._replace(
            reward=pending.reward + gamma**pending.duration * reward, duration=pending.duration + 1
        )
        return pending, pending

    starts = steps.observation._replace(mask=choices.offered)
    pending, runs = jax.lax.scan(
        extend, pending, (starts, steps.first, steps.reward, choices.began)
    )
    return pending, steps._replace(
        observation=runs.observation,
        first=runs.first,
        action=choices.slot,
        reward=runs.reward,
        duration=runs.duration * choices.finished,
        arrived=steps.arrived._replace(mask=choices.offered_next),
    )
