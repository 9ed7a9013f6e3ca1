"""Turn a map into a task: where episodes start and end, and how long they may last."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from hierax.envs.mapfile import Map
from hierax.errors import UsageError
from hierax.settings.worlds import MapSettings


@dataclass(frozen=True)
class Task:
    """Cells are numbered in reading order, walls included."""

    symbols: np.ndarray
    moves: np.ndarray
    """(cell, action): the cell that each of up, right, down and left leads to."""
    starts: np.ndarray
    reachable: np.ndarray
    shortest: int
    """Steps of the shortest solution from the worst start."""


def plan_task(grid: Map, settings: MapSettings, starts: np.ndarray | None = None) -> Task:
    symbols = grid.symbols.ravel().copy()
    columns = grid.symbols.shape[1]
    floor = np.flatnonzero(symbols != "#")
    if len(floor) < 2:
        raise UsageError(f"{grid.name} needs at least two floor cells.")
    moves = np.arange(len(symbols))[:, None].repeat(4, axis=1)
    neighbours = floor[:, None] + [-columns, 1, columns, -1]
    moves[floor] = np.where(symbols[neighbours] == "#", floor[:, None], neighbours)

    marked = np.flatnonzero(symbols == "S" if starts is None else starts)
    if not len(marked):
        marked = np.flatnonzero(symbols == ".")[:1]
    if not len(marked):
        raise UsageError(f"{grid.name} has no cell to start on. Mark one with S.")
    if not settings.goal or settings.goal_at:
        symbols[np.isin(symbols, ["G", "K", "L"])] = "."
    if settings.goal_at:
        symbols[_goal_cell(grid, settings.goal_at, marked)] = "G"
    if settings.goal and not np.isin(symbols, ["G", "L"]).any():
        distances = _distances(_graph(moves, symbols), marked)[: len(symbols)]
        if (farthest := np.nan_to_num(distances, posinf=0).argmax()) and distances[farthest]:
            symbols[farthest] = "G"

    graph = _graph(moves, symbols)
    if settings.goal:
        endings = np.concatenate([symbols == "G", np.isin(symbols, ["G", "L"])])
        remaining = _distances(graph.T, np.flatnonzero(endings))[: len(symbols)]
        for cell in marked[np.isinf(remaining[marked])]:
            raise UsageError(
                f"In {grid.name}, the start at row {cell // columns}, column {cell % columns} "
                "(from 0) reaches no goal, or no key before a lock. Open a way, or move it."
            )
        floor = floor[np.isfinite(remaining[floor]) & (remaining[floor] > 0)]
    else:
        remaining = np.nan_to_num(_distances(graph, marked)[: len(symbols)], posinf=0)
    chosen = floor if settings.random_start else marked
    reachable = np.isfinite(_distances(graph, chosen)).reshape(2, *grid.symbols.shape).any(0)
    shortest = remaining[chosen].max() if settings.goal else remaining.max()
    return Task(symbols.reshape(grid.symbols.shape), moves, chosen, reachable, int(shortest))


def _goal_cell(grid: Map, place: tuple[int, ...], starts: np.ndarray) -> int:
    inside = len(place) == 2 and all(np.less(place, grid.symbols.shape))
    if not inside or grid.symbols[place] == "#":
        raise UsageError(
            f"goal_at={place} is not the (row, column) of a floor cell of {grid.name}."
        )
    cell = int(np.ravel_multi_index(place, grid.symbols.shape))
    if cell in starts:
        raise UsageError(f"goal_at={place} is a start of {grid.name}. Choose another cell.")
    return cell


def _graph(moves: np.ndarray, symbols: np.ndarray) -> sparse.csr_array:
    """Moves between states. The second half of the states are those with the key held."""
    cells = len(symbols)
    targets = np.concatenate([moves + cells * (symbols[moves] == "K"), moves + cells])
    ongoing = np.concatenate([symbols != "G", ~np.isin(symbols, ["G", "L"])])
    sources = np.flatnonzero(ongoing)
    edges = (sources.repeat(4), targets[sources].ravel())
    return sparse.csr_array((np.ones(len(edges[0])), edges), shape=(2 * cells, 2 * cells))


def _distances(graph: sparse.sparray, sources: np.ndarray) -> np.ndarray:
    if not len(sources):
        return np.full(graph.shape[0], np.inf)
    return csgraph.dijkstra(graph, indices=sources, unweighted=True, min_only=True)
