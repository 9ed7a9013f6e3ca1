"""The agent that `landmarks` saves."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hierax.envs.layout import Observation
from hierax.errors import UsageError
from hierax.experience.policy import Transition
from hierax.features.cells import Cells
from hierax.learners.graph import Graph
from hierax.learners.planning import plan_to_reach
from hierax.learners.qlearning import SAMPLING_EPSILON
from hierax.learners.restless import Restless
from hierax.storage import stored

REACHING_GAMMA = 0.995
_PATIENCE = 12
"""Steps in one cell after which the plan is taken to be stuck."""


@stored
@dataclass(frozen=True, eq=False)
class Navigator:
    """Follows a plan over cells, or a Q-network where that plays better."""

    cells: Cells
    graph: Graph
    best: np.ndarray
    """(cell, action). Ties are broken at random."""
    network: Restless | None = None
    epsilon: float = 0.0

    def start(self, copies: int) -> Any:
        """Each copy's last cell, and its steps there."""
        return self.network.start(copies) if self.network else np.full((2, copies), -1)

    def act(
        self, memory: Any, observation: Observation, noise: np.ndarray
    ) -> tuple[Any, np.ndarray]:
        if self.network is not None:
            return self.network.act(memory, observation, noise)
        cell, gap = self.cells.nearest(self.cells.lens(observation))
        stay = (memory[1] + 1) * (cell == memory[0])
        # Far from every cell, the nearest one's plan is only a hint.
        unsure = (gap > 2 * self.cells.radius) | ((stay > _PATIENCE) & (self.cells.kind != "exact"))
        follows = noise[:, 1] >= np.where(unsure, 0.5, self.epsilon)
        planned = self.best[cell] & observation.mask & follows[:, None]
        candidates = np.where(planned.any(1, keepdims=True), planned, observation.mask).cumsum(1)
        return np.stack([cell, stay]), (candidates > noise[:, :1] * candidates[:, -1:]).argmax(1)

    def observe(self, memory: Any, step: Transition) -> tuple[Any, None]:
        if self.network is not None:
            return self.network.observe(memory, step)
        return np.where(step.ended, -1, memory), None

    def acting(self, greedy: bool) -> Self:
        network = self.network and self.network.acting(greedy)
        return replace(self, network=network, epsilon=0.0 if greedy else SAMPLING_EPSILON)

    def reaching(self, goal: Observation) -> Self:
        """The same agent, heading for the cell nearest to `goal`."""
        (cell,), (gap,) = self.cells.nearest(self.cells.lens(goal))
        if gap > 2 * self.cells.radius:
            raise UsageError(
                "The agent has seen nothing like that goal. Train longer, or choose a goal that it has visited."
            )
        return replace(self, best=routes_to(self.graph, cell), network=None)


def routes_to(graph: Graph, target: int) -> np.ndarray:
    """(cell, action): the best actions toward `target`, and none where there is no way."""
    plan = plan_to_reach(graph, target, REACHING_GAMMA)
    return plan.best & (plan.values > 0)[:, None]
