"""Directions in the space of successor features (SNAC, section 3.3, and its ablations)."""

from typing import NamedTuple

import numpy as np

from hierax.features.clusters import kmeans


class Directions(NamedTuple):
    names: tuple[str, ...]
    vectors: np.ndarray
    """(option, feature), each of length 1."""

    def joined(self, other: "Directions") -> "Directions":
        return Directions(self.names + other.names, np.concatenate([self.vectors, other.vectors]))


def components(rows: np.ndarray, count: int, centred: bool = True) -> np.ndarray:
    """The leading principal components, or with `centred=False` the right singular vectors."""
    rows = rows.astype(np.float64)
    rows = rows - centred * rows.mean(0)
    return np.linalg.eigh(rows.T @ rows).eigenvectors.T[::-1][:count]


def paired_names(name: str, pairs: int) -> tuple[str, ...]:
    return tuple(f"{name} {rank + 1}{sign}" for rank in range(pairs) for sign in "+-")


def both_ways(name: str, vectors: np.ndarray) -> Directions:
    names = paired_names(name, len(vectors))
    return Directions(names, np.stack([vectors, -vectors], axis=1).reshape(len(names), -1))


def of_block(name: str, rows: np.ndarray, block: slice, count: int, centred: bool) -> Directions:
    """The components of some columns, padded with zeros to the full width."""
    vectors = np.zeros((count, rows.shape[1]))
    vectors[:, block] = components(rows[:, block], count, centred)
    return both_ways(name, vectors)


def toward_centroids(rng: np.random.Generator, rows: np.ndarray, count: int) -> Directions:
    vectors = unit(kmeans(rng, rows, count) - rows.mean(0))
    return Directions(tuple(f"cluster {rank}" for rank in range(1, count + 1)), vectors)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-20)
