"""`snac` (Van Stralen et al.): options along the principal components of successor features.

Its ablations and `random-options` differ only in their settings.
"""

import jax
import numpy as np

from hierax.experience.replay import Replay
from hierax.features.encoder import Encoder, EncoderFit
from hierax.features.successor import Successor, SuccessorFit
from hierax.methods.discovery import DiscoveryRecipe
from hierax.methods.stages import Derive, Fit, Found, Stage
from hierax.module import evaluate
from hierax.options import directions
from hierax.options.directions import Directions
from hierax.options.valued import GreedyOptions
from hierax.settings.discovery import SNAC, SuccessorFeatures

_standardised = jax.jit(Encoder.standardised, static_argnums=2)


class SuccessorRecipe[S: SuccessorFeatures](DiscoveryRecipe[S]):
    def successor_stages(self, *, split: bool, dueling: bool, focused: bool = False) -> list[Stage]:
        """A walk, then `found["phi"]`, `found["successor features"]` and psi_V."""
        settings, rng, layout = self.settings, self.rng, self.layout
        hidden, batch_size = settings.feature_hidden, settings.feature_batch

        def encoder(found: Found) -> EncoderFit:
            blind = split and not _saw_reward(found["walk"])
            if blind:
                found["notes"].append("The walk saw no reward, so every option is a spatial one.")
            return EncoderFit.create(
                rng,
                layout,
                found["walk"],
                width=settings.feature_width,
                hidden=hidden,
                batch_size=batch_size,
                split=split and not blind,
                focused=focused,
            )

        def successor(found: Found) -> SuccessorFit:
            return SuccessorFit.create(
                rng,
                layout,
                found["walk"],
                found["phi"],
                hidden=hidden,
                gamma=settings.feature_gamma,
                batch_size=batch_size,
                dueling=dueling,
            )

        return [
            self.random_walk(),
            Fit("features", encoder, settings.encoder_updates, settings.feature_rate),
            Derive(
                "phi",
                lambda found: _standardised(
                    found["features"].encoder, found["walk"].sample(rng), focused
                ),
            ),
            Fit("successor features", successor, settings.successor_updates, settings.feature_rate),
            Derive(
                "representation", lambda found: found["successor features"].successor.of_states()
            ),
        ]


class SNACRecipe(SuccessorRecipe[SNAC]):
    def stages(self) -> list[Stage]:
        settings = self.settings
        learn = self.successor_stages(
            split=settings.split, dueling=settings.dueling, focused=settings.focused
        )
        return [*learn, Derive("options", self._options)]

    def _options(self, found: Found) -> GreedyOptions:
        phi: Encoder = found["phi"]
        successor: Successor = found["successor features"].successor
        # The stream of visited states, repeats kept.
        rows = evaluate(found["representation"], found["walk"].sample(self.rng))
        chosen = self._directions(rows, len(phi.reward_weights))
        if self.settings.reward_option and phi.objects:
            reward = np.pad(phi.reward_weights, (0, phi.width - len(phi.reward_weights)))
            chosen = chosen.joined(Directions(("reward",), directions.unit(reward[None])))
        network, length = successor.along(chosen.vectors), self.settings.option_length
        return GreedyOptions(network, found["representation"], chosen.names, length)

    def _directions(self, rows: np.ndarray, object_width: int) -> Directions:
        kind, pairs = self.settings.directions, self.settings.num_options // 2
        if kind == "kmeans":
            return directions.toward_centroids(self.rng, rows, self.settings.num_options)
        if kind == "random":
            vectors = self.rng.standard_normal((pairs, rows.shape[1]))
            return directions.both_ways("random", directions.unit(vectors))
        objects, centred = pairs // 2 if object_width else 0, kind == "pca"
        spatial = directions.of_block(
            "spatial", rows, slice(object_width, None), pairs - objects, centred
        )
        if not objects:
            return spatial
        return spatial.joined(
            directions.of_block("object", rows, slice(object_width), objects, centred)
        )


def _saw_reward(walk: Replay) -> bool:
    """A reward that never varies says nothing about objects."""
    return bool(np.ptp(np.asarray(walk.reward)[walk.rows()]) > 0)
