"""`sf-eigenoptions` (Machado et al. 2018): potentials from the successor features' eigenvectors."""

import numpy as np

from hierax.learners.networks import Network
from hierax.methods.climbing import climbing_stages
from hierax.methods.snac import SuccessorRecipe
from hierax.methods.stages import Derive, Found, Stage
from hierax.module import evaluate
from hierax.options.directions import both_ways, components, paired_names
from hierax.settings.discovery import SFEigenoptions

_NEARLY_CONSTANT = 0.05


class SFEigenoptionsRecipe(SuccessorRecipe[SFEigenoptions]):
    def stages(self) -> list[Stage]:
        return [
            *self.successor_stages(split=False, dueling=False),
            Derive("potentials", self._potentials),
            *climbing_stages(self, paired_names("eigenvector", self.settings.num_options // 2)),
        ]

    def _potentials(self, found: Found) -> Network:
        phi, pairs = found["phi"].spatial, self.settings.num_options // 2
        sample = found["walk"].sample(self.rng)
        vectors = components(evaluate(found["representation"], sample), pairs + 1, centred=False)
        first = evaluate(phi, sample) @ vectors[0]
        # The first is close to the mean, and an option does nothing on a constant potential.
        skipped = int(first.std() < _NEARLY_CONSTANT * np.abs(first.mean()))
        return phi.projected(both_ways("", vectors[skipped : skipped + pairs]).vectors)
