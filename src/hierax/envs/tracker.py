"""Reads a stack of grey frames as a few numbers about the sprite that the actions move."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from hierax.storage import stored

READINGS = ("row", "column", "down", "right", "fidgets", "scenery")
PLACE = slice(2)
"""The readings that say where the agent is."""
MOTION = slice(2, 5)
SHADES = 16
GRAIN = 2
"""Pixels to which a position is rounded, so that readings repeat."""
FARTHEST_MOVE = 5.0
"""Pixels that a sprite may move in a step, and still be taken for the same."""

_WITHIN_A_FRAME = np.pad(np.ones((1, 3, 3), bool), ((1, 1), (0, 0), (0, 0)))
_LEAST_MOVE = 0.8


class Blobs(NamedTuple):
    """The connected groups of pixels that differ from the background."""

    pixels: tuple[np.ndarray, ...]
    """The frame, row and column of each such pixel."""
    owner: np.ndarray
    """Each pixel's blob."""
    frame: np.ndarray
    """Each blob's frame, in rising order."""
    looks: np.ndarray
    """(blob, shade): the square root of its count of pixels."""
    centres: np.ndarray

    @classmethod
    def of(cls, frames: np.ndarray, background: np.ndarray, contrast: int) -> "Blobs":
        changed = difference(frames, background) > contrast
        labels, count = ndimage.label(changed, _WITHIN_A_FRAME)
        flat = np.flatnonzero(changed)
        pixels, owner = np.unravel_index(flat, changed.shape), labels.ravel()[flat] - 1
        shade = frames[pixels] // (256 // SHADES)
        shades = np.bincount(owner * SHADES + shade, minlength=count * SHADES).reshape(-1, SHADES)
        means = np.column_stack([np.bincount(owner, axis) for axis in pixels])
        means = means / shades.sum(1, keepdims=True)
        return cls(pixels, owner, means[:, 0].astype(int), np.sqrt(shades), means[:, 1:])

    def likeliest(self, scores: np.ndarray, frames: int) -> np.ndarray:
        """For each frame, the blob with the highest score, or -1 if it has none."""
        order, best = np.argsort(scores, kind="stable"), np.full(frames, -1)
        best[self.frame[order]] = order
        return best


def on_screen(readings: np.ndarray) -> np.ndarray:
    """The (x, y) at which to draw each."""
    return readings[:, PLACE][:, ::-1]


def on_foot(readings: Any) -> Any:
    """Whether the agent stands or walks, and neither falls nor fidgets."""
    return (readings[:, READINGS.index("down")] == 0) & (
        readings[:, READINGS.index("fidgets")] == 0
    )


def respawned(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Whether a step has put the agent somewhere that it could not have moved to."""
    return np.abs(after[:, PLACE] - before[:, PLACE]).max(1) > 2 * FARTHEST_MOVE


def scenery(readings: Any) -> Any:
    return readings[:, READINGS.index("scenery")]


def difference(frames: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.maximum(frames, other) - np.minimum(frames, other)


@stored
@dataclass(frozen=True, eq=False)
class Tracker:
    background: np.ndarray
    still: np.ndarray
    """The pixels that never changed while it was fitted."""
    shade_weights: np.ndarray
    """How much each shade speaks for its blob being the agent."""
    contrast: int = 24
    """Grey levels by which a pixel must differ to count as changed."""
    loyalty: float = 0.0
    """How much it speaks for a blob that the agent was just there, and half as much that it has
    just changed. Before some scenery, the agent looks no more like itself than other sprites do."""
    platformer: bool = False

    def __call__(self, stacks: np.ndarray, places: np.ndarray | None = None) -> np.ndarray:
        """(copy, height, width, frame) to (copy, reading). `places` are the last readings'.

        `down` and `right` are the signs of the last move. A sprite `fidgets` if it is animated in
        one place, as in dying. `scenery` is the logarithm of how many still pixels have changed,
        which is how a score, a key in hand or an open door shows.
        """
        copies, frames = len(stacks), np.moveaxis(stacks, -1, 0)
        blobs = Blobs.of(np.concatenate([frames[-1], frames[-2]]), self.background, self.contrast)
        frame, row, column = blobs.pixels
        copy, count = frame % copies, len(blobs.frame)
        past = stacks[copy, row, column]
        changed = (difference(past[:, -1:], past) > self.contrast).any(1)
        lively = np.append(np.bincount(blobs.owner, changed, count) > 0, False)
        gaps = np.inf if places is None else blobs.centres - places[blobs.frame % copies]
        near = np.all(np.abs(gaps) <= FARTHEST_MOVE + GRAIN / 2, axis=-1)
        scores = blobs.looks @ self.shade_weights + self.loyalty * (near + lively[:-1] / 2)
        agents = blobs.likeliest(scores, 2 * copies)
        now, before = np.split(np.append(blobs.centres, [[0, 0]], axis=0)[agents], 2)
        move = np.sign(now - before) * (np.abs(now - before) > _LEAST_MOVE)
        others = (frame < copies) & (blobs.owner != agents[copy])
        altered = np.bincount(copy, others & self.still[row, column], copies)
        readings = (
            np.round(now / GRAIN) * GRAIN,
            move,
            lively[agents[:copies]] & ~move.any(1),
            np.floor(np.log2(1 + altered) / 2),
        )
        return np.column_stack(readings).astype(np.float32)
