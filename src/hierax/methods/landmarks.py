"""`landmarks`: keep a graph of places, and plan over it to explore and to win.

Where cells do not fit the world, the Q-learner learns from the same steps and may take over.
"""

from dataclasses import dataclass, field, replace

import jax
import numpy as np

from hierax.envs.layout import Observation
from hierax.experience.history import History, between_choices, joined, with_respawns
from hierax.experience.options import Choice
from hierax.experience.policy import Transition
from hierax.experience.walk import HeldActions
from hierax.features.lens import Lens
from hierax.learners.explorer import action_worth
from hierax.learners.planning import tried_first
from hierax.learners.restless import Restless, without_circles
from hierax.methods import landmark_findings
from hierax.methods.dqn import DQNRecipe, DQNState
from hierax.methods.pilot import Actor, Pilot
from hierax.methods.recipe import Context, Findings, Recipe
from hierax.methods.referee import Referee
from hierax.module import take
from hierax.options.atlas import Atlas
from hierax.options.landmarks import LandmarkOptions
from hierax.options.navigator import Navigator
from hierax.settings.online import Landmarks
from hierax.storage import stored

_ROUND = 50
_REDRAW_GROWTH = 1.5
_SHORTCUT_REPEATS, _MOST_SHORTCUTS = 4, 100
_TAKEOVER_STEPS = 5000
_TRIAL_STEPS = 4000
"""Before this, a plan that fails may only be short of data."""


@stored
@dataclass
class LandmarksState:
    history: History = field(default_factory=History)
    pilot: Pilot | None = None
    referee: Referee = field(default_factory=Referee)
    drawn_at: int = 0
    reward_range: tuple[float, float] = (np.inf, -np.inf)
    saw_ending: bool = False
    network: DQNState | None = None
    reason: str = ""
    """Why the network is learning. Empty while cells fit."""
    backlog: list[Transition] = field(default_factory=list)
    """Steps that the network has yet to see."""
    episode: list[Transition] = field(default_factory=list)
    """The steps of the one in progress."""
    shortcuts: list[Transition] = field(default_factory=list)
    """Rewarded episodes without their circles, which the network has yet to see."""

    @property
    def retired(self) -> bool:
        return self.pilot is not None and not self.pilot.counting


