"""Planning on a counted model: to win, to explore, and to reach a cell."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from hierax.learners.graph import Graph
from hierax.storage import stored

_SWEEP_OVERHEAD = 4000
"""What one sweep costs in NumPy calls, counted in edges."""


@stored
class Plan(NamedTuple):
    best: np.ndarray
    """(cell, action): the actions that tie for the best."""
    values: np.ndarray
    """(cell,): above 0 where the plan leads to something."""
    work: float
    """Edges that were touched, so that callers can ration planning the same way on any machine."""
    cost: float = 0.0
    """The usual reward of a step, where that is negative. Values count from paying it for ever."""


def solve(
    transitions: sparse.csr_array,
    gains: np.ndarray,
    stops: np.ndarray,
    gamma: float,
    tolerance: float,
    most_work: float = 3e7,
) -> tuple[np.ndarray, float]:
    """Q for v = max(stops, max over actions of (gains + gamma P v)). Both are (action, cell).

    A shortest-path search gives a lower bound that is exact in a deterministic world, so that
    value iteration does not take one sweep for each step of the longest route.
    """
    discounted = gamma * transitions
    values = _along_best_paths(discounted, gains, stops)
    sweep_work = discounted.nnz + gains.size + _SWEEP_OVERHEAD
    sweeps = int(max(8, min(most_work / sweep_work, 8 / (1 - gamma))))
    for sweep in range(sweeps):
        q = gains + (discounted @ values).reshape(gains.shape)
        values, earlier = np.maximum(q.max(0), stops), values
        if sweep % 4 == 0 and (np.abs(values - earlier) <= tolerance * np.abs(values)).all():
            break
    return q, (sweep + 30) * sweep_work


def _along_best_paths(
    discounted: sparse.csr_array, gains: np.ndarray, stops: np.ndarray
) -> np.ndarray:
    cells = len(stops)
    prizes = np.maximum(gains.max(0), stops)
    sources = np.flatnonzero(prizes > 0)
    if not len(sources):
        return np.zeros(cells)
    moves = discounted.tocoo()
    free = gains.ravel()[moves.row] >= 0
    # Backward edges, and one more node whose edge to each prize is as long as the prize is small.
    tails = np.append(moves.col[free], np.full(len(sources), cells))
    heads = np.append(moves.row[free] % cells, sources)
    lengths = -np.log(np.append(moves.data[free], prizes[sources] / (2 * prizes.max())))
    order = np.argsort(tails, kind="stable")
    starts = np.searchsorted(tails[order], np.arange(cells + 2))
    # Built from its parts, because the usual constructor would add up parallel edges.
    links = sparse.csr_array((lengths[order], heads[order], starts), shape=(cells + 1, cells + 1))
    return 2 * prizes.max() * np.exp(-csgraph.dijkstra(links, indices=cells)[:cells])


def plan_to_win(graph: Graph, gamma: float, guesses: bool = False, doubt: float = 0.0) -> Plan:
    """Values count from the floor: the return of paying the usual cost of a step for ever.

    An untried action is worth the floor, unless `guesses` says where it leads.
    """
    tables = graph.steps, graph.rewards, graph.endings, graph.allowed
    steps, rewards, endings, allowed = (table[: graph.size].T for table in tables)
    tried = steps > 0
    reward, ending = rewards / np.maximum(steps, 1), endings / np.maximum(steps, 1)
    cost = min(0, np.median(reward[tried])) if tried.any() else 0
    gains = np.where(tried, reward - cost - gamma * ending * cost / (1 - gamma), 0)
    gains[np.abs(gains) < 1e-6 * abs(cost)] = 0
    gains = np.where(allowed, gains, -np.inf)
    q, work = solve(
        graph.transitions(guesses, doubt), gains, np.full(graph.size, -np.inf), gamma, 1e-6
    )
    return _plan(q, work)._replace(cost=float(cost))


def plan_to_visit(graph: Graph, worth: np.ndarray, gamma: float) -> Plan:
    """Head for the cell with the most `worth`, discounted by the way there."""
    gains = np.where(graph.allowed[: graph.size].T, 0, -np.inf)
    return _plan(*solve(graph.transitions(guesses=True), gains, worth, gamma, 1e-3, 5e6))


def plan_to_reach(graph: Graph, target: int, gamma: float) -> Plan:
    """Arriving at `target` counts even if the episode ends there. Guesses are a last resort."""
    arrives = (graph.likely[: graph.size] == target).T & (graph.endings[: graph.size].T > 0)
    gains = np.where(graph.allowed[: graph.size].T, gamma * arrives, -np.inf)
    stops = (np.arange(graph.size) == target).astype(float)
    return tried_first(
        graph, lambda guesses: _plan(*solve(graph.transitions(guesses), gains, stops, gamma, 1e-4))
    )


def tried_first(graph: Graph, plan: Callable[[bool], Plan]) -> Plan:
    """The plan over tried actions, and from cells where that leads nowhere, the one with guesses."""
    tried = plan(False)
    if not graph.guessed().any():
        return tried
    guessed, stuck = plan(True), tried.values == 0
    best = np.where(stuck[:, None], guessed.best, tried.best)
    return Plan(best, np.where(stuck, guessed.values, tried.values), tried.work + guessed.work)


def _plan(q: np.ndarray, work: float) -> Plan:
    values = q.max(0)
    return Plan((q >= values - 1e-9 * np.abs(values)).T, values, work)
