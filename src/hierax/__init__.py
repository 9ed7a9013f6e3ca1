"""Option discovery and hierarchical reinforcement learning."""

import importlib
from typing import TYPE_CHECKING, Any

from hierax.errors import UsageError
from hierax.settings import (
    DCEO,
    DIAYN,
    DQN,
    PPO,
    PPORND,
    SNAC,
    Covering,
    Landmarks,
    Laplacian,
    PPORepeat,
    RandomOptions,
    SFEigenoptions,
    SuccessorOptions,
    UnifiedHRL,
)

if TYPE_CHECKING:
    from hierax.api.check import check
    from hierax.api.compare import compare
    from hierax.api.load import evaluate, load, load_options, make_env
    from hierax.api.report import write_report
    from hierax.api.reproduce import reproduce
    from hierax.api.train import discover, train
    from hierax.api.wrapper import OptionsAsActions
    from hierax.envs.atari import AtariFrames
    from hierax.runs.cache import use_compilation_cache

# These load JAX, which takes a second, so each is imported when it is first used.
_HOMES = {
    "hierax.api.load": ("evaluate", "load", "load_options", "make_env"),
    "hierax.api.train": ("discover", "train"),
    "hierax.api.check": ("check",),
    "hierax.api.compare": ("compare",),
    "hierax.api.reproduce": ("reproduce",),
    "hierax.api.wrapper": ("OptionsAsActions",),
    "hierax.api.report": ("write_report",),
    "hierax.envs.atari": ("AtariFrames",),
    "hierax.runs.cache": ("use_compilation_cache",),
}

__all__ = [
    "DCEO",
    "DIAYN",
    "DQN",
    "PPO",
    "PPORND",
    "SNAC",
    "AtariFrames",
    "Covering",
    "Landmarks",
    "Laplacian",
    "OptionsAsActions",
    "PPORepeat",
    "RandomOptions",
    "SFEigenoptions",
    "SuccessorOptions",
    "UnifiedHRL",
    "UsageError",
    "check",
    "compare",
    "discover",
    "evaluate",
    "load",
    "load_options",
    "make_env",
    "reproduce",
    "train",
    "use_compilation_cache",
    "write_report",
]


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(home), name)
    raise AttributeError(f"module 'hierax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
