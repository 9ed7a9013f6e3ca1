"""Finding the agent on a screen: it is the sprite whose moves the actions explain."""

import numpy as np
from scipy.spatial import KDTree

from hierax.envs.tracker import FARTHEST_MOVE, Blobs, Tracker, difference
from hierax.errors import UsageError, import_extra
from hierax.experience.collector import Collector
from hierax.experience.walk import HeldActions
from hierax.features import clusters

_WALK_STEPS = 4096
_BACKGROUND_FRAMES = 512
_LEAST_CONTRAST = 5
_REFINEMENTS = 4
_LOYALTY = 0.4
"""Beside looks that weigh about 1 for the agent, and 0 for other sprites."""
_LEAST_EVIDENCE = 5.0
"""In standard errors. By chance alone, actions seem to explain a few."""


def find_agent(collector: Collector, budget: int) -> Tracker:
    """Walk at random, for at most half of the budget."""
    length = max(min(_WALK_STEPS, budget // 2) // collector.copies.count, 1)
    moves, _ = collector.collect(HeldActions(), length)
    before, after = (
        np.concatenate(side.images[0][..., -1]) for side in (moves.observation, moves.arrived)
    )
    return fit_tracker(before, moves.action.ravel(), after)


def fit_tracker(before: np.ndarray, action: np.ndarray, after: np.ndarray) -> Tracker:
    """From the (step, height, width) frames on either side of some random actions."""
    sample = after[:: len(after) // _BACKGROUND_FRAMES + 1]
    background = np.median(sample, axis=0).astype(np.uint8)
    # As low as the screen's noise allows, or a sprite would fade out before scenery of its shade.
    widest = difference(after, background).max(0)
    contrast = _LEAST_CONTRAST + int(1.5 * np.quantile(widest, 0.25))
    old, new = (Blobs.of(frames, background, contrast) for frames in (before, after))
    followed, moves = _moves(old, new)
    frame = old.frame[followed]
    taken, early = action[frame], frame < len(after) / 2
    weights = _regression(old.looks[followed], _agreement(moves, taken, early))
    # Agreement is noisy, and 0 while the agent cannot move. One agent a frame is a sharper lesson.
    for _ in range(_REFINEMENTS):
        chosen = np.isin(np.arange(len(old.frame)), old.likeliest(old.looks @ weights, len(before)))
        weights = _regression(old.looks, chosen)
    own = chosen[followed]
    agreement = _agreement(moves[own], taken[own], early[own])
    if not agreement.sum() > _LEAST_EVIDENCE * np.linalg.norm(agreement):
        raise UsageError(
            f"In {len(action):,} random steps, nothing on the screen moved as the actions told it "
            "to. track_agent needs a sprite before a fixed background, so leave it out."
        )
    return Tracker(background, widest <= contrast, weights, contrast, _LOYALTY)


def edge_places(rng: np.random.Generator, background: np.ndarray, count: int) -> np.ndarray:
    """(count, 2): places spread over the Canny edges, which outline platforms, ladders and objects."""
    edges = import_extra("skimage.feature", "atari").canny(background)
    pixels = np.argwhere(edges if edges.any() else ~edges).astype(np.float32)
    return pixels[clusters.nearest(clusters.kmeans(rng, pixels, count), pixels)]


def _regression(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    gram = inputs.T @ inputs
    ridge = 1e-3 * gram.diagonal().mean() * np.eye(len(gram))
    return np.linalg.solve(gram + ridge, inputs.T @ targets)


def _moves(old: Blobs, new: Blobs) -> tuple[np.ndarray, np.ndarray]:
    """The blobs that have one near them a step later, and how far that is."""
    starts, ends = (
        np.column_stack([2 * FARTHEST_MOVE * blobs.frame, blobs.centres]) for blobs in (old, new)
    )
    gaps, nearest = KDTree(ends).query(starts, distance_upper_bound=FARTHEST_MOVE)
    followed = np.flatnonzero(np.isfinite(gaps))
    return followed, new.centres[nearest[followed]] - old.centres[followed]


def _agreement(moves: np.ndarray, action: np.ndarray, early: np.ndarray) -> np.ndarray:
    """Each move along its action's mean move, which is taken from the other half of the walk."""
    agreement = np.zeros(len(moves))
    for half in (early, ~early) if 0 < early.sum() < len(early) else ():
        taken = action[:, None] == np.arange(action.max() + 1)
        others = moves[~half] - moves[~half].mean(0)
        means = taken[~half].T @ others / np.maximum(taken[~half].sum(0), 1)[:, None]
        agreement[half] = (moves[half] * means[action[half]]).sum(1)
    return agreement
