"""`laplacian` (Machado et al. 2017): an option for each sign of each smooth eigenvector."""

import jax
import numpy as np

from hierax.features.laplacian import LaplacianFit
from hierax.features.ritz import rayleigh_ritz
from hierax.methods.climbing import climbing_stages
from hierax.methods.discovery import DiscoveryRecipe
from hierax.methods.stages import Derive, Fit, Found, Stage
from hierax.options.directions import both_ways
from hierax.settings.discovery import Laplacian, Spectral

_SPARE_OUTPUTS = 5
"""Learned beyond those asked for, so that a near-tie at the edge stays inside the span."""

_seen = jax.jit(LaplacianFit.seen)


def eigenvector_stages[S: Spectral](
    recipe: DiscoveryRecipe[S], count: int, updates: int, walk: str = "walk"
) -> list[Stage]:
    """`found["representation"]`: the smoothest eigenvectors of the transitions in `found[walk]`."""
    settings = recipe.settings

    def create(found: Found) -> LaplacianFit:
        sizes = (
            settings.laplacian_hidden,
            1 + count + min(count, _SPARE_OUTPUTS),
            settings.laplacian_batch,
        )
        return _seen(
            LaplacianFit.create(recipe.rng, recipe.layout, *sizes), found[walk].sample(recipe.rng)
        )

    return [
        Fit("eigenvectors", create, updates, settings.feature_rate, walk),
        Derive(
            "representation",
            lambda found: rayleigh_ritz(found["eigenvectors"].network, found[walk], count),
        ),
    ]


class LaplacianRecipe(DiscoveryRecipe[Laplacian]):
    def stages(self) -> list[Stage]:
        settings, pairs = self.settings, self.settings.num_options // 2
        count = max(settings.eigenvectors, pairs)
        updates = settings.laplacian_updates or min(max(self.walk_steps // 100, 500), 8000)
        signs = both_ways("eigenvector", np.eye(count)[:pairs])
        return [
            self.random_walk(),
            *eigenvector_stages(self, count, updates),
            Derive("potentials", lambda found: found["representation"].projected(signs.vectors)),
            *climbing_stages(self, signs.names),
        ]
