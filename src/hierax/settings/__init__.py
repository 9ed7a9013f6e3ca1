"""Every setting, declared, documented and checked once. Nothing here loads JAX."""

from hierax.settings.base import METHODS, Method, find_method
from hierax.settings.discovery import (
    DIAYN,
    SNAC,
    Climbing,
    Covering,
    Discovery,
    Laplacian,
    RandomOptions,
    SFEigenoptions,
    SuccessorOptions,
)
from hierax.settings.learners import DQN, PPO, PPORND, PPORepeat
from hierax.settings.online import DCEO, Landmarks, UnifiedHRL
from hierax.settings.run import RunSettings

DEFAULT_METHOD = "landmarks"

__all__ = [
    "DCEO",
    "DEFAULT_METHOD",
    "DIAYN",
    "DQN",
    "METHODS",
    "PPO",
    "PPORND",
    "SNAC",
    "Climbing",
    "Covering",
    "Discovery",
    "Landmarks",
    "Laplacian",
    "Method",
    "PPORepeat",
    "RandomOptions",
    "RunSettings",
    "SFEigenoptions",
    "SuccessorOptions",
    "UnifiedHRL",
    "find_method",
]
