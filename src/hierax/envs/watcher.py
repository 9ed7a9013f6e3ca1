"""Follows the agent from one screen to the next, which a tracker alone cannot.

In a platform game it also makes a jump, a fall or a climb one decision, by masking other actions.
"""

import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.envs.tracker import MOTION, PLACE, READINGS, on_foot

_NO_OP = 0
_MOST_HELD = 40
"""Steps after which the agent may choose again, in case its sprite never comes to rest."""


class Watcher:
    """Turns what the environment shows into what methods see. With no tracker they are the same."""

    def __init__(self, layout: Layout, copies: int) -> None:
        self._layout, self._places = layout, np.full((copies, 2), np.inf)
        self._held, self._fidgeted = np.zeros(copies, int), np.zeros(copies, bool)

    def after(self, action: np.ndarray, shown: Observation) -> Observation:
        """For the screens that `action` led to."""
        if self._layout.tracker is None:
            return shown
        seen = self._read(shown)
        fidgets = seen.values[:, READINGS.index("fidgets")] > 0
        in_vain = ~seen.values[:, MOTION].any(1) & (action != _NO_OP)
        # Once the sprite stops, let go: many games count a button only when it is pressed anew.
        reflex = np.where((fidgets & self._fidgeted) | in_vain, _NO_OP, action)
        self._held, self._fidgeted = (self._held + 1) * (in_vain | ~on_foot(seen.values)), fidgets
        return self._only(seen, reflex, (self._held > 0) & (self._held <= _MOST_HELD))

    def restart(self, shown: Observation, copies: np.ndarray | bool = True) -> Observation:
        """For the first screen of an episode, in these copies."""
        if self._layout.tracker is None:
            return shown
        self._places[copies], self._held[copies], self._fidgeted[copies] = np.inf, 0, True
        seen = self._read(shown)
        return self._only(seen, np.full(len(seen.mask), _NO_OP), ~on_foot(seen.values) & copies)

    def _read(self, shown: Observation) -> Observation:
        seen = self._layout.read(shown, self._places)
        self._places = seen.values[:, PLACE].copy()
        return seen

    def _only(self, seen: Observation, action: np.ndarray, forced: np.ndarray) -> Observation:
        alone = seen.mask & (np.arange(self._layout.actions) == action[:, None])
        forced = forced & alone.any(1) & self._layout.platformer
        return seen._replace(mask=np.where(forced[:, None], alone, seen.mask))
