"""What the methods that supply potentials share: training an option to climb each."""

import jax

from hierax.learners.networks import Network
from hierax.learners.qlearning import QLearner
from hierax.methods.discovery import DiscoveryRecipe
from hierax.methods.stages import Derive, Fit, Found, Stage
from hierax.options.potentials import ClimbingFit, climbing_learner, standardised
from hierax.options.valued import ClimbingOptions
from hierax.settings.discovery import Climbing

_seen = jax.jit(QLearner.seen)


def climb[S: Climbing](recipe: DiscoveryRecipe[S], may_stop: bool = True) -> Fit:
    """Train `found["option policies"]` on the outputs of the network `found["potentials"]`."""
    settings = recipe.settings

    def create(found: Found) -> ClimbingFit:
        sample = found["walk"].sample(recipe.rng)
        potentials: Network = standardised(found["potentials"], sample)
        q = climbing_learner(
            recipe.rng, recipe.layout, potentials.width, settings.feature_hidden, may_stop
        )
        return ClimbingFit(
            potentials, _seen(q, sample), settings.option_gamma, settings.feature_batch
        )

    return Fit("option policies", create, settings.option_updates, settings.feature_rate)


def climbing_stages[S: Climbing](recipe: DiscoveryRecipe[S], names: tuple[str, ...]) -> list[Stage]:
    """From `found["potentials"]` and `found["representation"]` to the options."""

    def options(found: Found) -> ClimbingOptions:
        network = found["option policies"].q.network
        return ClimbingOptions(
            network, found["representation"], names, recipe.settings.option_length
        )

    return [climb(recipe), Derive("options", options)]
