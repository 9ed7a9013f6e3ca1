"""The two ways to run a policy: one compiled loop where possible, else a Python loop."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hierax import lockstep
from hierax.envs.copies import Copies, WorldCopies
from hierax.envs.layout import Observation
from hierax.envs.world import Episodes, Outcome, World
from hierax.experience.policy import POLICY_DRAWS, Policy, Stepper, Transition
from hierax.module import Module, Tensor, draw_key
from hierax.storage import stored


@stored
class Position(NamedTuple):
    """Where the copies stand between two rollouts."""

    observation: Observation
    first: Tensor
    memory: Any


class Rollout(NamedTuple):
    transitions: Transition
    notes: Any
    success: Tensor
    place: Tensor


def start(copies: Copies, rng: np.random.Generator) -> Position:
    # Drawn seeds, so that runs with adjacent seeds share no stream.
    observation = copies.reset(rng.integers(2**31, size=copies.count).tolist())
    return Position(observation, np.ones(copies.count, bool), None)


def run(
    copies: Copies,
    policy: Policy,
    position: Position,
    length: int,
    rng: np.random.Generator,
    quota: np.ndarray | None = None,
) -> tuple[Position, Rollout]:
    """Take `length` steps in each copy. With a `quota`, a copy may rest after that many episodes."""
    if position.memory is None:
        position = position._replace(memory=policy.start(copies.count))
    if isinstance(copies, WorldCopies) and isinstance(policy, Module):
        copies.episodes, position, rollout = _run_compiled(
            copies.world, policy, copies.episodes, position, draw_key(rng), length
        )
        return position, rollout
    return _run_in_python(copies, Stepper.of(policy), position, length, rng, quota)


def _transition(position: Position, action: Tensor, outcome: Outcome, ones: Tensor) -> Transition:
    return Transition(
        position.observation,
        position.first,
        action,
        outcome.reward,
        ones,
        outcome.terminated,
        outcome.truncated,
        outcome.arrived,
    )


@lockstep.jit("length")
def _run_compiled(
    world: World, policy: Policy, episodes: Episodes, position: Position, key: Tensor, length: int
) -> tuple[Episodes, Position, Rollout]:
    def step(carry: tuple[Episodes, Position], noise: Tensor) -> tuple[Any, Rollout]:
        episodes, position = carry
        memory, action = policy.act(position.memory, position.observation, noise[:, :POLICY_DRAWS])
        episodes, outcome = world.advance_and_reset(episodes, action, noise[:, POLICY_DRAWS:])
        transition = _transition(position, action, outcome, jnp.ones_like(action))
        memory, note = policy.observe(memory, transition)
        position = Position(outcome.following, transition.ended, memory)
        return (episodes, position), Rollout(transition, note, outcome.success, outcome.place)

    noise = jax.random.uniform(key, (length, len(position.first), POLICY_DRAWS + world.noise_width))
    (episodes, position), rollout = jax.lax.scan(step, (episodes, position), noise)
    return episodes, position, rollout


def _run_in_python(
    copies: Copies,
    policy: Stepper,
    position: Position,
    length: int,
    rng: np.random.Generator,
    quota: np.ndarray | None,
) -> tuple[Position, Rollout]:
    ones = np.ones(copies.count, np.int32)
    active = np.ones(copies.count, bool) if quota is None else quota > 0
    steps, noise = [], rng.random((length, copies.count, POLICY_DRAWS), np.float32)
    memory, action = policy.act(position.memory, position.observation, noise[0])
    for time in range(1, length + 1):
        action = np.asarray(action, np.int32)
        outcome = copies.step(action, active)
        transition = _transition(position, action, outcome, ones)
        if quota is not None:
            quota = quota - transition.ended
            active = quota > 0
        if last := time == length or (quota is not None and not active.any()):
            memory, note = policy.observe(memory, transition)
        else:
            note, memory, action = policy.turn(memory, transition, outcome.following, noise[time])
        position = Position(outcome.following, transition.ended, memory)
        steps.append(Rollout(transition, note, outcome.success, outcome.place))
        if last:
            break
    return position, jax.tree.map(lambda *rows: np.array([np.asarray(r) for r in rows]), *steps)
