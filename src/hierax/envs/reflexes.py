"""In a platform game, a jump, a fall or a climb is one decision: the mask holds its action."""

import numpy as np

from hierax.envs.layout import Layout, Observation
from hierax.envs.tracker import READINGS, on_foot

NO_OP = 0
_MOST_HELD = 40
"""Steps after which the agent may choose again, in case its sprite never comes to rest."""


class Reflexes:
    """Remembers, for each copy, how long the agent has been off its feet."""

    def __init__(self, layout: Layout, copies: int) -> None:
        self._active = layout.platformer
        self._held, self._fidgeted = np.zeros(copies, int), np.zeros(copies, bool)

    def after(self, action: np.ndarray, observation: Observation) -> Observation:
        """The observation that `action` led to, with only the actions that may follow it."""
        if not self._active:
            return observation
        fidgets = observation.values[:, READINGS.index("fidgets")] > 0
        # Once the sprite stops, let go: many games count a button only when it is pressed anew.
        reflex = np.where(fidgets & self._fidgeted, NO_OP, action)
        self._held, self._fidgeted = (self._held + 1) * ~on_foot(observation.values), fidgets
        return _only(observation, reflex, (self._held > 0) & (self._held <= _MOST_HELD))

    def restart(self, observation: Observation, copies: np.ndarray | bool = True) -> Observation:
        """The first observation of an episode, in these copies."""
        if not self._active:
            return observation
        self._held, self._fidgeted = np.where(copies, 0, self._held), self._fidgeted | copies
        waits = ~on_foot(observation.values) & copies
        return _only(observation, np.full(len(waits), NO_OP), waits)


def _only(observation: Observation, action: np.ndarray, forced: np.ndarray) -> Observation:
    alone = observation.mask & (np.arange(observation.mask.shape[1]) == action[:, None])
    forced = forced & alone.any(1)
    return observation._replace(mask=np.where(forced[:, None], alone, observation.mask))
