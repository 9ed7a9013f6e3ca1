"""Linear maps from observations to points, in which cells can be drawn."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.experience.policy import Transition
from hierax.module import Module, Tensor

_PIXEL_WIDTH = 64
_CODE_WIDTH = 4
_CODE_SPACING = 1000
_FEW_NUMBERS = 8
_SLOW = 1.3
"""A direction is kept if one step changes it by less than this many variances. Noise has 2."""


class Lens(Module):
    """Takes NumPy and JAX arrays alike. Different categories land far apart."""

    pixels: tuple[Tensor, ...]
    """Fixed random projections, which make an image a few more numbers."""
    centre: Tensor
    matrix: Tensor
    code_points: Tensor
    code_weights: Tensor
    """0 for a category that is only noise."""

    @classmethod
    def blind(cls, layout: Layout) -> Self:
        """One that can list an observation's numbers, and is not yet fitted to them."""
        rng = np.random.default_rng(0)
        sizes = (int(np.prod(shape)) for shape in layout.image_shapes)
        pixels = tuple(
            rng.standard_normal((size, _PIXEL_WIDTH), np.float32) / 255 for size in sizes
        )
        width = layout.value_count + _PIXEL_WIDTH * len(pixels)
        # Whole numbers, so that their sums are exact.
        shape = layout.vocabulary, _CODE_WIDTH * bool(layout.vocabulary)
        points = (rng.integers(-500, 500, shape) * _CODE_SPACING).astype(np.float32)
        ones = np.ones(layout.code_count, np.float32)
        return cls(
            pixels, np.zeros(width, np.float32), np.zeros((width, 0), np.float32), points, ones
        )

    def numbers(self, observation: Observation) -> Tensor:
        if not self.pixels:
            return observation.values
        xp, copies = observation.mask.__array_namespace__(), len(observation.mask)
        pairs = zip(observation.images, self.pixels, strict=True)
        parts = [image.reshape(copies, -1).astype(np.float32) @ matrix for image, matrix in pairs]
        return xp.concat([observation.values, *parts], axis=1)

    def __call__(self, observation: Observation) -> Tensor:
        return self.place(self.numbers(observation), observation.codes)

    def place(self, numbers: Tensor, codes: Tensor) -> Tensor:
        points = (numbers - self.centre) @ self.matrix
        if not len(self.code_weights):
            return points
        xp = codes.__array_namespace__()
        categories = (xp.asarray(self.code_points)[codes] * self.code_weights[:, None]).sum(1)
        return xp.concat([points, categories], axis=1)


class Sightings(NamedTuple):
    """Steps with their observations as (before or after, step, ...) arrays."""

    numbers: np.ndarray
    codes: np.ndarray
    action: np.ndarray

    @classmethod
    def of(cls, lens: Lens, steps: Transition) -> "Sightings":
        sides = steps.observation, steps.arrived
        numbers = np.stack([lens.numbers(side) for side in sides]).astype(np.float32)
        return cls(numbers, np.stack([side.codes for side in sides]), steps.action)

    def last(self, count: int) -> "Sightings":
        return Sightings(self.numbers[:, -count:], self.codes[:, -count:], self.action[-count:])

    def through(self, lens: Lens) -> np.ndarray:
        return np.stack([lens.place(*side) for side in zip(self.numbers, self.codes, strict=True)])


class Lenses(NamedTuple):
    """Candidates. In each, a typical step has length 1."""

    raw: Lens
    """The numbers as they come, right where they share a unit."""
    balanced: Lens
    """Each number in units of its own steps; of many numbers, their slow directions."""
    quiet_range: np.ndarray
    """(low or high, number). A number that leaves it was wrongly taken for noise or a constant."""


