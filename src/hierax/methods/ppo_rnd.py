"""`ppo-rnd`: PPO with a second stream of rewards, for novelty."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from hierax import lockstep
from hierax.experience.controller import Controller
from hierax.experience.policy import Transition
from hierax.learners.ppo import PPOLearner
from hierax.learners.rnd import Novelty
from hierax.methods.ppo import PPORecipe, PPOState
from hierax.methods.recipe import Context, Recipe
from hierax.module import Tensor, draw_key, select
from hierax.settings.learners import PPORND
from hierax.storage import stored


@stored
class RNDState(NamedTuple):
    ppo: PPOState
    novelty: Novelty


class RNDRecipe(Recipe[PPORND, RNDState]):
    def __init__(self, settings: PPORND, context: Context) -> None:
        super().__init__(settings, context)
        self._ppo = PPORecipe(settings, context)

    def init(self) -> RNDState:
        novelty = Novelty.create(
            self.rng, self.layout, self.settings.hidden, self.settings.num_envs
        )
        return RNDState(self._ppo.over(None, streams=2), novelty)

    def advance(self, state: RNDState, steps: int) -> RNDState:
        rate, (moves, _) = self._ppo.rate(), self._ppo.collect(state.ppo, steps)
        learner, novelty = _learn(
            state.ppo.learner, state.novelty, moves, rate, draw_key(self.rng), self.settings
        )
        return RNDState(state.ppo._replace(learner=learner), novelty)

    def policy(self, state: RNDState) -> Controller:
        return self._ppo.policy(state.ppo)


def reward_streams(moves: Transition, bonus: Tensor) -> list[Transition]:
    """The environment's rewards and the bonus, whose return runs on into the next episode."""
    following = jax.tree.map(
        lambda old, new: jnp.concatenate([old[1:], new[-1:]]), moves.observation, moves.arrived
    )
    moves = moves._replace(arrived=select(moves.terminated, following, moves.arrived))
    return [moves, moves._replace(reward=bonus, terminated=jnp.zeros_like(moves.terminated))]


@lockstep.jit("settings")
def _learn(
    learner: PPOLearner,
    novelty: Novelty,
    moves: Transition,
    rate: Tensor,
    key: Tensor,
    settings: PPORND,
) -> tuple[PPOLearner, Novelty]:
    novelty, bonus = novelty.visit(
        moves.arrived, key, settings.predictor_rate, settings.gamma, settings.minibatches
    )
    return learner.update(
        reward_streams(moves, bonus), [1.0, settings.bonus_weight], rate, key, settings
    ), novelty
