"""When a run is evaluated, on which copies, and at what cost."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hierax.envs.copies import Copies
from hierax.envs.layout import Observation
from hierax.envs.simulator import Simulator
from hierax.experience.collector import Collector
from hierax.experience.policy import Policy
from hierax.runs.evaluation import open_copies, play, score
from hierax.settings import RunSettings
from hierax.storage import stored

type Row = dict[str, Any]
"""One line of curve.csv."""


@stored
@dataclass
class Scores:
    rows: list[Row] = field(default_factory=list)
    steps: int = 0
    last_attempt: int = 0
    expected_cost: int = 0
    declares_success: bool = False
    capped_episodes: int = 0
    last_path: np.ndarray | None = None
    last_sights: Observation | None = None


class Examiner:
    def __init__(
        self, settings: RunSettings, simulator: Simulator, collector: Collector, scores: Scores
    ) -> None:
        self.scores = scores
        self._settings, self._simulator, self._collector = settings, simulator, collector
        self._copies: Copies | None = None
        # Some simulators allow one instance only, so a run with one copy never makes a second.
        self.borrows = not simulator.allows_many and collector.copies.count == 1

    @property
    def allowance(self) -> float:
        """Steps that an evaluation before the last may take."""
        if self._settings.eval_every or self._simulator.world is not None:
            return math.inf
        return self._collector.steps - self.scores.steps

    def is_due(self) -> bool:
        settings, last, steps = self._settings, self.scores.last_attempt, self._collector.steps
        if not settings.eval_episodes:
            return False
        if settings.eval_every:
            return steps // settings.eval_every > last // settings.eval_every
        gap = min(max(1000, last // 4), settings.steps // 20)
        return (
            steps > last + gap - 1 and steps > last and self.allowance >= self.scores.expected_cost
        )

    def evaluate(self, policy: Policy, final: bool, stopped: Callable[[], bool]) -> Row | None:
        """A new row, or None if the episodes could not be finished."""
        settings, scores, collector = self._settings, self.scores, self._collector
        if self.borrows:
            collector.abandon_episodes()
        copies = collector.copies if self.borrows else self._own_copies()
        rng = np.random.default_rng([settings.seed, _EVALUATION_STREAM, collector.steps])
        allowance = math.inf if final else self.allowance
        if self._simulator.world is not None:
            stopped = bool  # it is quick, and a resumed run then equals an unbroken one
        played = play(copies, policy, settings.eval_episodes, rng, allowance, stopped)
        scores.steps += played.steps
        scores.last_attempt = collector.steps
        scores.expected_cost = played.steps * 5 // 4 if played.episodes else 2 * played.steps
        if not played.episodes:
            return None
        scores.declares_success |= played.declares_success
        scores.last_path, scores.last_sights = played.first_path, played.first_sights
        result = score(played, self._simulator, settings.success_return, scores.declares_success)
        scores.capped_episodes = result.pop("capped_episodes")
        row = {"steps": collector.steps, "episodes": collector.episodes, **result}
        scores.rows.append(row | {"coverage": self.coverage()})
        return scores.rows[-1]

    def coverage(self) -> float | None:
        """The share of the countable states that training has arrived in."""
        world, visits = self._simulator.world, self._collector.visits
        total = int(world.floor.sum()) if world else len(visits)
        return np.count_nonzero(visits).item() / total if total else None

    def _own_copies(self) -> Copies:
        if self._copies is None:
            most = max(self._collector.copies.count, 8 * self._simulator.allows_many)
            self._copies = open_copies(self._simulator, self._settings.eval_episodes, most)
        return self._copies


_EVALUATION_STREAM = 2