class LandmarksRecipe(Recipe[Landmarks, LandmarksState]):
    pauses_between_episodes = True

    def __init__(self, settings: Landmarks, context: Context) -> None:
        super().__init__(settings, context)
        self._dqn = DQNRecipe(settings.network(), replace(context, options=None))

    def init(self) -> LandmarksState:
        state, given = LandmarksState(), self.context.options
        if given is not None:
            assert isinstance(given, LandmarkOptions)
            atlas = given.atlas
            state.pilot = self._new_pilot(replace(atlas, graph=atlas.graph.as_guesses()))
            state.pilot.horizon = max(state.pilot.horizon, given.max_length)
        return state

    def advance(self, state: LandmarksState, steps: int) -> LandmarksState:
        pilot = state.pilot
        if pilot and self.collector.between_episodes:
            state.referee.record(pilot.flight, self._shares(state))
            self._reconsider(state, pilot)
            pilot.begin(state.referee.next_actor(self._shares(state)))
        if pilot and state.network:
            pilot.network = Restless(state.network.learner.q.network, self.settings.epsilon)
        moves, _ = self.collector.collect(
            pilot or HeldActions(), min(steps, _ROUND), one_episode=True
        )
        if pilot:
            pilot.network = None
        self._absorb(state, take(moves, (slice(None), 0)))
        return state

    def policy(self, state: LandmarksState) -> Navigator | HeldActions:
        if state.pilot is None:
            return HeldActions()
        cells, graph = state.pilot.atlas.cells, state.pilot.atlas.graph
        if state.network and (state.retired or state.referee.network_steps):
            return Navigator(
                cells, graph, np.zeros(0, bool), Restless(state.network.learner.q.target)
            )
        plan = tried_first(graph, state.pilot.winning_plan)
        return Navigator(cells, graph, plan.best)

    def phase(self, state: LandmarksState) -> str:
        if state.pilot is None:
            return "first walk"
        if state.retired or state.referee.network_steps:
            return f"network acts ({state.reason})"
        if not self._has_signal(state):
            return (
                "graph explores (no reward yet)"
                if not self.context.discover_only
                else "graph explores"
            )
        return "graph plans (it beats the network)" if state.reason else "graph plans (cells fit)"

    def notes(self, state: LandmarksState) -> list[str]:
        if state.pilot is None:
            return []
        cells = state.pilot.atlas.cells
        notes = [f"The graph has {cells.size:,} {cells.kind} cells."]
        if self.context.options and (changed := state.pilot.broken_guesses):
            notes.append(
                f"{changed:,} moves led somewhere other than in the given graph, and were relearned."
            )
        if state.reason:
            acting = (
                "It plays better, so it acts"
                if self.phase(state).startswith("network")
                else "The graph's plan still plays as well, so the plan acts"
            )
            notes.append(
                f"A Q-network learned from the same steps, because {state.reason}. {acting}."
            )
        return notes

    def options(self, state: LandmarksState) -> LandmarkOptions | None:
        if state.pilot is None:
            return None
        return LandmarkOptions.of(state.pilot.atlas, self.settings.num_options)

    def discovery_steps(self, state: LandmarksState) -> int:
        return 0 if self.context.options else self.collector.steps

    def findings(self, state: LandmarksState, cells: Observation | None) -> Findings:
        if state.pilot is None:
            return Findings()
        start = (
            take(state.history.chunks[0].observation, slice(1)) if state.history.chunks else None
        )
        count, tracked = self.settings.num_options, self.layout.tracker is not None
        return landmark_findings.describe(state.pilot, count, start, cells, tracked)

    def _new_pilot(self, atlas: Atlas) -> Pilot:
        return Pilot(atlas, self.settings.max_cells, platformer=self.layout.platformer)

    def _has_signal(self, state: LandmarksState) -> bool:
        """Whether any way of acting has been seen to pay differently from another."""
        low, high = state.reward_range
        return not self.context.discover_only and (low < high or (state.saw_ending and low != 0))

    def _shares(self, state: LandmarksState) -> dict[Actor, float]:
        """Of the steps to come."""
        if state.pilot is None or not self._has_signal(state):
            return {"explorer": 1.0}
        if not state.reason:
            graph = state.pilot.atlas.graph
            untried = action_worth(graph, np.arange(graph.size)).max(1) > 0.25
            # Nothing can be tried in a cell where episodes only end.
            explored = (untried & graph.steps[: graph.size].any(1)).mean() <= 0.02
            planning = 0.5 if explored or state.referee.plan_is_untried() else 0.15
            return {"plan": planning, "explorer": 1 - planning}
        if state.retired:
            return {"network": 1.0}
        if state.referee.network_steps:
            return {"network": 0.85, "plan": 0.1, "explorer": 0.05}
        if state.referee.lead() < -2 or state.referee.network_hides():
            return {"network": 0.35, "plan": 0.4, "explorer": 0.25}
        return {"network": 0.65, "plan": 0.2, "explorer": 0.15}

    def _absorb(self, state: LandmarksState, steps: Transition) -> None:
        settings, taken = self.settings, self.collector.steps
        low, high = state.reward_range
        state.reward_range = (
            min(low, float(steps.reward.min())),
            max(high, float(steps.reward.max())),
        )
        state.saw_ending |= bool(steps.terminated.any())
        state.history.add(steps)
        self._find_shortcut(state, steps)
        if state.reason:
            self._teach(state, steps)
        if self.context.options or not state.history.complete:
            return
        if state.pilot is None:
            due = taken >= min(settings.first_walk, self.context.budget)
        else:
            surprised = taken > 1.1 * state.drawn_at and state.pilot.atlas.is_surprised(
                steps.arrived
            )
            due = surprised or taken >= _REDRAW_GROWTH * state.drawn_at
        if due:
            blind = state.pilot.atlas.cells.lens if state.pilot else Lens.blind(self.layout)
            seen = state.history.all()
            seen = between_choices(with_respawns(seen)) if self.layout.platformer else seen
            if not len(seen.action):
                return
            atlas = Atlas.drawn(blind, seen, settings.steps_per_cell, settings.max_cells)
            if state.pilot is None:
                state.pilot = self._new_pilot(atlas)
                state.pilot.horizon = max(taken, 50) // max(self.collector.episodes, 1) + 50
            state.pilot.redraw(atlas)
            state.drawn_at = taken
            self.collector.change_policy()

    def _reconsider(self, state: LandmarksState, pilot: Pilot) -> None:
        """Run the network while the graph is in doubt, and retire the graph when it is beaten."""
        if state.retired or not (self.settings.network_fallback and self._has_signal(state)):
            return
        if state.referee.network_steps >= max(_TAKEOVER_STEPS, self.collector.steps // 3):
            pilot.counting, state.history = False, History(complete=False)
        if not state.referee.network_steps:
            state.reason = self._doubt(state, pilot)
        if state.reason and state.network is None:
            state.network = self._dqn.init()
            if state.history.chunks:
                self._teach(state, state.history.all())

    def _doubt(self, state: LandmarksState, pilot: Pilot) -> str:
        if pilot.atlas.cells.kind == "continuous":
            return "the state is continuous"
        if pilot.atlas.cells.size >= self.settings.max_cells:
            return "the graph is full"
        if self.collector.steps >= _TRIAL_STEPS and state.referee.plan_is_lost():
            return "cells do not predict what comes next"
        return ""

    def _find_shortcut(self, state: LandmarksState, steps: Transition) -> None:
        state.episode.append(steps)
        if not steps.ended[-1]:
            return
        episode, state.episode = joined(state.episode), []
        if episode.reward[-1] > np.median(episode.reward):
            shortcut = without_circles(episode)
            if 2 * len(shortcut.action) < len(episode.action):
                state.shortcuts = [*state.shortcuts, shortcut][-_MOST_SHORTCUTS:]

    def _teach(self, state: LandmarksState, steps: Transition) -> None:
        """Hand the steps to the Q-learner, in rollouts of the one length that it is compiled for."""
        assert state.network is not None
        fresh = [*state.backlog, steps]
        if steps.ended[-1]:
            fresh, state.shortcuts = fresh + state.shortcuts * _SHORTCUT_REPEATS, []
        backlog, length = joined(fresh), self._dqn.settings.rollout
        whole = len(backlog.action) // length * length
        for start in range(0, whole, length):
            moves = take(backlog, (slice(start, start + length), None))
            always = np.ones_like(moves.first)
            choices = Choice(
                moves.action, always, always, moves.observation.mask, moves.arrived.mask
            )
            state.network = self._dqn.learn(state.network, moves, choices)
        state.backlog = [jax.tree.map(np.copy, take(backlog, slice(whole, None)))]
