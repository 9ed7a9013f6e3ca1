"""Every setting, declared, documented and checked once. Nothing here loads JAX."""

from hierax.settings.base import METHODS, Method, find_method
from hierax.settings.discovery import SNAC, Discovery, RandomOptions
from hierax.settings.learners import DQN, PPO, PPORND, PPORepeat
from hierax.settings.run import RunSettings

DEFAULT_METHOD = "snac"

__all__ = [
    "DEFAULT_METHOD",
    "DQN",
    "METHODS",
    "PPO",
    "PPORND",
    "SNAC",
    "Discovery",
    "Method",
    "PPORepeat",
    "RandomOptions",
    "RunSettings",
    "find_method",
]