def candidate_lenses(blind: Lens, seen: Sightings) -> Lenses:
    before, after = seen.numbers.astype(np.float64)
    change, centre, spread = after - before, after.mean(0), after.std(0)
    idle = np.abs(change).max(0, initial=0) == 0
    noise = _only_noise(before, after)
    for number in np.flatnonzero(noise):
        noise[number] = not _obeys(before[:, number], after[:, number], seen.action)
    ignored = noise | _is_clock(change)
    ignored[len(centre) - _PIXEL_WIDTH * len(blind.pixels) :] = False
    weights = [
        not _noisy_category(old, new, seen.action) for old, new in seen.codes.transpose(2, 0, 1)
    ]
    if ignored.all() and not any(weights):  # something has to be looked at
        ignored[:], weights = False, [True] * len(weights)
    base = replace(
        blind, centre=centre.astype(np.float32), code_weights=np.array(weights, np.float32)
    )

    def scaled(directions: np.ndarray) -> Lens:
        matrix = np.zeros((len(centre), directions.shape[1]))
        matrix[~ignored] = directions
        lengths = np.linalg.norm(change @ matrix, axis=1)
        unit = np.quantile(lengths[lengths > 0], 0.75) if lengths.any() else 1
        return replace(base, matrix=(matrix / unit).astype(np.float32))

    kept = int((~ignored).sum())
    raw = (
        np.eye(kept)
        if kept <= _PIXEL_WIDTH
        else np.random.default_rng(0).standard_normal((kept, _PIXEL_WIDTH))
    )
    if kept <= _FEW_NUMBERS:
        moves = np.sqrt(np.square(change).sum(0) / np.maximum(np.count_nonzero(change, axis=0), 1))
        # What no step moves still tells episodes apart, or has yet to change.
        balanced = np.diag(
            1 / np.where(idle, np.where(spread > 0, spread / 4, 1e-2), moves)[~ignored]
        )
    else:
        balanced = _slow_directions(after[:, ~ignored], change[:, ~ignored])
    watched = (ignored & ~_is_clock(change)) | (spread == 0)
    margin = np.where(watched, 5.5 * spread + 1e-6 * np.abs(centre), np.inf)
    return Lenses(scaled(raw), scaled(balanced), np.stack([centre - margin, centre + margin]))


def _only_noise(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Numbers that change all the time, owe nothing to their last value, and have no outliers."""
    old, new = before - before.mean(0), after - after.mean(0)
    variance = np.maximum(new.var(0), 1e-300)
    memory = np.abs((old * new).mean(0)) / variance
    restless = (before != after).mean(0) > 0.25
    return (
        restless
        & (memory < max(0.1, 3.5 / np.sqrt(len(new))))
        & (np.square(new).max(0) < 30 * variance)
    )


def _obeys(before: np.ndarray, after: np.ndarray, action: np.ndarray) -> bool:
    """Whether actions explain a number with few values. Long moves in a small world seem noise."""
    values, labels = np.unique([before, after], return_inverse=True)
    old, new = labels.reshape(2, -1)
    return 8 * len(values) < len(action) and not _noisy_category(old, new, action)


def _is_clock(change: np.ndarray) -> np.ndarray:
    """A count of the time would make every cell new at every step."""
    return change.std(0) < 1e-3 * np.abs(change.mean(0))


def _noisy_category(before: np.ndarray, after: np.ndarray, action: np.ndarray) -> bool:
    """Whether its last value and the action predict it no better than chance."""
    if (before != after).mean() < 0.25:
        return False
    chance = same_outcome(np.zeros_like(after), after)
    return (
        same_outcome(before.astype(np.int64) * (action.max() + 1) + action, after) < 1.15 * chance
    )


def same_outcome(cause: np.ndarray, outcome: np.ndarray) -> float:
    """The chance that two steps with one cause have one outcome. 1 if no cause repeats."""
    pairs = matching_pairs(cause)
    return matching_pairs(cause * (outcome.max() + 1) + outcome) / pairs if pairs else 1.0


def matching_pairs(labels: np.ndarray) -> float:
    counts = np.unique(labels, return_counts=True)[1]
    return float(counts @ (counts - 1))


def _slow_directions(states: np.ndarray, change: np.ndarray) -> np.ndarray:
    """Linear slow features (Wiskott and Sejnowski 2002), each in units of its own steps."""
    spread = np.maximum(states.std(0), 1e-12)
    sample = ((states - states.mean(0)) / spread)[:: len(states) // 1000 + 1]
    _, sizes, axes = np.linalg.svd(sample, full_matrices=False)
    # Few principal components, or a short walk would find slow directions in the noise.
    count = max(1, min(np.count_nonzero(sizes > 1e-4 * sizes[0]), 16, len(sample) // 20))
    whitening = (
        axes[:count].T / np.maximum(sizes[:count], 1e-12) * np.sqrt(len(sample)) / spread[:, None]
    )
    speeds, directions = np.linalg.eigh(np.atleast_2d(np.cov((change @ whitening).T, bias=True)))
    slow = max(1, min(np.count_nonzero(speeds < _SLOW), _FEW_NUMBERS))
    return whitening @ directions[:, :slow] / np.sqrt(np.maximum(speeds[:slow], 1e-4))
