"""A graph's key places, each with the plan that reaches it, as options."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from hierax.envs.layout import Observation
from hierax.experience.options import Options
from hierax.features.lens import Lens
from hierax.learners.graph import UNKNOWN, Graph
from hierax.module import Tensor, static
from hierax.options.atlas import Atlas
from hierax.options.navigator import routes_to
from hierax.options.subgoals import unusual_rewards
from hierax.storage import dumps, loads

_TRAFFIC_SOURCES = 24


class LandmarkOptions(Options):
    lens: Lens
    centres: Tensor
    best: Tensor
    """(cell, slot, action). A slot with no action in a cell stops there."""
    distances: Tensor
    """(cell, slot), in steps."""
    packed_atlas: Tensor
    """The graph itself, as bytes: `landmarks` can go on from it, and compiled code ignores it."""
    labels: tuple[str, ...] = static()
    max_length: int = static()

    @classmethod
    def of(cls, atlas: Atlas, count: int) -> Self:
        graph, links = atlas.graph, likely_links(atlas.graph)
        places = find_landmarks(graph, count)
        targets = np.concatenate(list(places.values()))
        best = np.stack([routes_to(graph, target) for target in targets], axis=1)
        best[targets, np.arange(len(targets))] = False
        distances = csgraph.dijkstra(links.T, indices=targets, unweighted=True).T
        longest = int(distances[np.isfinite(distances)].max())
        return cls(
            atlas.cells.lens,
            atlas.cells.centres[: graph.size].astype(np.float32),
            best,
            np.minimum(distances, longest + 1).astype(np.float32),
            np.frombuffer(dumps(atlas), np.uint8),
            tuple(
                f"{kind} {rank + 1}" for kind, cells in places.items() for rank in range(len(cells))
            ),
            2 * longest * atlas.hold + 1,
        )

    @property
    def atlas(self) -> Atlas:
        return loads(np.asarray(self.packed_atlas).tobytes())

    @property
    def names(self) -> tuple[str, ...]:
        return self.labels

    def preferences(self, observation: Observation) -> Tensor:
        return self.best[self._cell(observation)].astype(jnp.float32)

    def features(self, observation: Observation) -> Tensor:
        return self.distances[self._cell(observation)]

    def values(self, observation: Observation) -> Tensor:
        return -self.features(observation)

    def should_stop(self, observation: Observation) -> Tensor:
        return ~(self.best[self._cell(observation)] & observation.mask[:, None]).any(-1)

    def _cell(self, observation: Observation) -> Tensor:
        return jnp.square(self.lens(observation)[:, None] - self.centres).sum(-1).argmin(1)


def likely_links(graph: Graph) -> sparse.csr_array:
    cell, action = np.nonzero(graph.likely[: graph.size] != UNKNOWN)
    pairs = cell, graph.likely[cell, action]
    return sparse.csr_array((np.ones(len(cell)), pairs), shape=(graph.size, graph.size))


def find_landmarks(graph: Graph, count: int) -> dict[str, np.ndarray]:
    """At most `count` different cells: up to a quarter anomalies, a third doorways, the rest centres."""
    links = likely_links(graph)
    anomalies = _anomalies(graph)[: count // 4]
    doorways = _doorways(links, count // 3)
    doorways = doorways[~np.isin(doorways, anomalies)]
    centres = _centres(links, count - len(anomalies) - len(doorways))
    centres = centres[~np.isin(centres, [*anomalies, *doorways])]
    return {"centre": centres, "doorway": doorways, "anomaly": anomalies}


def _anomalies(graph: Graph) -> np.ndarray:
    """Where an unusually good reward, or a rare ending that is no worse than a step, arrives."""
    tried = np.nonzero(graph.steps[: graph.size])
    if not len(tried[0]):
        return tried[0]
    rewards, ends = graph.rewards[tried] / graph.steps[tried], graph.endings[tried] > 0
    surprise = unusual_rewards(rewards)
    if not surprise.any() and np.median(rewards) < 0:
        surprise = ends & (rewards >= np.median(rewards))
    ranked = np.argsort(-surprise.astype(float), kind="stable")[: np.count_nonzero(surprise)]
    return np.array(list(dict.fromkeys(graph.likely[tried][ranked].tolist())), int)


def _centres(links: sparse.csr_array, count: int) -> np.ndarray:
    """Spread out by graph distance, each then moved to the middle of the cells nearest to it."""

    def distances(sources: list[int] | np.ndarray) -> np.ndarray:
        return csgraph.dijkstra(
            links, directed=False, indices=sources, unweighted=True, min_only=True
        )

    seeds = [0]
    while len(seeds) < min(count, links.shape[0]):
        seeds.append(int(np.nan_to_num(distances(seeds), posinf=0.5).argmax()))
    gaps, _, owners = csgraph.dijkstra(
        links,
        directed=False,
        indices=seeds,
        unweighted=True,
        min_only=True,
        return_predecessors=True,
    )
    middles = []
    for seed in seeds:
        members = np.flatnonzero(owners == seed)
        rim = members[gaps[members].argmax()]
        far = distances([int(rim)])[members]
        opposite = distances(members[[far.argmax()]])[members]
        middles.append(members[np.maximum(far, opposite).argmin()])
    return np.array(list(dict.fromkeys(middles)), int)


def _doorways(links: sparse.csr_array, count: int) -> np.ndarray:
    """Cells that carry many shortest paths, and more of them than their surroundings do."""
    cells = links.shape[0]
    both_ways = ((links + links.T + sparse.eye_array(cells)) > 0).astype(float)
    traffic = np.zeros(cells)
    for source in np.unique(np.linspace(0, cells - 1, _TRAFFIC_SOURCES).astype(int)):
        order, parents = csgraph.breadth_first_order(both_ways, source)
        below, parent = [1] * cells, parents.tolist()
        for cell in order[:0:-1].tolist():
            below[parent[cell]] += below[cell]
        traffic += np.minimum(below, len(order) - np.array(below))
    degree = both_ways.sum(1)
    # A doorway is narrower than what lies on its sides.
    narrowness = np.maximum(both_ways @ degree / degree - degree, 0)
    score = traffic * narrowness
    chosen: list[int] = []
    while len(chosen) < count and score.max() > 0:
        chosen.append(int(score.argmax()))
        score[np.isfinite(csgraph.dijkstra(both_ways, indices=chosen[-1], limit=3))] = 0
    return np.array(chosen, int)
