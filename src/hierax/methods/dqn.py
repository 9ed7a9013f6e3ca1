"""`dqn`, over actions or over given options."""

from typing import NamedTuple

import jax

from hierax import lockstep
from hierax.experience.controller import Controller
from hierax.experience.options import Choice, Executor
from hierax.experience.policy import Transition
from hierax.learners.dqn import DQNLearner, epsilon_at, updates_due
from hierax.methods.recipe import Recipe
from hierax.module import Tensor, draw_key
from hierax.settings.learners import DQN
from hierax.storage import stored


@stored
class DQNState(NamedTuple):
    executor: Executor
    learner: DQNLearner


class DQNRecipe(Recipe[DQN, DQNState]):
    def init(self) -> DQNState:
        executor = Executor.of(self.context.options, self.layout, self.settings)
        learner = DQNLearner.create(self.rng, self.layout, executor.slots, self.settings)
        return DQNState(jax.device_put(executor), learner)

    def advance(self, state: DQNState, steps: int) -> DQNState:
        settings = self.settings
        chooser = state.learner.chooser(epsilon_at(self.collector.steps, settings))
        moves, choices = self.collector.collect(
            Controller(chooser, state.executor), self.rollout_length(steps, settings.rollout)
        )
        return self.learn(state, moves, choices)

    def learn(self, state: DQNState, moves: Transition, choices: Choice) -> DQNState:
        settings, key = self.settings, draw_key(self.rng)
        learner = _remember(state.learner, moves, choices, settings.gamma)
        if updates := updates_due(self.collector.steps, moves, settings):
            learner = _learn(learner, key, updates, settings)
        return state._replace(learner=learner)

    def policy(self, state: DQNState) -> Controller:
        return Controller(
            state.learner.chooser(0 if self.settings.greedy else self.settings.epsilon),
            state.executor,
        )


# Two programs, so that the end of the warm-up does not compile the first one again.
@lockstep.jit("gamma", donate="learner")
def _remember(learner: DQNLearner, moves: Transition, choices: Choice, gamma: float) -> DQNLearner:
    return learner.remember(moves, choices, gamma)


@lockstep.jit("updates", "settings", donate="learner")
def _learn(learner: DQNLearner, key: Tensor, updates: int, settings: DQN) -> DQNLearner:
    return learner.learn(key, updates, settings)
