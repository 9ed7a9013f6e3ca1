"""Cells and their counted graph, kept in step with each other."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hierax.envs.layout import Observation
from hierax.experience.policy import Transition
from hierax.features.cells import Cells, draw_cells
from hierax.features.lens import Lens, Sightings, candidate_lenses
from hierax.learners.graph import UNKNOWN, Graph
from hierax.storage import stored

_CONTINUOUS_HOLD = 6
_USUAL_SHIFT_SHARE = 0.6


@stored
@dataclass(eq=False)
class Atlas:
    cells: Cells
    graph: Graph
    shifts: np.ndarray
    """(action, axis): how far each action moves the point, or NaN where that depends on the cell."""
    quiet_range: np.ndarray

    @classmethod
    def drawn(cls, blind: Lens, steps: Transition, steps_per_cell: float, most_cells: int) -> Self:
        """Choose the metric and the resolution afresh, and count every stored step under them."""
        seen = Sightings.of(blind, steps)
        lenses = candidate_lenses(blind, seen)
        cells, (before, after) = draw_cells(lenses, seen, steps_per_cell, most_cells)
        allowed = np.zeros((cells.size, steps.arrived.mask.shape[1]), bool)
        np.logical_or.at(allowed, before, steps.observation.mask)
        np.logical_or.at(allowed, after, steps.arrived.mask)
        allowed[~allowed.any(1)] = True
        graph = Graph.counted(
            allowed, before, steps.action, after, steps.reward, steps.terminated, _hold(cells)
        )
        atlas = cls(cells, graph, _usual_shifts(cells, graph), lenses.quiet_range)
        for start in range(0, cells.size, 512):
            atlas._guess_around(np.arange(start, min(start + 512, cells.size)))
        return atlas

    @property
    def hold(self) -> int:
        """Steps for which an action is kept while the cell stays the same."""
        return _hold(self.cells)

    def locate(self, observation: Observation, most_cells: int) -> int:
        """The cell of a batch of one observation. A new one is founded where there is room."""
        cell = self.cells.join(self.cells.lens(observation)[0], self.cells.size < most_cells)
        if cell == self.graph.size:
            self.graph.add_cell(observation.mask[0])
            self._guess_around(np.array([cell]))
        return cell

    def is_surprised(self, observation: Observation) -> bool:
        """Whether a number that the metric takes for noise or a constant has moved."""
        numbers = self.cells.lens.numbers(observation)
        return bool(((numbers < self.quiet_range[0]) | (numbers > self.quiet_range[1])).any())

    def _guess_around(self, cells: np.ndarray) -> None:
        """Presume that untried actions lead to and from these cells as they do elsewhere."""
        actions = np.flatnonzero(~np.isnan(self.shifts[:, 0]))
        if not len(actions):
            return
        cell, action = cells.repeat(len(actions)), np.tile(actions, len(cells))
        centres, shifts = self.cells.centres[cell], self.shifts[action]
        other, gap = self.cells.nearest(np.concatenate([centres + shifts, centres - shifts]))
        ahead, behind = np.split(other, 2)
        source, target, action = np.append(cell, behind), np.append(ahead, cell), np.tile(action, 2)
        new = (
            (gap < self.cells.radius)
            & (source != target)
            & (self.graph.likely[source, action] == UNKNOWN)
        )
        self.graph.likely[source[new], action[new]] = target[new]


def _hold(cells: Cells) -> int:
    return _CONTINUOUS_HOLD if cells.kind == "continuous" else 1


def _usual_shifts(cells: Cells, graph: Graph) -> np.ndarray:
    actions = graph.allowed.shape[1]
    shifts = np.full((actions, cells.centres.shape[1]), np.nan)
    cell, action, following, _ = graph.edges[: graph.edge_count].T
    for chosen in range(actions if cells.kind != "continuous" else 0):
        moves = (action == chosen) & (following != cell) & (following == graph.likely[cell, action])
        if moves.sum() >= 4:
            change = cells.centres[following[moves]] - cells.centres[cell[moves]]
            usual = np.median(change, axis=0)
            if np.mean(np.linalg.norm(change - usual, axis=1) < cells.radius) >= _USUAL_SHIFT_SHARE:
                shifts[chosen] = usual
    return shifts
