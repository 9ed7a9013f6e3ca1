"""A cheap metric on observations, in which a typical step has length about 1."""

from typing import Self

import numpy as np
from scipy import sparse

from hierax.envs.layout import Layout, Observation
from hierax.envs.tracker import PLACE
from hierax.experience.policy import Transition
from hierax.module import Module, Tensor

_CODE_WIDTH = 16
_SMOOTHING_STEPS = 40
_PIXEL_WIDTH = 32


class Geometry(Module):
    """Its functions take NumPy and JAX arrays alike."""

    step_sizes: Tensor
    """How far each number moves, when it moves. Every input is treated alike."""
    places: Tensor
    """(code, axis). Categories have no distances of their own, so they get those of the walk."""
    projections: tuple[Tensor, ...]

    @classmethod
    def fit(cls, layout: Layout, steps: Transition) -> Self:
        # The same random numbers each time, so that the metric changes only as the data do.
        rng = np.random.default_rng(0)
        before, after = steps.observation, steps.arrived
        change = after.values.astype(np.float32) - before.values
        moves = np.count_nonzero(change, axis=0)
        sizes = np.where(moves, np.sqrt(np.square(change).sum(0) / np.maximum(moves, 1)), 1)
        if layout.tracker:  # a subgoal on a screen is a place, however the agent gets there
            sizes[PLACE.stop :] = np.inf
        projections = []
        for old, new in zip(before.images, after.images, strict=True):
            projection = rng.standard_normal((old[0].size, _PIXEL_WIDTH), np.float32)
            # Only the newest of stacked frames, or two ways on from one place would seem alike.
            projection.reshape(-1, layout.stacked_frames, _PIXEL_WIDTH)[:, :-1] = 0
            change = (new[-512:].astype(np.float32) - old[-512:]).reshape(-1, len(projection))
            projections.append(projection / _typical_length(change @ projection))
        places = _diffused(rng, layout.vocabulary, before.codes.ravel(), after.codes.ravel())
        return cls(sizes.astype(np.float32), places, tuple(projections))

    def __call__(self, observation: Observation) -> Tensor:
        xp = observation.codes.__array_namespace__()
        categories = xp.asarray(self.places)[observation.codes].sum(1)
        return xp.concat([self.continuous(observation), categories], axis=1)

    def continuous(self, observation: Observation) -> Tensor:
        """The part that comes from numbers and images."""
        xp, copies = observation.codes.__array_namespace__(), len(observation.codes)
        pairs = zip(observation.images, self.projections, strict=True)
        pixels = [image.reshape(copies, -1).astype(np.float32) @ matrix for image, matrix in pairs]
        return xp.concat([observation.values / self.step_sizes, *pixels], axis=1)


def _typical_length(changes: np.ndarray) -> np.float32:
    lengths = np.linalg.norm(changes, axis=1)
    return np.float32(np.median(lengths[lengths > 0]) if lengths.any() else 1)


def _diffused(
    rng: np.random.Generator, size: int, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """Random vectors, averaged along the transitions until neighbours are near each other."""
    if not size:
        return np.zeros((0, 0), np.float32)
    places = rng.standard_normal((size, _CODE_WIDTH), np.float32)
    links = sparse.csr_array((np.ones(len(before)), (before, after)), shape=(size, size))
    links = ((links + links.T + sparse.eye_array(size)) > 0).astype(np.float32)
    degrees = links.sum(1)[:, None]
    places[degrees[:, 0] == 1] = 0
    for _ in range(_SMOOTHING_STEPS):
        places = links @ places / degrees
    return places / _typical_length(places[after] - places[before])
