"""A discovery method in one file: options that go to the corners of the visited states.

From this folder: hierax train key-lock --method corner_options:CornerOptions
"""

from dataclasses import dataclass

import numpy as np

from hierax.learners.networks import Network
from hierax.methods import Derive, DiscoveryRecipe, Found, Stage, climbing_stages
from hierax.settings import Climbing


class CornerRecipe(DiscoveryRecipe):
    def stages(self) -> list[Stage]:
        count = self.settings.num_options
        return [
            self.random_walk(),
            Derive("representation", self.random_features),
            Derive("potentials", lambda found: found["representation"].projected(np.eye(count))),
            *climbing_stages(self, tuple(f"corner {index + 1}" for index in range(count))),
        ]

    def random_features(self, found: Found) -> Network:
        """A random smooth function of the state is highest at an edge of the world."""
        hidden = (self.settings.random_width,)
        network = Network.create(self.rng, self.layout, hidden, self.settings.num_options)
        return network.seen(found["walk"].sample(self.rng))


@dataclass(frozen=True, kw_only=True)
class CornerOptions(Climbing):
    """Options that climb random functions of the state."""

    name = "corners"
    recipe = CornerRecipe

    random_width: int = 32
    """Hidden units of the random functions. Every field is a flag."""
