"""The shape of most option methods: find options in stages, then let PPO choose among them."""

import abc
import functools
from dataclasses import dataclass, field

from hierax.errors import UsageError
from hierax.experience.controller import Controller, Uniform
from hierax.experience.options import Executor, Options
from hierax.experience.walk import RandomWalk
from hierax.methods.ppo import PPORecipe, PPOState
from hierax.methods.recipe import Recipe
from hierax.methods.stages import Found, Stage, Walk
from hierax.settings.discovery import Discovery
from hierax.storage import stored


@stored
@dataclass
class DiscoveryState:
    stage: int = 0
    rounds: int = 0
    found: Found = field(default_factory=dict)
    steps: int = 0
    controller: PPOState | None = None


class DiscoveryRecipe[S: Discovery](Recipe[S, DiscoveryState]):
    @abc.abstractmethod
    def stages(self) -> list[Stage]:
        """In order. The last one sets `found["options"]`. Any may add to `found["notes"]`."""

    @property
    def walk_steps(self) -> int:
        """Discovery's share of the budget."""
        budget = self.context.budget
        return (
            budget
            if self.context.discover_only
            else min(self.settings.discovery_steps, budget // 2)
        )

    def random_walk(self) -> Walk:
        walker = RandomWalk(
            self.layout.actions, self.settings.walk_hold, self.settings.curious_walk
        )
        return Walk(lambda found: walker, self.walk_steps, self.walk_steps)

    def init(self) -> DiscoveryState:
        state = DiscoveryState(found={"notes": []})
        if self.context.options is not None:
            self._hand_over(state, self.context.options)
        return state

    def advance(self, state: DiscoveryState, steps: int) -> DiscoveryState:
        if state.controller is not None:
            state.controller = self._ppo.advance(state.controller, steps)
            return state
        over = self._stages[state.stage].advance(self, state.found, state.rounds, steps)
        state.stage, state.rounds = (
            (state.stage + 1, 0) if over else (state.stage, state.rounds + 1)
        )
        state.steps = self.collector.steps
        if state.stage == len(self._stages):
            if not isinstance(state.found.get("options"), Options):
                raise UsageError(
                    f'The stages of {self.settings.name} must leave an Options in found["options"].'
                )
            self._hand_over(state, state.found["options"])
        return state

    def policy(self, state: DiscoveryState) -> Controller:
        if state.controller is None:
            return Controller(Uniform(), Executor(None, self.layout.actions))
        return self._ppo.policy(state.controller)

    def phase(self, state: DiscoveryState) -> str:
        return self._stages[state.stage].phase if self.busy(state) else "learning over options"

    def busy(self, state: DiscoveryState) -> bool:
        return state.controller is None

    def options(self, state: DiscoveryState) -> Options | None:
        return state.controller.executor.options if state.controller else None

    def discovery_steps(self, state: DiscoveryState) -> int:
        return state.steps

    def discovery_is_over(self, state: DiscoveryState) -> bool:
        return not self.busy(state)

    def notes(self, state: DiscoveryState) -> list[str]:
        return state.found["notes"]

    @functools.cached_property
    def _stages(self) -> list[Stage]:
        return self.stages()

    @functools.cached_property
    def _ppo(self) -> PPORecipe:
        return PPORecipe(self.settings.controller(), self.context)

    def _hand_over(self, state: DiscoveryState, options: Options) -> None:
        state.found = {"notes": state.found["notes"]}
        state.controller = self._ppo.over(options)
        self.collector.change_policy()
