"""k-means."""

import numpy as np
from scipy.cluster.vq import vq

_RESTARTS = 8


def kmeans(rng: np.random.Generator, points: np.ndarray, count: int) -> np.ndarray:
    """The best of several runs from k-means++ starts."""
    runs = (refine(points, _spread_out(rng, points, count)) for _ in range(_RESTARTS))
    return min(runs, key=lambda centroids: distortion(points, centroids))


def refine(points: np.ndarray, centroids: np.ndarray, iterations: int = 25) -> np.ndarray:
    """Lloyd's algorithm. Centroid i stays centroid i, and one with no members stays in place."""
    for _ in range(iterations):
        moved = member_means(points, nearest(points, centroids), centroids)
        if np.array_equal(moved, centroids):
            break
        centroids = moved
    return centroids


def relocated(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    """Send the centroid with fewest members to the farthest point, if that gains a centroid's share.

    Lloyd's algorithm alone would leave them all where the first data were.
    """
    labels, gaps = vq(points, centroids, check_finite=False)
    moved = centroids.copy()
    moved[np.bincount(labels, minlength=len(centroids)).argmin()] = points[gaps.argmax()]
    moved = refine(points, moved)
    gains = distortion(points, moved) < (1 - 1 / len(centroids)) * distortion(points, centroids)
    return moved if gains else centroids


def member_means(points: np.ndarray, labels: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    members = (labels == np.arange(len(otherwise))[:, None]).astype(points.dtype)
    counts = members.sum(1, keepdims=True)
    return np.where(counts > 0, members @ points / np.maximum(counts, 1), otherwise)


def nearest(points: np.ndarray, centroids: np.ndarray) -> np.ndarray:
    return vq(points, centroids, check_finite=False)[0]


def distortion(points: np.ndarray, centroids: np.ndarray) -> float:
    return float(np.mean(vq(points, centroids, check_finite=False)[1] ** 2))


def _spread_out(rng: np.random.Generator, points: np.ndarray, count: int) -> np.ndarray:
    chosen = [points[rng.integers(len(points))]]
    gaps = np.full(len(points), np.inf)
    while len(chosen) < count:
        gaps = np.minimum(gaps, np.square(points - chosen[-1]).sum(1) + 1e-30)
        chosen.append(points[rng.choice(len(points), p=gaps / gaps.sum())])
    return np.array(chosen)


def flattened(points: np.ndarray) -> np.ndarray:
    """The points along their two main directions, for drawing."""
    centred = np.pad(points - points.mean(0), ((0, 0), (0, 2)))
    return centred @ np.linalg.eigh(centred.T @ centred).eigenvectors[:, :-3:-1]
