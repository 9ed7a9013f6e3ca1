"""Figures over the states of a world: on its map, or as a cloud of points where it has none."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from hierax.report.plots import COLOURS, panels
from hierax.runs.pictures import Pictures

_MOST_ARROWS = 2000
_MARKERS: Any = "o*Ds^P"
_WALL = "#3c3c42"


def value_maps(
    pictures: Pictures, values: np.ndarray, titles: Sequence[str], actions: np.ndarray | None = None
) -> Figure:
    """One panel for each column of `values`, with the arrows of `actions`."""
    figure, axes = _panels(pictures, titles)
    points = _points(pictures, pictures.cloud)
    for column, panel in enumerate(axes):
        _shade(panel, pictures, points, values[:, column], cmap="viridis")
        if actions is not None and pictures.arrows is not None and len(points) <= _MOST_ARROWS:
            acting = actions[:, column] >= 0
            down, right = 0.6 * pictures.arrows[actions[acting, column]].T
            style: Any = {
                "angles": "xy",
                "scale_units": "xy",
                "units": "xy",
                "scale": 1,
                "width": 0.1,
            }
            panel.quiver(*points[acting].T, right, down, pivot="middle", color="white", **style)
    return figure


def visit_map(pictures: Pictures) -> Figure:
    assert pictures.floor is not None
    figure, (panel,) = _panels(pictures)
    visits = pictures.visits[pictures.floor.ravel()]
    scale = colors.LogNorm(1, max(visits.max(), 2))
    _shade(panel, pictures, None, np.where(visits > 0, visits, np.nan), cmap="viridis", norm=scale)
    figure.colorbar(panel.images[-1], ax=panel, shrink=0.8, label="visits")
    return figure


def visited_cloud(pictures: Pictures) -> Figure:
    assert pictures.cloud is not None
    figure, (panel,) = _panels(pictures)
    x, y = pictures.cloud[::-1].T  # a place's first visit is drawn on top
    style: Any = {"s": 12, "cmap": "viridis", "linewidths": 0, "rasterized": True}
    dots = panel.scatter(x, y, c=np.linspace(1, 0, len(x)), **style)
    figure.colorbar(dots, ax=panel, shrink=0.8, ticks=[0, 1]).set_ticklabels(["early", "late"])
    return figure


def structure(pictures: Pictures) -> Figure:
    """A method's regions, graph, route and marked places."""
    findings, points = pictures.findings, _points(pictures, pictures.findings.positions)
    figure, (panel,) = _panels(pictures)
    if pictures.background is not None:
        panel.imshow(pictures.background)
    if findings.regions is not None:
        palette = colors.ListedColormap(COLOURS)
        _shade(
            panel,
            pictures,
            points,
            findings.regions % len(COLOURS),
            cmap=palette,
            vmin=-0.5,
            vmax=7.5,
            alpha=0.35,
        )
    if findings.edges is not None:
        panel.add_collection(
            LineCollection(
                list(points[findings.edges]), colors=COLOURS[5], linewidths=0.7, rasterized=True
            )
        )
        panel.autoscale_view()
    if findings.route is not None and len(findings.route):
        panel.plot(*points[findings.route].T, color=COLOURS[1], linewidth=2, label="route")
    for (name, rows), marker, colour in zip(
        findings.marks.items(), _MARKERS, COLOURS[2:], strict=False
    ):
        if len(rows):
            x, y = points[rows].T
            panel.scatter(x, y, s=110, c=colour, marker=marker, ec="black", label=name, zorder=3)
    if panel.get_legend_handles_labels()[0]:
        panel.set_position((0.02, 0.08, 0.96, 0.9))
        figure.legend(loc="lower center", ncols=4, frameon=False)
    return figure


def _points(pictures: Pictures, without_map: np.ndarray | None) -> np.ndarray:
    """Each state's (x, y)."""
    if pictures.floor is not None:
        return np.argwhere(pictures.floor)[:, ::-1]
    assert without_map is not None
    return without_map


def _panels(pictures: Pictures, titles: Sequence[str] = ()) -> tuple[Figure, list[Axes]]:
    ground = pictures.screen if pictures.floor is None else pictures.floor
    aspect = 0.8 if ground is None else ground.shape[0] / ground.shape[1]
    figure, axes = panels(len(titles) or 1, 4, aspect, titles)
    if pictures.screen is not None:
        for panel in axes:
            panel.imshow(pictures.screen, cmap="Greys", vmax=512)
    return figure, axes


def _shade(panel: Axes, pictures: Pictures, points: Any, values: np.ndarray, **style: Any) -> None:
    if pictures.floor is None:
        x, y = points.T
        panel.scatter(x, y, s=9, c=values, linewidths=0, rasterized=True, **style)
        return
    if not panel.images:
        panel.imshow(pictures.floor, cmap=colors.ListedColormap([_WALL, "white"]), vmin=0, vmax=1)
    grid = np.full(pictures.floor.shape, np.nan)
    grid[pictures.floor] = values
    panel.imshow(grid, interpolation="nearest", **style)
