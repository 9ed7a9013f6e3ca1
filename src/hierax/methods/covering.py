"""`covering` (Jinnai et al. 2020): each round joins the two places that lie farthest apart."""

import functools

import numpy as np

from hierax.experience.controller import Controller, Uniform
from hierax.experience.options import Executor
from hierax.methods.climbing import climb
from hierax.methods.discovery import DiscoveryRecipe
from hierax.methods.laplacian import eigenvector_stages
from hierax.methods.stages import Derive, Found, Stage, Walk
from hierax.module import evaluate
from hierax.options.covering import CoveringOptions
from hierax.settings.discovery import Covering


class CoveringRecipe(DiscoveryRecipe[Covering]):
    def stages(self) -> list[Stage]:
        rounds, total = self.settings.num_options // 2, self.walk_steps
        return [
            stage
            for index in range(rounds)
            for stage in (
                Walk(self._walker, total * (index + 1) // rounds, total, keeps_decisions=True),
                *eigenvector_stages(self, 1, self.settings.laplacian_updates, walk="decisions"),
                Derive(
                    "potentials",
                    lambda found: found["representation"].projected(np.array([[1], [-1]])),
                ),
                climb(self, may_stop=False),
                Derive("options", functools.partial(self._with_pair, index)),
            )
        ]

    def _walker(self, found: Found) -> Controller:
        return Controller(Uniform(), Executor(found.get("options"), self.layout.actions))

    def _with_pair(self, index: int, found: Found) -> CoveringOptions:
        settings, fit = self.settings, found["option policies"]
        pair = fit.potentials, fit.q.network
        options = found.get("options") or CoveringOptions.empty(
            *pair, settings.num_options // 2, settings.option_length
        )
        heights = evaluate(fit.potentials, found["walk"].sample(self.rng))
        return options.with_pair(index, *pair, np.quantile(heights, 1 - settings.end_share, axis=0))
