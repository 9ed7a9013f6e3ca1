"""`dceo` (Klissarov and Machado 2023): Laplacian options, learned online, that only explore."""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from hierax import lockstep
from hierax.envs.layout import Observation
from hierax.envs.world import draw_from, uniform_index
from hierax.experience.controller import Controller
from hierax.experience.options import Choice, Executor, Options, Running
from hierax.experience.policy import Transition
from hierax.features.laplacian import LaplacianFit
from hierax.learners.dqn import DQNLearner, epsilon_at, updates_due
from hierax.learners.qlearning import QLearner
from hierax.methods.recipe import Recipe
from hierax.module import Module, Tensor, draw_key, static
from hierax.options.directions import both_ways, paired_names
from hierax.options.potentials import ClimbingFit, climbing_learner
from hierax.options.valued import GreedyOptions
from hierax.settings.online import DCEO
from hierax.storage import stored

_NONE = -1
_UPDATES_PER_OPTION_UPDATE = 2


class Exploring(Module):
    """A greedy flat agent whose exploration is mostly options, each stopped at random."""

    flat: Controller
    options: Options
    epsilon: Tensor
    option_chance: float = static()

    def start(self, copies: int) -> tuple[Running, Tensor]:
        return self.flat.start(copies), np.full(copies, _NONE, np.int32)

    def act(
        self, memory: tuple[Running, Tensor], observation: Observation, noise: Tensor
    ) -> tuple[tuple[Running, Tensor], Tensor]:
        running, option = memory
        option = jnp.where(noise[:, 0] < 1 / self.options.max_length, _NONE, option)
        explores = (option == _NONE) & (noise[:, 1] < self.epsilon)
        drawn = uniform_index(noise[:, 3], len(self.options.names))
        option = jnp.where(explores & (noise[:, 2] < self.option_chance), drawn, option)
        action = jnp.select(
            [option != _NONE, explores],
            [
                self.options.act(observation, option, noise[:, 3]),
                draw_from(observation.mask, noise[:, 3]),
            ],
            self.flat.chooser(observation, noise),
        )
        running, action = self.flat.executor.act(running, observation, action, noise[:, 3])
        return (running, option), action

    def observe(
        self, memory: tuple[Running, Tensor], step: Transition
    ) -> tuple[tuple[Running, Tensor], Choice]:
        running, choice = self.flat.observe(memory[0], step)
        return (running, jnp.where(step.ended, _NONE, memory[1])), choice


@stored
class DCEOState(NamedTuple):
    flat: DQNLearner
    laplacian: LaplacianFit
    climbers: QLearner


class DCEORecipe(Recipe[DCEO, DCEOState]):
    def init(self) -> DCEOState:
        settings, rng, layout = self.settings, self.rng, self.layout
        return DCEOState(
            DQNLearner.create(rng, layout, layout.actions, settings),
            LaplacianFit.create(
                rng, layout, settings.hidden, 1 + settings.eigenvectors, settings.batch_size
            ),
            climbing_learner(
                rng, layout, 2 * settings.eigenvectors, settings.hidden, may_stop=False
            ),
        )

    def advance(self, state: DCEOState, steps: int) -> DCEOState:
        settings, given = self.settings, self.context.options
        epsilon = np.float32(
            1 if self.context.discover_only else epsilon_at(self.collector.steps, settings)
        )
        policy = Exploring(
            self._flat(state, 0), given or self._options(state), epsilon, settings.option_chance
        )
        moves, choices = self.collector.collect(
            policy, self.rollout_length(steps, settings.rollout)
        )
        state, key = _remember(state, moves, choices, settings.gamma), draw_key(self.rng)
        updates = updates_due(self.collector.steps, moves, settings)
        return _learn(state, key, updates, settings, given is None) if updates else state

    def policy(self, state: DCEOState) -> Controller:
        return self._flat(state, 0 if self.settings.greedy else self.settings.epsilon)

    def _flat(self, state: DCEOState, epsilon: float) -> Controller:
        return Controller(state.flat.chooser(epsilon), Executor(None, self.layout.actions))

    def options(self, state: DCEOState) -> Options:
        eigenvectors = state.laplacian.network.projected(np.eye(1 + self.settings.eigenvectors)[1:])
        return self.context.options or replace(self._options(state), representation=eigenvectors)

    def discovery_steps(self, state: DCEOState) -> int:
        return 0 if self.context.options else self.collector.steps

    def _options(self, state: DCEOState) -> GreedyOptions:
        names = paired_names("eigenvector", self.settings.eigenvectors)
        return GreedyOptions(state.climbers.network, None, names, self.settings.option_length)


@lockstep.jit("gamma", donate="state")
def _remember(state: DCEOState, moves: Transition, choices: Choice, gamma: float) -> DCEOState:
    return DCEOState(
        state.flat.remember(moves, choices, gamma),
        state.laplacian.seen(moves.observation),
        state.climbers.seen(moves.observation),
    )


@lockstep.jit("updates", "settings", "discovers", donate="state")
def _learn(
    state: DCEOState, key: Tensor, updates: int, settings: DCEO, discovers: bool
) -> DCEOState:
    flat, found = state.flat, (state.laplacian, state.climbers)
    signs = both_ways("", np.eye(1 + settings.eigenvectors)[1:]).vectors

    def discover(
        found: tuple[LaplacianFit, QLearner], keys: Tensor
    ) -> tuple[tuple[LaplacianFit, QLearner], None]:
        laplacian = found[0].learn(flat.replay, keys[0], settings.learning_rate)
        # The eigenvectors drift, so the options' rewards come from the newest.
        climbing = ClimbingFit(
            laplacian.network.projected(signs), found[1], settings.option_gamma, settings.batch_size
        )
        return (laplacian, climbing.learn(flat.replay, keys[1], settings.learning_rate).q), None

    flat_key, key = jax.random.split(key)
    if discovers:
        keys = jax.random.split(key, (-(-updates // _UPDATES_PER_OPTION_UPDATE), 2))
        found = jax.lax.scan(discover, found, keys)[0]
    return DCEOState(flat.learn(flat_key, updates, settings), *found)
