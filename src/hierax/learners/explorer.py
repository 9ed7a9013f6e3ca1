"""Choosing actions that teach a counted model the most.

Planning has two levels. A search of the neighbourhood finds most targets, whatever the size of
the graph. The whole graph is solved only when that fails, and only as often as steps have paid for.
"""

from dataclasses import dataclass, field

import numpy as np

from hierax.learners.graph import UNKNOWN, Graph
from hierax.learners.planning import Plan, plan_to_visit
from hierax.storage import stored

WORK_PER_STEP = 40_000
"""Planning that one step pays for, in edges: about as long as the step itself takes."""
_GUESSED_WORTH = 0.3
_NEIGHBOURHOOD = 150
_FEW_ACTIONS = 8
_MOST_RETURNS = 4


def action_worth(graph: Graph, cells: int | np.ndarray | list[int]) -> np.ndarray:
    """An action tried n times is worth 1 / (1 + n)^2: it fades, and never vanishes.

    One that is guessed to stay, or to lead where something has been tried, is worth less than a new one.
    Of many actions most do the same, so there the whole cell's tries fade each of them too. So do
    the visits to where it leads, or each rare flicker of a familiar place would seem a frontier.
    """
    tries, likely = graph.tries[cells], graph.likely[cells]
    onward = graph.steps[likely].sum(-1) * (likely != UNKNOWN)
    known = (onward > 0) | np.equal(likely.T, cells).T
    familiar = (tries == 0) & (likely != UNKNOWN) & known
    worth = np.where(familiar, _GUESSED_WORTH, 1 / np.square(1 + np.floor(tries + 1e-9)))
    if tries.shape[-1] > _FEW_ACTIONS:
        beyond = np.expm1(np.log1p(onward).sum(-1) / np.maximum((likely != UNKNOWN).sum(-1), 1))
        worth /= np.square(1 + (tries.sum(-1) + beyond) // 3)[..., None]
    return worth * graph.allowed[cells]


def choose(candidates: np.ndarray, noise: float) -> int:
    """One of the true entries, by a uniform number."""
    indices = np.flatnonzero(candidates)
    return int(indices[int(noise * len(indices))])


@stored
@dataclass(eq=False)
class Explorer:
    credit: float = 2000.0 * WORK_PER_STEP
    guide: Plan | None = None
    travelling: bool = False
    """Whether the guide is new enough to follow."""
    aim: float = 1.0
    """The worth of what it last went for. Anything as good is taken on the way."""
    route: list[tuple[int, int]] = field(default_factory=list)
    """(cell, action) to a near target, last first."""
    passed: list[int] = field(default_factory=list)
    """The last cells in which it followed the guide."""

    def restart(self) -> None:
        """Until steps have paid for a new guide, each episode follows the old one once."""
        self.travelling = self.guide is not None and self.credit <= 0
        self.route, self.passed, self.aim = [], [], 1.0

    def action(
        self,
        graph: Graph,
        cell: int,
        mask: np.ndarray,
        last: int,
        gamma: float,
        exact: bool,
        noise: float,
    ) -> int:
        """`last` is the action before. Among equals it is kept, because that gets farther."""
        worth = action_worth(graph, cell) * mask
        here = worth.max()
        if here < self.aim:
            step = self._onward(graph, cell, here, gamma, exact, noise)
            if step is not None and mask[step]:
                return step
        self.travelling, self.route, self.aim = False, [], here
        best = (worth == here) & mask
        return last if best[last] else choose(best, noise)

    def _onward(
        self, graph: Graph, cell: int, here: float, gamma: float, exact: bool, noise: float
    ) -> int | None:
        """A step toward something better than what is here, if there is any."""
        if exact and self.passed.count(cell) >= _MOST_RETURNS:  # the guide has been proved wrong
            self.travelling, self.passed = False, []
        if exact and not self.travelling and not (self.route and self.route[-1][0] == cell):
            self.route = _nearby(graph, cell, self.aim)
        if self.route:
            return self.route.pop()[1]
        if not self.travelling and self.credit > 0:
            self.guide = plan_to_visit(
                graph, action_worth(graph, np.arange(graph.size)).max(1), gamma
            )
            self.credit -= self.guide.work
            self.travelling, self.passed, self.aim = True, [], 1.0
        guide = self.guide if self.travelling else None
        if guide is None or cell >= len(guide.values) or guide.values[cell] <= here:
            return None
        self.passed = [*self.passed[-_NEIGHBOURHOOD:], cell]
        return choose(guide.best[cell], noise)


def _nearby(graph: Graph, start: int, aim: float) -> list[tuple[int, int]]:
    """The route to the nearest cell with an action worth `aim`, by breadth-first search."""
    came_from: dict[int, tuple[int, int]] = {start: (start, 0)}
    layer = [start]
    while layer and len(came_from) < _NEIGHBOURHOOD:
        onward = np.where(
            graph.allowed[layer] & (graph.endings[layer] == 0), graph.likely[layer], UNKNOWN
        )
        cells, layer = layer, []
        for cell, row in zip(cells, onward.tolist(), strict=True):
            for action, following in enumerate(row):
                if following != UNKNOWN and following not in came_from:
                    came_from[following] = cell, action
                    layer.append(following)
        if layer and (reached := action_worth(graph, layer).max(1) >= aim).any():
            route = [came_from[layer[reached.argmax()]]]
            while route[-1][0] != start:
                route.append(came_from[route[-1][0]])
            return route
    return []
