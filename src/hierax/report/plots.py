"""Axes and colours that every figure shares, and the figures that need no map."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
MEASURES = {"success_rate": "success rate", "mean_return": "mean return", "coverage": "coverage"}
_WIDTH = 9.0


def panels(
    count: int, columns: int, aspect: float, titles: Sequence[str] = ()
) -> tuple[Figure, list[Axes]]:
    """A grid of picture panels with no axes. Fixed margins: a layout engine would take seconds."""
    columns = min(columns, count)
    rows, width = math.ceil(count / columns), min(_WIDTH / columns, 6)
    height, title = width * min(max(aspect, 0.15), 1.6), 0.28 if titles else 0.0
    figure = Figure(figsize=(columns * width, rows * (height + title)))
    share = height / (height + title)
    axes = []
    for index in range(count):
        row, column = divmod(index, columns)
        box = (
            (column + 0.02) / columns,
            (rows - row - 0.99) / rows,
            0.96 / columns,
            0.97 * share / rows,
        )
        axes.append(figure.add_axes(box))
        axes[-1].set_axis_off()
        if titles:
            axes[-1].set_title(titles[index], fontsize=10, pad=3, y=1, parse_math=False)
    return figure, axes


def charts(labels: Sequence[str], x_label: str, height: float = 3.0) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(min(_WIDTH, 5.5 * len(labels)), height), layout="constrained")
    axes = list(figure.subplots(1, len(labels), squeeze=False)[0])
    for panel, label in zip(axes, labels, strict=True):
        panel.set(xlabel=x_label, ylabel=label)
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        if label in (MEASURES["success_rate"], MEASURES["coverage"]):
            panel.set_ylim(-0.03, 1.03)
    return figure, axes


def learning_curves(rows: Sequence[Mapping[str, Any]], discovery_steps: int) -> Figure:
    shown = [key for key in MEASURES if any(row.get(key) is not None for row in rows)]
    figure, axes = charts([MEASURES[key] for key in shown], "environment steps")
    for panel, key in zip(axes, shown, strict=True):
        known = [row for row in rows if row.get(key) is not None]
        panel.plot([r["steps"] for r in known], [r[key] for r in known], ".-", color=COLOURS[0])
        panel.axvspan(0, discovery_steps, color=COLOURS[7], alpha=0.2, linewidth=0)
        panel.set_xlim(left=0)
    return figure


def bars(values: Mapping[str, float]) -> Figure:
    figure = Figure(figsize=(6, 0.6 + 0.26 * len(values)), layout="constrained")
    panel = figure.subplots()
    panel.barh(range(len(values)), list(values.values()), color=COLOURS[0])
    panel.set_yticks(range(len(values)), list(values), parse_math=False)
    panel.invert_yaxis()
    panel.spines[["top", "right"]].set_visible(False)
    return figure
