"""Cells: an observation joins the nearest cell within a radius, or founds a new one."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from hierax.features.lens import Lens, Lenses, Sightings, matching_pairs
from hierax.learners.graph import grown
from hierax.storage import stored

_EXACT_RADIUS = 1e-2
_LATTICE_RADII = (0.4, 0.55, 0.7, 0.85)
_LATTICE_AGREEMENT = 0.5
_TRIAL_STEPS = 2000
_UNINDEXED = 512

type Kind = Literal["exact", "lattice", "continuous"]
"""Observations repeat; or noise blurs states that would; or cells only approximate the state."""


@stored
@dataclass(eq=False)
class Cells:
    lens: Lens
    kind: Kind
    radius: float
    size: int
    centres: np.ndarray
    """With spare rows past `size`."""
    members: np.ndarray
    indexed: int = 0
    """The first cells are in a k-d tree, and stay put. Newer ones follow their members' mean."""

    def __post_init__(self) -> None:
        self._tree = KDTree(self.centres[: self.indexed]) if self.indexed else None
        self._repeats: dict[bytes, tuple[np.ndarray, np.ndarray]] = {}

    def nearest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's nearest cell, and how far that is."""
        if self.kind != "exact" or len(points) > 1:
            return self._search(points)
        if found := self._repeats.get(points.tobytes()):
            return found
        found = self._search(points)
        if found[1][0] < self.radius / 2:  # so that no later cell can be nearer
            self._repeats[points.tobytes()] = found
        return found

    def _search(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._tree is not None and self.indexed == self.size:
            return self._tree.query(points)[::-1]
        gaps = cdist(points, self.centres[self.indexed : self.size])
        cells, distances = gaps.argmin(1) + self.indexed, gaps.min(1)
        if self._tree is None:
            return cells, distances
        far, old = self._tree.query(points)
        return np.where(far < distances, old, cells), np.minimum(far, distances)

    def join(self, point: np.ndarray, may_found: bool) -> int:
        """The cell of one point, which is `size - 1` if it is new."""
        cells, distances = self.nearest(point[None])
        cell = int(cells[0])
        if distances[0] > self.radius and may_found:
            return self._found(point)
        self.members[cell] += 1
        if self.kind == "lattice" and cell >= self.indexed:
            self.centres[cell] += (point - self.centres[cell]) / self.members[cell]
        return cell

    def _found(self, point: np.ndarray) -> int:
        self.size += 1
        self.centres, self.members = grown(self.centres, self.size), grown(self.members, self.size)
        self.centres[self.size - 1], self.members[self.size - 1] = point, 1
        self.index()
        return self.size - 1

    def index(self) -> None:
        """Below a few hundred cells a scan is quicker than a tree."""
        if self.size - self.indexed > max(3 * _UNINDEXED, 8 * self.size**0.5):
            self.indexed = self.size - _UNINDEXED
            self.__post_init__()


class Cover(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray


def cover(points: np.ndarray, radius: float, settle: bool) -> Cover:
    """Centres that leave no point farther than `radius`. To `settle` moves them into the clumps."""
    centres = points[_separated(points, radius)]
    for _ in range(3 * settle):
        labels = KDTree(centres).query(points)[1]
        members = np.bincount(labels, minlength=len(centres))
        sums = np.stack([np.bincount(labels, column, len(centres)) for column in points.T], axis=1)
        order = np.argsort(-members, kind="stable")[: np.count_nonzero(members)]
        centres = sums[order] / members[order, None]
        centres = centres[_separated(centres, radius)]
    return Cover(centres, KDTree(centres).query(points)[1])


def _separated(points: np.ndarray, radius: float) -> list[int]:
    tree, covered, chosen = KDTree(points), np.zeros(len(points), bool), []
    for index in range(len(points)):
        if not covered[index]:
            chosen.append(index)
            covered[tree.query_ball_point(points[index], radius)] = True
    return chosen


def draw_cells(
    lenses: Lenses, seen: Sightings, steps_per_cell: float, most: int
) -> tuple[Cells, np.ndarray]:
    """The cells that suit these steps best, and the (before or after, step) cell of each."""
    lens, kind, radius = _choose(lenses, seen, steps_per_cell)
    centres, labels = _cover_steps(seen.through(lens), radius, kind == "lattice")
    if len(centres) > most:
        centres, labels = centres[:most], KDTree(centres[:most]).query(centres)[1][labels]
    members = np.bincount(labels[1], minlength=len(centres)) + 1
    cells = Cells(lens, kind, radius, len(centres), centres.astype(np.float64), members)
    cells.index()
    return cells, labels


def _choose(lenses: Lenses, seen: Sightings, steps_per_cell: float) -> tuple[Lens, Kind, float]:
    trial = seen.last(_TRIAL_STEPS)
    plain = lenses.balanced if lenses.raw.matrix.shape[1] <= 8 else lenses.raw
    whole = np.array_equal(trial.numbers, trial.numbers.round())
    if _repeats(trial.through(plain)[..., : plain.matrix.shape[1]].round(3), whole):
        return plain, "exact", _EXACT_RADIUS
    candidates = [(lens, r) for lens in (lenses.raw, lenses.balanced) for r in _LATTICE_RADII]
    scores = [
        agreement(_cover_steps(trial.through(lens), radius, True).labels, trial.action)
        for lens, radius in candidates
    ]
    lens, radius = candidates[np.argmax(scores)]
    persistence = _persistence(trial.through(lens))
    # Slips lower a lattice's agreement, and smooth motion through tiny cells raises it.
    if persistence < -0.05 or (max(scores) >= _LATTICE_AGREEMENT and persistence < 0.5):
        return lens, "lattice", radius
    # Coarse at first and finer as steps pay for it, so that each cell is seen often enough.
    points, radius = seen.through(lenses.balanced)[1], 1.0
    wanted = max(len(points) / steps_per_cell, len(np.unique(seen.codes[1], axis=0)) * 2)
    while len(_separated(points[:: len(points) // 20_000 + 1], radius)) > wanted:
        radius *= 1.25
    return lenses.balanced, "continuous", radius


def _repeats(points: np.ndarray, whole: bool) -> bool:
    """Whether states recur. Continuous ones do too, at rest or after a stop in a corner, but less."""
    before, after = points
    if not after.size:
        return True
    distinct, moves = len(np.unique(after, axis=0)), (before != after).any(1).sum()
    return distinct < 0.8 * len(after) and (whole or distinct <= 0.5 * moves + 1)


def _persistence(points: np.ndarray) -> float:
    """The mean cosine of successive small moves, at most: below 0 for noise, near 1 for motion."""
    change = points[1] - points[0]
    lengths = np.linalg.norm(change, axis=1)
    small = (lengths > 0) & (lengths < 0.5)
    pairs = np.flatnonzero(small[:-1] & small[1:])
    cosines = (change[pairs] * change[pairs + 1]).sum(1) / lengths[pairs] / lengths[pairs + 1]
    return float(cosines.mean() + 1 / np.sqrt(len(pairs))) if len(pairs) >= 8 else 0.0


def _cover_steps(points: np.ndarray, radius: float, settle: bool) -> Cover:
    """Most steps start where the last one arrived, and such a point should count once."""
    before, after = points
    fresh = np.append(True, (np.abs(before[1:] - after[:-1]) > 1e-4).any(1))
    centres, labels = cover(np.concatenate([after, before[fresh]]), radius, settle)
    ends = labels[: len(after)]
    starts = np.roll(ends, 1)
    starts[fresh] = labels[len(after) :]
    return Cover(centres, np.stack([starts, ends]))


def agreement(labels: np.ndarray, action: np.ndarray) -> float:
    """How often two tries of one action in one cell lead to the same other cell.

    Pairs that both stay are left out, or one giant cell would be perfect.
    """
    before, after = labels
    pair, left = before * (action.max() + 1) + action, before != after
    agreeing = matching_pairs((pair * (after.max() + 1) + after)[left])
    return agreeing / (matching_pairs(pair) - matching_pairs(pair[~left]) + 20)
