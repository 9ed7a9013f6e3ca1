"""The graph, its landmarks and its route, as the report draws them."""

import numpy as np
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from hierax.envs.layout import Observation
from hierax.envs.tracker import on_screen
from hierax.features import clusters
from hierax.methods.pilot import Pilot
from hierax.methods.recipe import Findings
from hierax.options.landmarks import find_landmarks, likely_links

_MOST_EDGES = 30_000
_PIVOTS = 12


def describe(
    pilot: Pilot, count: int, start: Observation | None, on_map: Observation | None, tracked: bool
) -> Findings:
    cells, graph = pilot.atlas.cells, pilot.atlas.graph
    centres = cells.centres[: cells.size]
    if tracked:
        readings = centres @ np.linalg.pinv(cells.lens.matrix) + cells.lens.centre
        point_of, positions = np.arange(cells.size), on_screen(readings)
    elif on_map is None:
        point_of, positions = np.arange(cells.size), _laid_out(pilot)
    else:
        point_of, positions = KDTree(cells.lens(on_map)).query(centres)[1], None
    edges = np.unique(np.sort(point_of[graph.edges[: graph.edge_count, [0, 2]]], axis=1), axis=0)
    return Findings(
        marks={kind: point_of[found] for kind, found in find_landmarks(graph, count).items()},
        edges=edges[:: len(edges) // _MOST_EDGES + 1],
        route=None
        if start is None
        else point_of[_route(pilot, int(cells.nearest(cells.lens(start))[0][0]))],
        positions=positions,
    )


def _laid_out(pilot: Pilot) -> np.ndarray:
    """By the graph's own metric: the two main directions of the distances to a few cells."""
    cells = pilot.atlas.cells
    if cells.centres.shape[1] == 2:
        return cells.centres[: cells.size]
    pivots = np.linspace(0, cells.size - 1, _PIVOTS).astype(int)
    distances = csgraph.dijkstra(likely_links(pilot.atlas.graph), False, pivots, unweighted=True).T
    return clusters.flattened(
        np.nan_to_num(distances, posinf=distances[np.isfinite(distances)].max())
    )


def _route(pilot: Pilot, cell: int) -> list[int]:
    """The plan's most likely cells from `cell`, until it ends or comes back on itself."""
    graph = pilot.atlas.graph
    plan, transitions = pilot.winning_plan(guesses=False), graph.transitions(guesses=False)
    route: dict[int, None] = {}
    while cell not in route and plan.values[cell] > 0:
        route[cell] = None
        action = int(plan.best[cell].argmax())
        row = slice(*transitions.indptr[action * graph.size + cell :][:2])
        onward, chances = transitions.indices[row], transitions.data[row]
        if not (onward != cell).any():
            return [*route, int(graph.likely[cell, action])]
        cell = int(onward[(chances * (onward != cell)).argmax()])
    return list(route)
