"""Options as the actions of an ordinary Gymnasium environment."""

import os
from typing import Any, SupportsFloat

import gymnasium
import jax
import numpy as np

from hierax.api.load import load_options
from hierax.envs.layout import Layout, Observation
from hierax.envs.watcher import Watcher
from hierax.errors import UsageError
from hierax.experience.options import Executor
from hierax.experience.policy import Transition
from hierax.runs.agent import OptionSet

_offered = jax.jit(Executor.offered)
_act = jax.jit(Executor.act)
_observe = jax.jit(Executor.observe)


class OptionsAsActions(
    gymnasium.Wrapper[Any, Any, Any, Any], gymnasium.utils.RecordConstructorArgs
):
    """Each action runs an option to its end: first the options' slots, then the plain actions.

    The reward is the sum within the option, discounted only with `discount_rewards`. `info` gains
    `option_length`, `discount` (`gamma` to that power) and `action_mask`. An option that is asked
    for where it cannot start still takes one step.
    """

    def __init__(
        self,
        env: gymnasium.Env,
        options: OptionSet | str | os.PathLike[str],
        gamma: float = 0.99,
        plain_actions: bool = True,
        discount_rewards: bool = False,
    ) -> None:
        options = options if isinstance(options, OptionSet) else load_options(options)
        gymnasium.utils.RecordConstructorArgs.__init__(
            self,
            options=options,
            gamma=gamma,
            plain_actions=plain_actions,
            discount_rewards=discount_rewards,
            _disable_deepcopy=True,
        )
        super().__init__(env)
        options.layout.check_fits(
            Layout.of(env.observation_space, env.action_space), "the environment"
        )
        self._layout, self._gamma = options.layout, gamma
        self._reward_gamma = gamma if discount_rewards else 1.0
        self._executor = jax.device_put(Executor(options.options, options.layout.actions))
        self._choices = self._executor.slots if plain_actions else self._executor.option_slots
        self._seen: Observation | None = None
        self._watcher = Watcher(options.layout, 1)
        self.action_space = gymnasium.spaces.Discrete(self._choices)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        shown = self._layout.shown([observation], info.get("action_mask"))
        self._seen = self._watcher.restart(shown)
        return observation, info | {"action_mask": self.action_masks().astype(np.int8)}

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        if self._seen is None:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        if not 0 <= action < self._choices:
            raise UsageError(f"The action {action} is not in {self.action_space}.")
        running, slot = self._executor.idle(1), np.array([action], np.int32).reshape(1)
        total, length = 0.0, 0
        while not length or running.age.item():
            running, chosen = _act(
                self._executor, running, self._seen, slot, self.np_random.random(1, np.float32)
            )
            observation, reward, terminated, truncated, info = self.env.step(
                self._layout.action(chosen.item())
            )
            shown = self._layout.shown([observation], info.get("action_mask"))
            arrived = self._watcher.after(np.asarray(chosen), shown)
            step = Transition.single(self._seen, chosen, arrived, terminated or truncated)
            (running, _), self._seen = _observe(self._executor, running, step), arrived
            total += self._reward_gamma**length * float(reward)
            length += 1
        extra = {
            "option_length": length,
            "discount": self._gamma**length,
            "action_mask": self.action_masks().astype(np.int8),
        }
        return observation, total, terminated, truncated, info | extra

    def action_masks(self) -> np.ndarray:
        """Which actions can start here, under the name that sb3-contrib's maskable learners read."""
        mask = np.array(_offered(self._executor, self._seen))[0, : self._choices]
        return mask if mask.any() else ~mask
