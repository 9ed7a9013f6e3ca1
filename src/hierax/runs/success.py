"""Whether an episode was a success. docs/your-environment.md states the rule."""

from typing import NamedTuple

import numpy as np

from hierax.envs.world import UNSAID


class Episode(NamedTuple):
    rewards: np.ndarray
    terminated: bool
    verdict: int
    """The environment's `is_success` at the last step that gave one, or `UNSAID`."""


def success_rate(
    episodes: list[Episode], success_return: float | None, declares: bool
) -> float | None:
    """`declares` says that the environment is known to report `is_success`."""
    if success_return is not None:
        # Rewards are float32, so a return that equals the threshold may fall a hair short.
        threshold = success_return - 1e-6 * abs(success_return)
        return float(np.mean([e.rewards.sum(dtype=float) >= threshold for e in episodes]))
    if declares:
        return float(np.mean([episode.verdict > 0 for episode in episodes]))
    earlier = np.concatenate([episode.rewards[:-1] for episode in episodes])
    usual = np.median(earlier) if len(earlier) else 0
    if usual > 0:  # it pays to stay alive, so an ending says nothing
        return None
    # Where steps cost, any ending that is no worse than a step is the way out. Else it must pay.
    is_good = (
        (lambda last: last >= earlier[earlier < 0].max()) if usual < 0 else lambda last: last > 0
    )
    return float(np.mean([e.terminated and is_good(e.rewards[-1]) for e in episodes]))


def last_verdict(verdicts: np.ndarray) -> int:
    said = verdicts[verdicts != UNSAID]
    return int(said[-1]) if len(said) else UNSAID
