"""A policy that chooses among an executor's slots."""

import abc
from dataclasses import replace
from typing import Self

from hierax.envs.layout import Observation
from hierax.envs.world import draw_from
from hierax.experience.options import Choice, Executor, Running
from hierax.experience.policy import Transition
from hierax.module import Module, Tensor


class Chooser(Module):
    @abc.abstractmethod
    def __call__(self, observation: Observation, noise: Tensor) -> Tensor:
        """A slot for each copy, among those that `observation.mask` offers. Uses `noise[:, :2]`."""

    def acting(self, greedy: bool) -> Self:
        """The same chooser, always taking its best slot or drawing one."""
        return self


class Uniform(Chooser):
    def __call__(self, observation: Observation, noise: Tensor) -> Tensor:
        return draw_from(observation.mask, noise[:, 0])


class Controller(Module):
    chooser: Chooser
    executor: Executor

    def start(self, copies: int) -> Running:
        return self.executor.idle(copies)

    def act(
        self, memory: Running, observation: Observation, noise: Tensor
    ) -> tuple[Running, Tensor]:
        offered = observation._replace(mask=self.executor.offered(observation))
        return self.executor.act(memory, observation, self.chooser(offered, noise), noise[:, 2])

    def observe(self, memory: Running, step: Transition) -> tuple[Running, Choice]:
        return self.executor.observe(memory, step)

    def acting(self, greedy: bool) -> Self:
        return replace(self, chooser=self.chooser.acting(greedy))
