"""What acts while `landmarks` trains: in each episode the explorer, the plan or the network."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hierax.envs.layout import Observation
from hierax.experience.history import is_forced, with_respawns
from hierax.experience.policy import Transition
from hierax.learners.explorer import WORK_PER_STEP, Explorer, choose
from hierax.learners.planning import Plan, plan_to_win
from hierax.learners.restless import Restless, Tries
from hierax.options.atlas import Atlas
from hierax.storage import stored

type Actor = Literal["explorer", "plan", "network"]

_RANDOM_SHARE = 0.02
_SHORTEST_HORIZON = 50
_NO_CELL = -1
_PLATFORMER_GAMMA, _PLATFORMER_DOUBT = 0.99, 0.3
"""Readings show no enemies, so a bolder and more patient plan would try to repeat lucky moves."""


@stored
@dataclass
class Flight:
    """One episode of training."""

    actor: Actor = "explorer"
    steps: int = 0
    total: float = 0.0
    highest: float = -math.inf
    """Of its rewards."""
    unforeseen: int = 0
    ended: bool = False
    timed_out: bool = False
    promised: float = 0.0
    """The plan's value at the start, or 0 if it made no promise that it could be held to."""
    delivered: float = 0.0

    @property
    def idled(self) -> bool:
        """Whether it only waited for the time limit, with no step better than another."""
        even = math.isclose(self.total, self.highest * self.steps, rel_tol=1e-4)
        return self.timed_out and even and self.highest <= 0


@stored
@dataclass(eq=False)
class Pilot:
    """A `Policy` for one copy, in NumPy. It counts each step into the atlas as it is taken."""

    atlas: Atlas
    most_cells: int
    explorer: Explorer = field(default_factory=Explorer)
    flight: Flight = field(default_factory=Flight)
    plan: Plan | None = None
    network: Restless | None = None
    tries: list[Tries] = field(default_factory=list)
    counting: bool = True
    """False once the network has taken over for good, so that the graph no longer grows."""
    horizon: int = _SHORTEST_HORIZON
    """The longest episode so far."""
    usual_length: float = 0.0
    """Of the explorer's recent episodes. Looking farther, it would wait around for lucky outcomes."""
    action: int = 0
    held: int = 0
    broken_guesses: int = 0
    platformer: bool = False
    """Then forced steps are part of the move before them, and a respawn ends that move."""
    uncounted_reward: float = 0.0

    @property
    def gamma(self) -> float:
        """It looks as far ahead as an episode lasts, so a large reward far away beats a small one."""
        return _PLATFORMER_GAMMA if self.platformer else 1 - 1 / self.horizon

    def winning_plan(self, guesses: bool) -> Plan:
        doubt = _PLATFORMER_DOUBT * self.platformer
        return plan_to_win(self.atlas.graph, self.gamma, guesses, doubt)

    def begin(self, actor: Actor) -> None:
        self.flight, self.tries = Flight(actor), [{}]
        self.explorer.restart()
        if actor == "plan":
            self._replan()

    def redraw(self, atlas: Atlas) -> None:
        self.atlas, self.plan, self.explorer.guide = atlas, None, None
        self.explorer.restart()

    def start(self, copies: int) -> int:
        return _NO_CELL

    def act(self, cell: int, observation: Observation, noise: np.ndarray) -> tuple[int, np.ndarray]:
        if self._skips(observation):
            return cell, observation.mask.argmax(1)
        if cell == _NO_CELL and self.counting:
            cell, self.held = self.atlas.locate(observation, self.most_cells), 0
            self.uncounted_reward = 0.0
        mask, (draw, chance, *_) = observation.mask[0], noise[0].tolist()
        if self.network and self.flight.actor == "network":
            self.action = self.network.act(self.tries, observation, noise)[1].item()
        elif self.flight.actor == "plan" and (planned := self._planned(cell, mask)) is not None:
            self.action = choose(planned, draw)
        elif not (self.held % self.atlas.hold and mask[self.action]):
            exact = self.atlas.hold == 1
            gamma = 1 - min(2 / (self.usual_length or self.horizon), 0.02)
            if chance < _RANDOM_SHARE:
                self.action = choose(mask, draw)
            else:
                self.action = self.explorer.action(
                    self.atlas.graph, cell, mask, self.action, gamma, exact, draw
                )
        return cell, np.array([self.action])

    def observe(self, cell: int, step: Transition) -> tuple[int, None]:
        flight, reward, terminated = self.flight, step.reward.item(), step.terminated.item()
        if self.network and flight.actor == "network":
            self.tries, _ = self.network.observe(self.tries, step)
        flight.timed_out = step.truncated.item()
        flight.ended = terminated or flight.timed_out
        self.uncounted_reward += reward
        terminated = terminated or (self.platformer and with_respawns(step).terminated.item())
        over = terminated or flight.ended
        if self.counting and cell != _NO_CELL and (over or not self._skips(step.arrived)):
            earned, self.uncounted_reward = self.uncounted_reward, 0.0
            before, cell = cell, self._count(cell, step.arrived, earned, terminated)
            self._account(before, cell, earned, terminated)
        flight.steps += 1
        flight.total, flight.highest = flight.total + reward, max(flight.highest, reward)
        self.horizon = max(self.horizon, flight.steps)
        if flight.ended and flight.actor == "explorer":
            self.usual_length = 0.9 * (self.usual_length or self.horizon) + 0.1 * flight.steps
        return _NO_CELL if over else cell, None

    def _skips(self, observation: Observation) -> bool:
        return self.platformer and is_forced(observation.mask).item()

    def _count(self, cell: int, arrived: Observation, reward: float, terminated: bool) -> int:
        atlas = self.atlas
        following = atlas.locate(arrived, self.most_cells)
        pair = cell, self.action
        guess = -1 if atlas.graph.steps[pair] else atlas.graph.likely[pair]
        foreseen = atlas.graph.count(*pair, following, reward, terminated, atlas.hold)
        if 0 <= guess != following:
            self.broken_guesses += 1
            self.plan, self.explorer.travelling = None, False
        self.explorer.credit += WORK_PER_STEP
        self.held = self.held + 1 if following == cell else 0
        self.flight.unforeseen += not foreseen
        return following

    def _account(self, cell: int, following: int, reward: float, terminated: bool) -> None:
        """Set what the episode earns beside what the plan said that it would, in the plan's units."""
        flight, plan, gamma = self.flight, self.plan, self.gamma
        if flight.actor != "plan" or plan is None:
            flight.promised = 0.0
            return
        if not flight.steps and cell < len(plan.values):
            flight.promised = max(float(plan.values[cell]), 0.0)
        gain = reward - plan.cost
        if terminated:
            gain -= gamma * plan.cost / (1 - gamma)
        elif flight.ended and following < len(plan.values):
            gain += gamma * float(plan.values[following])
        flight.delivered += gamma**flight.steps * gain

    def _planned(self, cell: int, mask: np.ndarray) -> np.ndarray | None:
        """The plan's actions here. Where it knows no way, the explorer acts."""
        if self.plan is None:
            self._replan()
        if self.plan is None or cell >= len(self.plan.values) or self.plan.values[cell] == 0:
            return None
        planned = self.plan.best[cell] & mask
        return planned if planned.any() else None

    def _replan(self) -> None:
        """Training's plan trusts the guesses, and so tries out the short cuts that they promise."""
        if self.explorer.credit > 0:
            self.plan = self.winning_plan(guesses=True)
            self.explorer.credit -= self.plan.work
