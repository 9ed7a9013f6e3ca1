"""Statistics over seeds (Agarwal et al. 2021). A seed that fails or never arrives is never dropped."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

_RESAMPLES = 50_000


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Along the last axis: the mean without the lowest and the highest quarter."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(-1)


def iqm_interval(scores: Sequence[float]) -> tuple[float, float, float]:
    """The IQM, and its 95% interval from resampling the seeds."""
    values = np.array(scores, float)
    resampled = np.random.default_rng(0).choice(values, (_RESAMPLES, len(values)))
    low, high = np.percentile(interquartile_mean(resampled), [2.5, 97.5])
    return float(interquartile_mean(values)), float(low), float(high)


def first_reaching(
    rows: Sequence[Mapping[str, Any]], measure: str, threshold: float, unit: str = "steps"
) -> float:
    reached = (row[unit] for row in rows if row[measure] is not None and row[measure] >= threshold)
    return next(reached, math.inf)


class Arrivals(NamedTuple):
    arrived: int
    median: float
    """Finite only if more than half of the seeds arrive."""
    mean_bound: float
    """The mean with the budget in place of never: a lower bound."""

    @classmethod
    def of(cls, times: Sequence[float], budget: float) -> "Arrivals":
        arrived = int(np.isfinite(times).sum())
        return cls(arrived, float(np.median(times)), float(np.minimum(times, budget).mean()))


def quartile_curves(
    runs: Sequence[Sequence[Mapping[str, Any]]], measure: str, unit: str
) -> tuple[np.ndarray, np.ndarray]:
    """A shared axis, and the 25, 50 and 75% curves on it. A run that stopped keeps its last value."""
    curves = [
        np.array([(r[unit], r[measure]) for r in rows if r.get(measure) is not None])
        for rows in runs
    ]
    curves = [curve for curve in curves if len(curve)]
    if not curves:
        return np.zeros(0), np.zeros((3, 0))
    axis = np.linspace(min(c[0, 0] for c in curves), np.median([c[-1, 0] for c in curves]), 200)
    return axis, np.percentile(
        [np.interp(axis, *curve.T) for curve in curves], [25, 50, 75], axis=0
    )
