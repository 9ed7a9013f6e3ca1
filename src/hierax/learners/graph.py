"""A counted model: what each action in each cell has led to."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hierax.storage import stored

UNKNOWN = -1


def grown(array: np.ndarray, rows: int, fill: float = 0) -> np.ndarray:
    """`array` with room for `rows` rows. It doubles, so that growing costs O(1) a row."""
    if rows <= len(array):
        return array
    room = np.full((max(rows, 2 * len(array)), *array.shape[1:]), fill, array.dtype)
    room[: len(array)] = array
    return room


@stored
@dataclass(eq=False)
class Graph:
    """The tables are (cell, action), and have spare rows past `size`."""

    size: int
    allowed: np.ndarray
    steps: np.ndarray
    tries: np.ndarray
    """Like `steps`, but a step that stays in a coarse cell is only part of a try."""
    rewards: np.ndarray
    endings: np.ndarray
    likely: np.ndarray
    """The most frequent next cell. For an untried action it is a guess, or `UNKNOWN`."""
    edge_count: int
    edges: np.ndarray
    """Rows of (cell, action, next cell, count), for the steps that did not terminate."""

    def __post_init__(self) -> None:
        keys = map(tuple, self.edges[: self.edge_count, :3].tolist())
        self._edge_rows = {key: row for row, key in enumerate(keys)}

    @classmethod
    def counted(
        cls,
        allowed: np.ndarray,
        cell: np.ndarray,
        action: np.ndarray,
        following: np.ndarray,
        reward: np.ndarray,
        terminated: np.ndarray,
        hold: int,
    ) -> Self:
        """The graph of many steps at once. `allowed` has a row for each cell."""

        def total(weights: np.ndarray) -> np.ndarray:
            sums = np.bincount(cell * allowed.shape[1] + action, weights, allowed.size)
            return sums.reshape(allowed.shape).astype(float)

        triples = np.column_stack([cell, action, following])[~terminated].astype(np.int64)
        edges = np.column_stack(np.unique(triples, axis=0, return_counts=True))
        likely = np.full(allowed.shape, UNKNOWN)
        likely[cell[terminated], action[terminated]] = following[terminated]
        by_count = edges[np.argsort(edges[:, 3], kind="stable")]
        likely[by_count[:, 0], by_count[:, 1]] = by_count[:, 2]
        tries = np.where((following == cell) & ~terminated, 1 / hold, 1)
        steps, tries, rewards, endings = map(total, (np.ones(len(cell)), tries, reward, terminated))
        return cls(len(allowed), allowed, steps, tries, rewards, endings, likely, len(edges), edges)

    def add_cell(self, allowed: np.ndarray) -> None:
        self.size += 1
        if self.size > len(self.steps):
            for name in ("allowed", "steps", "tries", "rewards", "endings"):
                setattr(self, name, grown(getattr(self, name), self.size))
            self.likely = grown(self.likely, self.size, UNKNOWN)
        self.allowed[self.size - 1] = allowed

    def count(
        self, cell: int, action: int, following: int, reward: float, terminated: bool, hold: int
    ) -> bool:
        """Add one step. Returns whether its outcome was foreseen."""
        pair = cell, action
        likely, first = int(self.likely[pair]), not self.steps[pair]
        self.steps[pair] += 1
        self.tries[pair] += 1 / hold if following == cell and not terminated else 1
        self.rewards[pair] += reward
        if terminated:
            self.endings[pair] += 1
            if first:
                self.likely[pair] = following
            return self.endings[pair] > 1
        row = self._edge_rows.setdefault((cell, action, following), self.edge_count)
        if row == self.edge_count:
            self.edge_count += 1
            self.edges = grown(self.edges, self.edge_count)
            self.edges[row] = cell, action, following, 0
        self.edges[row, 3] += 1
        if following != likely:
            rival = self._edge_rows.get((cell, action, likely))
            if rival is None or self.edges[row, 3] >= self.edges[rival, 3]:
                self.likely[pair] = following
        return following == likely or self.edges[row, 3] > 1

    def transitions(self, guesses: bool, doubt: float = 0.0) -> sparse.csr_array:
        """P(next cell | cell, action) in row `action * size + cell`. Termination is the remainder.

        Each action is taken to have had `doubt` more tries, which led nowhere.
        """
        cell, action, following, count = self.edges[: self.edge_count].T
        chance = count / (self.steps[cell, action] + doubt)
        if guesses:
            guessed = np.nonzero(self.guessed())
            extra = (*guessed, self.likely[guessed], np.full(len(guessed[0]), 1 / (1 + doubt)))
            known = (cell, action, following, chance)
            cell, action, following, chance = map(np.concatenate, zip(known, extra, strict=True))
        shape = self.size * self.steps.shape[1], self.size
        return sparse.csr_array((chance, (action * self.size + cell, following)), shape=shape)

    def guessed(self) -> np.ndarray:
        return ((self.steps == 0) & (self.likely != UNKNOWN) & self.allowed)[: self.size]

    def as_guesses(self) -> Self:
        """For a new task in the same world: the shape is presumed, and all else is unknown."""
        steps, tries, rewards, endings = np.zeros((4, *self.steps.shape))
        allowed, likely, edges = self.allowed.copy(), self.likely.copy(), self.edges[:0].copy()
        return type(self)(self.size, allowed, steps, tries, rewards, endings, likely, 0, edges)
