"""The layers that networks are made of."""

import math
from typing import Self

import numpy as np

from hierax.module import Module, Tensor


class Dense(Module):
    weight: Tensor
    bias: Tensor

    @classmethod
    def create(cls, rng: np.random.Generator, inputs: int, outputs: int, gain: float) -> Self:
        weight = normal(rng, (inputs, outputs), gain / math.sqrt(max(inputs, 1)))
        return cls(weight, np.zeros(outputs, np.float32))

    def __call__(self, inputs: Tensor) -> Tensor:
        return inputs @ self.weight + self.bias


def normal(rng: np.random.Generator, shape: tuple[int, ...], deviation: float) -> np.ndarray:
    return rng.standard_normal(shape, np.float32) * np.float32(deviation)
