"""`successor-options` (Ramesh et al. 2019): an option to each cluster of successor features."""

import numpy as np

from hierax.features import clusters
from hierax.learners.networks import Network
from hierax.methods.climbing import climbing_stages
from hierax.methods.snac import SuccessorRecipe
from hierax.methods.stages import Derive, Found, Stage
from hierax.module import evaluate
from hierax.settings.discovery import SuccessorOptions


def occupancy_weights(
    phi: np.ndarray, psi: np.ndarray, subgoals: np.ndarray, gamma: float
) -> np.ndarray:
    """For each subgoal c, the w for which w . phi(s) best fits M[c, s] over the share of visits to s.

    psi counts from the next state, so c's own features are added. Learned features are not
    orthonormal as a table's are, so they are whitened.
    """
    occupancy = phi + gamma * psi
    covariance = np.atleast_2d(np.cov(phi.T))
    covariance += (1e-3 * covariance.diagonal().mean() + 1e-12) * np.eye(len(covariance))
    return np.linalg.solve(covariance, (occupancy[subgoals] - occupancy.mean(0)).T).T


class SuccessorOptionsRecipe(SuccessorRecipe[SuccessorOptions]):
    def stages(self) -> list[Stage]:
        names = tuple(f"subgoal {rank + 1}" for rank in range(self.settings.num_options))
        return [
            *self.successor_stages(split=False, dueling=True),
            Derive("potentials", self._potentials),
            *climbing_stages(self, names),
        ]

    def _potentials(self, found: Found) -> Network:
        encoder, sample = found["phi"].spatial, found["walk"].sample(self.rng)
        phi, psi = evaluate(encoder, sample), evaluate(found["representation"], sample)
        subgoals = clusters.nearest(clusters.kmeans(self.rng, psi, self.settings.num_options), psi)
        return encoder.projected(occupancy_weights(phi, psi, subgoals, self.settings.feature_gamma))
