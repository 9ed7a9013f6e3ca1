"""What acts in an environment, and what comes of it."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from hierax.envs.layout import Observation
from hierax.module import Module, Tensor, compiled
from hierax.storage import stored

POLICY_DRAWS = 4
"""Uniform numbers that a policy gets for each copy at each step."""
_NO, _UNPAID, _ONCE = np.zeros(1, bool), np.zeros(1, np.float32), np.ones(1, np.int32)


@stored
class Transition(NamedTuple):
    """A step, or a whole run of an option. A rollout's have the leading axes (time, copy)."""

    observation: Observation
    first: Tensor
    """Whether `observation` began an episode."""
    action: Tensor
    reward: Tensor
    """Discounted within the transition."""
    duration: Tensor
    """Steps taken. 0 marks a row that holds no transition."""
    terminated: Tensor
    truncated: Tensor
    arrived: Observation
    """Where it led: an episode's final observation, never the one after the reset."""

    @classmethod
    def single(
        cls, observation: Observation, action: Tensor, arrived: Observation, ended: bool = False
    ) -> "Transition":
        """One copy's step with no reward, which is all that a policy that does not learn reads."""
        return cls(observation, _NO, action, _UNPAID, _ONCE, _NO, ~_NO if ended else _NO, arrived)

    @property
    def ended(self) -> Tensor:
        return self.terminated | self.truncated

    @property
    def stalled(self) -> Tensor:
        """Whether the observation is just as it was, as after a step into a wall."""
        before, after = (jax.tree.leaves(side[:3]) for side in (self.observation, self.arrived))
        axes = self.action.ndim
        same = [
            (a == b).all(tuple(range(axes, a.ndim))) for a, b in zip(before, after, strict=True)
        ]
        return functools.reduce(operator.and_, same)

    def discount(self, gamma: Tensor) -> Tensor:
        """The weight of the value at `arrived`. A time limit is not an ending of the task."""
        return gamma**self.duration * ~self.terminated


class Policy(Protocol):
    """Acts for a batch of copies. A policy that is a `Module` is compiled; any other is not."""

    def start(self, copies: int) -> Any:
        """The memory of copies that are each at the start of an episode."""

    def act(self, memory: Any, observation: Observation, noise: Tensor) -> tuple[Any, Tensor]:
        """The next memory and the actions. `noise` is (copy, POLICY_DRAWS), uniform in [0, 1)."""

    def observe(self, memory: Any, step: Transition) -> tuple[Any, Any]:
        """The next memory, cleared where the episode ended, and a note for the learner."""


class Stepper(NamedTuple):
    """A policy's `act` and `observe`, for calling once a step from Python."""

    act: Callable[[Any, Observation, np.ndarray], tuple[Any, Tensor]]
    observe: Callable[[Any, Transition], tuple[Any, Any]]
    turn: Callable[[Any, Transition, Observation, np.ndarray], tuple[Any, Any, Tensor]]
    """`observe` and then `act`, in one call: a call into JAX costs more than a small network."""

    @classmethod
    def of(cls, policy: Policy) -> "Stepper":
        return cls(*(bound(policy, f) for f in (type(policy).act, type(policy).observe, turn)))


def bound(policy: Policy, function: Callable[..., Any]) -> Callable[..., Any]:
    """`function(policy, ...)`, compiled if the policy can be."""
    if isinstance(policy, Module):
        return compiled(policy, function)
    return functools.partial(function, policy)


def turn(
    policy: Policy, memory: Any, step: Transition, observation: Observation, noise: Tensor
) -> tuple[Any, Any, Tensor]:
    memory, note = policy.observe(memory, step)
    return note, *policy.act(memory, observation, noise)
