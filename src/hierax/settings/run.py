"""What every run is told, whatever its method."""

from dataclasses import dataclass
from typing import Literal

from hierax.errors import UsageError
from hierax.settings.base import Count, Natural, Settings, Share


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    steps: Count = 200_000
    """The budget of environment steps, over all copies, discovery included."""
    seed: Natural = 0
    """One seed gives one result on one machine."""
    eval_every: Count | None = None
    """Steps between evaluations. By default they are dense at first and then thin out, and on a
    Gymnasium environment they cost no more steps than training does."""
    eval_episodes: Natural = 32
    """Episodes in one evaluation. 0 turns evaluation off."""
    stop_at_success: Share | None = None
    """End the run at the first evaluation with this success rate."""
    success_return: float | None = None
    """Count an episode as a success when its return is at least this."""
    max_episode_steps: Count | None = None
    """The time limit of an episode. By default the environment's own, or else 10,000."""
    images: Literal["guess", "channels-first", "channels-last", "none"] = "guess"
    """How to read uint8 arrays in the observation: as images, and with which channel axis."""
    image_encoder: Literal["patches", "nature"] = "patches"
    """nature is the CNN of Mnih et al. 2015: stronger, and several times slower on a CPU."""
    track_agent: bool = False
    """Find the sprite that the actions move, and learn from its place and motion, not from pixels.
    For stacked grey frames with a fixed background, as in a room of an Atari game."""
    platformer: bool = False
    """With track_agent, make each jump, fall or climb one decision: its action is held until the
    agent is on foot again. The first action must be to do nothing."""
    env_workers: Natural = 0
    """Processes that step a Gymnasium environment's copies. 0 steps them in this one."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.platformer and not self.track_agent:
            raise UsageError("platformer needs track_agent, which tells when the agent is on foot.")


FREE_ON_RESUME = ("steps", "stop_at_success", "env_workers")
"""Settings that may differ from those in the run folder."""
