"""A method's only way to the environment. It counts every step."""

from typing import Any, NamedTuple

import jax
import numpy as np

from hierax import lockstep
from hierax.envs.copies import Copies, WorldCopies
from hierax.envs.layout import Observation
from hierax.experience import drivers
from hierax.experience.policy import Policy, Transition
from hierax.module import Tensor, merge_leading, take
from hierax.storage import stored

_NEVER = np.int32(2**31 - 1)
_GLIMPSE, _MOST_GLIMPSES = 16, 64


@stored
class Tally(NamedTuple):
    """Kept on the device, so that counting does not make a GPU wait."""

    episodes: Tensor
    first_reward_step: Tensor
    visits: Tensor


class Collector:
    def __init__(self, copies: Copies, places: int, rng: np.random.Generator) -> None:
        self.copies = copies
        self.steps = 0
        self._rng = rng
        self._tally = Tally(np.int32(0), _NEVER, np.zeros(places, np.int32))
        self._position: drivers.Position | None = None
        self._glimpses: list[Observation] = []
        self._glimpse_gap = self._next_glimpse = 1

    @property
    def episodes(self) -> int:
        return int(self._tally.episodes)

    @property
    def first_reward_step(self) -> int | None:
        """The count of steps at the first positive reward, or the first declared success."""
        step = int(self._tally.first_reward_step)
        return None if step == _NEVER else step

    @property
    def visits(self) -> np.ndarray:
        return np.asarray(self._tally.visits)

    @property
    def sample(self) -> Observation | None:
        """Observations from all over this process's part of the run, unless the world is built in."""
        glimpses = self._glimpses
        return jax.tree.map(lambda *parts: np.concatenate(parts), *glimpses) if glimpses else None

    @property
    def between_episodes(self) -> bool:
        return self._position is None or bool(np.all(self._position.first))

    def collect(
        self, policy: Policy, length: int, one_episode: bool = False
    ) -> tuple[Transition, Any]:
        """`length` steps in each copy: the transitions, and the policy's notes on them.

        With `one_episode`, a single copy under an uncompiled policy stops when its episode ends.
        """
        quota = np.ones(1, int) if one_episode else None
        position = self._position or drivers.start(self.copies, self._rng)
        self._position, rollout = drivers.run(
            self.copies, policy, position, length, self._rng, quota
        )
        moves = rollout.transitions
        paid = (moves.reward, rollout.success, moves.terminated, moves.truncated, rollout.place)
        count = _count if isinstance(moves.reward, np.ndarray) else _count_compiled
        self._tally = count(self._tally, np.int32(min(self.steps, 2**30)), *paid)
        self.steps += moves.reward.size
        if not isinstance(self.copies, WorldCopies) and self.steps >= self._next_glimpse:
            self._glimpse(merge_leading(moves.arrived))
        return moves, rollout.notes

    def _glimpse(self, seen: Observation) -> None:
        self._glimpses.append(take(seen, np.linspace(0, len(seen.mask) - 1, _GLIMPSE).astype(int)))
        if len(self._glimpses) > _MOST_GLIMPSES:
            self._glimpses, self._glimpse_gap = self._glimpses[::2], self.steps // _MOST_GLIMPSES
        self._next_glimpse = self.steps + self._glimpse_gap

    def change_policy(self) -> None:
        """Drop the acting policy's memory, because another kind of policy is about to act."""
        if self._position:
            self._position = self._position._replace(memory=None)

    def abandon_episodes(self) -> None:
        """Start new episodes at the next step. No transition spans the gap."""
        self._position = None

    def change_copies(self, copies: Copies) -> None:
        """Go on counting, in new episodes of copies whose observations have another form."""
        self.copies, self._position, self._glimpses = copies, None, []

    def save(self) -> dict[str, Any]:
        saved = {"steps": self.steps, "rng": self._rng, "tally": self._tally}
        if isinstance(self.copies, WorldCopies):
            saved["world"] = (self._position, self.copies.episodes, self.copies.rng)
        return saved

    def restore(self, saved: dict[str, Any]) -> bool:
        """Go on from `save`. Returns whether the episodes in progress go on too."""
        self.steps, self._rng, self._tally = saved["steps"], saved["rng"], saved["tally"]
        if isinstance(self.copies, WorldCopies):
            self._position, self.copies.episodes, self.copies.rng = saved["world"]
        return "world" in saved


def _count(
    tally: Tally,
    steps: Tensor,
    reward: Tensor,
    success: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    place: Tensor,
) -> Tally:
    xp = reward.__array_namespace__()
    paid = ((reward > 0) | (success > 0)).ravel()
    first_reward = xp.where(paid.any(), steps + paid.argmax() + 1, _NEVER).astype(np.int32)
    visits = tally.visits
    if len(visits) and xp is np:
        visits = np.array(visits)
        np.add.at(visits, place, 1)
    elif len(visits):
        visits = visits.at[place.ravel()].add(1)
    episodes = xp.asarray(tally.episodes) + (terminated | truncated).sum(dtype=np.int32)
    return Tally(episodes, xp.minimum(tally.first_reward_step, first_reward), visits)


_count_compiled = lockstep.jit()(_count)
