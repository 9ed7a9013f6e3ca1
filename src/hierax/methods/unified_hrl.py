"""`unified-hrl` (Rafati and Noelle): subgoals, a controller and a meta-controller, in one phase."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np

from hierax import lockstep
from hierax.envs.layout import Field, Layout, Observation
from hierax.envs.tracker import on_screen
from hierax.experience.controller import Chooser, Uniform
from hierax.experience.options import Choice, Executor, Running
from hierax.experience.policy import Transition
from hierax.experience.replay import Replay, add_in_place
from hierax.experience.walk import RandomWalk
from hierax.features import clusters
from hierax.learners.dqn import DQNLearner, epsilon_at, updates_due
from hierax.learners.networks import Network, random_waves
from hierax.learners.qlearning import QLearner, output_count
from hierax.learners.sparse import SparseNetwork
from hierax.methods.recipe import Findings, Recipe
from hierax.module import Module, Tensor, draw_key, merge_leading
from hierax.options.subgoals import SubgoalOptions, Subgoals, intrinsic_signal
from hierax.settings.online import UnifiedHRL
from hierax.storage import stored

_DRAWS_PER_CHOICE = 3


class Note(NamedTuple):
    choice: Choice
    visited: Tensor
    visited_next: Tensor


def remembering(observation: Observation, visited: Tensor) -> Observation:
    flags = visited.astype(observation.values.dtype)
    return observation._replace(values=jnp.concatenate([observation.values, flags], axis=-1))


class MetaController(Module):
    """It also sees which anomalies this episode has attained, so a hidden key is no obstacle."""

    chooser: Chooser
    executor: Executor

    @property
    def subgoals(self) -> Subgoals:
        assert isinstance(self.executor.options, SubgoalOptions)
        return self.executor.options.subgoals

    def start(self, copies: int) -> tuple[Running, Tensor]:
        return self.executor.idle(copies), np.zeros((copies, len(self.subgoals.surprise)), bool)

    def act(
        self, memory: tuple[Running, Tensor], observation: Observation, noise: Tensor
    ) -> tuple[tuple[Running, Tensor], Tensor]:
        running, visited = memory
        view = remembering(observation._replace(mask=self.executor.offered(observation)), visited)
        running, action = self.executor.act(
            running, observation, self.chooser(view, noise), noise[:, 2]
        )
        return (running, visited), action

    def observe(
        self, memory: tuple[Running, Tensor], step: Transition
    ) -> tuple[tuple[Running, Tensor], Note]:
        running, choice = self.executor.observe(memory[0], step)
        visited = memory[1] | (self.subgoals.at_states(step.arrived) & self.subgoals.clustered)
        return (running, visited & ~step.ended[:, None]), Note(choice, memory[1], visited)

    def acting(self, greedy: bool) -> Self:
        return replace(self, chooser=self.chooser.acting(greedy))


@stored
class Learners(NamedTuple):
    meta: DQNLearner
    controller: QLearner
    memory: Replay
    attempts: Tensor
    """(2, subgoal): fading counts of the attempts, and of those that succeeded."""


@stored
@dataclass
class UnifiedState:
    learners: Learners
    subgoals: Subgoals | None
    refit_at: int = 0


class UnifiedRecipe(Recipe[UnifiedHRL, UnifiedState]):
    def init(self) -> UnifiedState:
        settings, layout, given = self.settings, self.layout, self.context.options
        assert given is None or isinstance(given, SubgoalOptions)
        slots = len(given.subgoals.surprise) if given else settings.anomalies
        count = len(given.names) if given else settings.clusters + slots
        outputs = output_count(count, layout.actions)
        if given:
            network = given.controller
        elif settings.controller == "kwta":
            network = SparseNetwork.create(self.rng, layout, outputs)
        else:
            waves = random_waves(self.rng, layout, count=16, highest=4)
            network = Network.create(
                self.rng, layout, settings.hidden, outputs, output_gain=0.01, waves=waves
            )
        learners = Learners(
            DQNLearner.create(
                self.rng,
                layout.extended(Field("bytes", (slots,))),
                count + layout.actions,
                settings,
            ),
            QLearner.create(jax.device_get(network)),
            Replay.create(
                layout.blank(settings.num_envs),
                settings.replay_size,
                settings.rollout,
                layout.stacked_frames,
            ),
            np.zeros((2, count), np.float32),
        )
        return UnifiedState(learners, given.subgoals if given else None)

    def advance(self, state: UnifiedState, steps: int) -> UnifiedState:
        settings, length = self.settings, self.rollout_length(steps, self.settings.rollout)
        if state.subgoals is None:
            moves, _ = self.collector.collect(RandomWalk(self.layout.actions), length)
            state.learners = state.learners._replace(
                memory=add_in_place(state.learners.memory, moves)
            )
            self.collector.change_policy()
        else:
            explores = (
                settings.random_meta or self.context.discover_only or not state.subgoals.clustered
            )
            # Until something is paid, its favourite subgoal is an accident of its first weights.
            explores = explores or not state.learners.meta.scale
            epsilon = 1.0 if explores else epsilon_at(self.collector.steps, settings)
            boldness = (np.arange(settings.num_envs) + 1) / settings.num_envs
            policy = self._policy(state, epsilon, settings.controller_epsilon * boldness)
            moves, note = self.collector.collect(policy, length)
            learners = _remember(state.learners, state.subgoals, moves, note, settings.gamma)
            key = draw_key(self.rng)
            if updates := updates_due(self.collector.steps, moves, settings):
                # Slower toward the end, so that what is saved has settled.
                pace = np.float32(min(1, 2.05 - 2 * self.collector.steps / self.context.budget))
                learners = _learn(learners, state.subgoals, key, pace, updates, settings)
            state.learners = learners
        if self.context.options is None and self.collector.steps >= state.refit_at:
            self._discover(state)
        return state

    def policy(self, state: UnifiedState) -> MetaController | RandomWalk:
        if state.subgoals is None:
            return RandomWalk(self.layout.actions)
        policy = self._policy(state, 0 if self.settings.greedy else self.settings.epsilon, 0)
        return replace(policy, chooser=Uniform()) if self.settings.random_meta else policy

    def phase(self, state: UnifiedState) -> str:
        return (
            "learning over subgoals"
            if state.subgoals and state.subgoals.clustered
            else "random subgoals"
        )

    def options(self, state: UnifiedState) -> SubgoalOptions | None:
        return self._options(state, 0) if state.subgoals else None

    def discovery_steps(self, state: UnifiedState) -> int:
        return 0 if self.context.options else self.collector.steps

    def findings(self, state: UnifiedState, cells: Observation | None) -> Findings:
        if state.subgoals is None or not state.subgoals.clustered:
            return Findings()
        subgoals, (tried, succeeded) = jax.device_get((state.subgoals, state.learners.attempts))
        states = cells or state.learners.memory.sample(np.random.default_rng(0), 1024)
        rates = zip(
            self._options(state, 0).names,
            succeeded / np.maximum(tried, 1e-9),
            (tried > 1e-3) & subgoals.exists,
            strict=True,
        )
        success = {name: float(rate) for name, rate, shown in rates if shown}
        found = subgoal_findings(subgoals, states, self.layout)
        return replace(found, bars={"The controller's success": success})

    def _discover(self, state: UnifiedState) -> None:
        settings, memory, steps = self.settings, state.learners.memory, self.collector.steps
        early = steps < settings.random_subgoal_steps
        if early and state.subgoals and self.layout.tracker:
            return  # the places on the edges are as good as they were
        recent = memory.transitions(memory.rows(settings.recent_steps))
        if state.subgoals is None or early:
            sizes = settings.clusters, settings.anomalies, settings.anomaly_radius
            subgoals = Subgoals.at_random(self.rng, self.layout, recent, *sizes)
        else:
            if not state.subgoals.clustered:
                state.learners = state.learners._replace(attempts=0 * state.learners.attempts)
            subgoals = state.subgoals.refitted(self.rng, self.layout, recent)
        state.subgoals, state.refit_at = jax.device_put(subgoals), steps + settings.refit_steps

    def _options(self, state: UnifiedState, epsilon: Tensor) -> SubgoalOptions:
        assert state.subgoals is not None
        network, length = state.learners.controller.network, self.settings.option_length
        return SubgoalOptions(state.subgoals, network, np.float32(epsilon), length)

    def _policy(
        self, state: UnifiedState, epsilon: float, controller_epsilon: Tensor
    ) -> MetaController:
        executor = Executor.of(self._options(state, controller_epsilon), self.layout, self.settings)
        return MetaController(state.learners.meta.chooser(epsilon), executor)


def subgoal_findings(subgoals: Subgoals, states: Observation, layout: Layout) -> Findings:
    points = subgoals.geometry(states)
    anomalies = subgoals.geometry(subgoals.states)[subgoals.surprise > 0]
    return Findings(
        marks={
            "centroid": clusters.nearest(subgoals.centroids, points),
            "anomaly": clusters.nearest(anomalies, points),
        },
        regions=clusters.nearest(points, subgoals.centroids),
        positions=on_screen(states.values) if layout.tracker else clusters.flattened(points),
    )


@lockstep.jit("gamma", donate="learners")
def _remember(
    learners: Learners, subgoals: Subgoals, moves: Transition, note: Note, gamma: float
) -> Learners:
    viewed = moves._replace(
        observation=remembering(moves.observation, note.visited),
        arrived=remembering(moves.arrived, note.visited_next),
    )
    choice, count = merge_leading(note.choice), learners.attempts.shape[1]
    ended = (choice.slot[:, None] == jnp.arange(count)) & choice.finished[:, None]
    outcomes = jnp.stack([ended, ended & subgoals.attained(merge_leading(moves.arrived))]).sum(1)
    return Learners(
        learners.meta.remember(viewed, note.choice, gamma),
        learners.controller.seen(moves.observation),
        learners.memory.add(moves),
        learners.attempts * 0.98 ** outcomes[0] + outcomes,
    )


@lockstep.jit("updates", "settings", donate="learners")
def _learn(
    learners: Learners,
    subgoals: Subgoals,
    key: Tensor,
    pace: Tensor,
    updates: int,
    settings: UnifiedHRL,
) -> Learners:
    memory, size = learners.memory, settings.batch_size

    def teach_every_subgoal(controller: QLearner, rows: Tensor) -> tuple[QLearner, None]:
        batch = memory.read_choices(rows, size) if subgoals.platformer else memory.read(rows)
        signal = intrinsic_signal(subgoals, batch, settings.controller_gamma)
        return controller.update(
            batch, *signal, pace * settings.controller_rate, settings.controller_target_rate
        ), None

    controller_key, meta_key = jax.random.split(key)
    drawn = size * (_DRAWS_PER_CHOICE if subgoals.platformer else 1)
    rows = memory.draw(jax.random.uniform(controller_key, (updates, drawn, 2)))
    return learners._replace(
        controller=jax.lax.scan(teach_every_subgoal, learners.controller, rows)[0],
        meta=learners.meta.learn(meta_key, -(-updates // 2), settings, pace),
    )
