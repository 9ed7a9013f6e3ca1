"""What acts while `landmarks` trains: in each episode the explorer, the plan or the network."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hierax.envs.layout import Observation
from hierax.experience.policy import Transition
from hierax.learners.explorer import WORK_PER_STEP, Explorer, choose
from hierax.learners.planning import Plan, plan_to_win
from hierax.learners.qlearning import EpsilonGreedy
from hierax.options.atlas import Atlas
from hierax.options.navigator import network_choice
from hierax.storage import stored

type Actor = Literal["explorer", "plan", "network"]

_RANDOM_SHARE = 0.02
_SHORTEST_HORIZON = 50
_NO_CELL = -1


@stored
@dataclass
class Flight:
    """One episode of training."""

    actor: Actor = "explorer"
    steps: int = 0
    total: float = 0.0
    unforeseen: int = 0
    ended: bool = False


@stored
@dataclass(eq=False)
class Pilot:
    """A `Policy` for one copy, in NumPy. It counts each step into the atlas as it is taken."""

    atlas: Atlas
    most_cells: int
    explorer: Explorer = field(default_factory=Explorer)
    flight: Flight = field(default_factory=Flight)
    plan: Plan | None = None
    network: EpsilonGreedy | None = None
    horizon: int = _SHORTEST_HORIZON
    """The longest episode so far."""
    action: int = 0
    held: int = 0
    broken_guesses: int = 0

    @property
    def gamma(self) -> float:
        """It looks as far ahead as an episode lasts, so a large reward far away beats a small one."""
        return 1 - 1 / self.horizon

    def begin(self, actor: Actor) -> None:
        self.flight = Flight(actor)
        self.explorer.restart()
        if actor == "plan":
            self._replan()

    def redraw(self, atlas: Atlas) -> None:
        self.atlas, self.plan, self.explorer.guide = atlas, None, None
        self.explorer.restart()

    def start(self, copies: int) -> int:
        return _NO_CELL

    def act(self, cell: int, observation: Observation, noise: np.ndarray) -> tuple[int, np.ndarray]:
        if cell == _NO_CELL:
            cell, self.held = self.atlas.locate(observation, self.most_cells), 0
        mask, (draw, chance, *_) = observation.mask[0], noise[0].tolist()
        if self.flight.actor == "network":
            self.action = np.asarray(network_choice(self.network, observation, noise)).item()
        elif self.flight.actor == "plan" and (planned := self._planned(cell, mask)) is not None:
            self.action = choose(planned, draw)
        elif not (self.held % self.atlas.hold and mask[self.action]):
            exact, gamma = self.atlas.hold == 1, 1 - min(2 / self.horizon, 0.02)
            if chance < _RANDOM_SHARE:
                self.action = choose(mask, draw)
            else:
                self.action = self.explorer.action(
                    self.atlas.graph, cell, mask, self.action, gamma, exact, draw
                )
        return cell, np.array([self.action])

    def observe(self, cell: int, step: Transition) -> tuple[int, None]:
        atlas, flight = self.atlas, self.flight
        following = atlas.locate(step.arrived, self.most_cells)
        reward, terminated = step.reward.item(), step.terminated.item()
        pair = cell, self.action
        guess = -1 if atlas.graph.steps[pair] else atlas.graph.likely[pair]
        foreseen = atlas.graph.count(*pair, following, reward, terminated, atlas.hold)
        if 0 <= guess != following:
            self.broken_guesses += 1
            self.plan, self.explorer.travelling = None, False
        self.explorer.credit += WORK_PER_STEP
        self.held = self.held + 1 if following == cell else 0
        flight.steps += 1
        flight.total += reward
        flight.unforeseen += not foreseen
        flight.ended = terminated or step.truncated.item()
        self.horizon = max(self.horizon, flight.steps)
        return _NO_CELL if flight.ended else following, None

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
            self.plan = plan_to_win(self.atlas.graph, self.gamma, guesses=True)
            self.explorer.credit -= self.plan.work
