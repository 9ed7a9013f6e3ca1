"""Every setting, declared, documented and checked once. Nothing here loads JAX."""

from hierax.settings.base import METHODS, Method, find_method
from hierax.settings.discovery import DIAYN, SNAC, Climbing, Covering, Discovery, Laplacian, RandomOptions, SFEigenoptions, SuccessorOptions
from hierax.settings.online import DCEO, Landmarks, UnifiedHRL
from hierax.settings.learners import DQN, PPO, PPORND, PPORepeat
from hierax.settings.run import RunSettings

DEFAULT_METHOD = "landmarks"

__all__ = [
    "Landmarks",
    "Climbing",
    "DCEO",
    "DIAYN",
    "Covering",
    "Laplacian",
    "SFEigenoptions",
    "SuccessorOptions",
    "UnifiedHRL",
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
