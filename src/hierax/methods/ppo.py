"""`ppo` and `ppo-repeat`, and the controller of every method that finds options first."""

from typing import NamedTuple

import jax
import numpy as np

from hierax import lockstep
from hierax.experience.controller import Controller
from hierax.experience.options import Choice, Executor, Options, Pending, decisions
from hierax.experience.policy import Transition
from hierax.learners.ppo import PPOLearner
from hierax.methods.recipe import Recipe
from hierax.module import Tensor, draw_key
from hierax.settings.learners import PPO
from hierax.storage import stored


@stored
class PPOState(NamedTuple):
    executor: Executor
    learner: PPOLearner
    pending: Pending


class PPORecipe(Recipe[PPO, PPOState]):
    def init(self) -> PPOState:
        return self.over(self.context.options)

    def over(self, options: Options | None, streams: int = 1) -> PPOState:
        settings, layout = self.settings, self.layout
        executor = Executor.of(options, layout, settings)
        learner = PPOLearner.create(self.rng, layout, executor.slots, settings, streams)
        pending = Pending.none(layout.blank(settings.num_envs), executor.slots)
        return jax.device_put(PPOState(executor, learner, pending))

    def advance(self, state: PPOState, steps: int) -> PPOState:
        rate, (moves, choices) = self.rate(), self.collect(state, steps)
        key, most = draw_key(self.rng), self._most_decisions(choices)
        learner, pending = _learn(
            state.learner, state.pending, moves, choices, rate, key, self.settings, most
        )
        return PPOState(state.executor, learner, pending)

    def policy(self, state: PPOState) -> Controller:
        return Controller(state.learner.chooser(self.settings.greedy), state.executor)

    def collect(self, state: PPOState, steps: int) -> tuple[Transition, Choice]:
        controller = Controller(state.learner.chooser(), state.executor)
        return self.collector.collect(controller, self.rollout_length(steps, self.settings.rollout))

    def rate(self) -> np.float32:
        left = 1 - self.collector.steps / self.context.budget if self.settings.anneal else 1
        return np.float32(self.settings.learning_rate * left)

    def _most_decisions(self, choices: Choice) -> int | None:
        """In thirds of the rows, as each size is compiled for itself. Only images repay that."""
        if not (self.layout.image_shapes and isinstance(choices.finished, np.ndarray)):
            return None
        unit = self.settings.minibatches
        third = -(-choices.finished.size // (3 * unit)) * unit
        most = third * max(-(-int(choices.finished.sum()) // third), 1)
        return most if most < choices.finished.size else None


@lockstep.jit("settings", "most")
def _learn(
    learner: PPOLearner,
    pending: Pending,
    moves: Transition,
    choices: Choice,
    rate: Tensor,
    key: Tensor,
    settings: PPO,
    most: int | None,
) -> tuple[PPOLearner, Pending]:
    pending, decided = decisions(pending, moves, choices, settings.gamma)
    return learner.update([decided], [1.0], rate, key, settings, most), pending
