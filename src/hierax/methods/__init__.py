"""One file a method: a short recipe over the layers below."""

import importlib
import pkgutil

from hierax.methods.climbing import climbing_stages
from hierax.methods.discovery import DiscoveryRecipe
from hierax.methods.recipe import Recipe
from hierax.methods.stages import Derive, Fit, Found, Stage, Walk

__all__ = [
    "Derive",
    "DiscoveryRecipe",
    "Fit",
    "Found",
    "Recipe",
    "Stage",
    "Walk",
    "climbing_stages",
]

# Loading a run imports nothing, so every class that a folder can hold is made known here.
for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
