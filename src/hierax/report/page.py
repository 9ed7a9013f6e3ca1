"""One HTML file that needs no network. The template escapes all text."""

import base64
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from hierax.storage import write_atomically

_DPI = 110


@dataclass(frozen=True)
class Section:
    title: str
    caption: str = ""
    figure: Figure | None = None
    gif: bytes | None = None
    table: Sequence[Sequence[Any]] = ()
    """The first row is the heading."""
    code: str = ""


def write_page(
    folder: Path,
    title: str,
    lead: str,
    notes: Sequence[str],
    sections: Sequence[Section],
    figure_format: str | None = None,
) -> Path:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hierax.report", ""), autoescape=True
    )
    page = environment.get_template("page.html").render(
        title=title, lead=lead, notes=notes, sections=[(s, _image_address(s)) for s in sections]
    )
    write_atomically(folder / "report.html", page)
    for section in sections:
        if figure_format and section.figure:
            name = re.sub(r"\W+", "-", section.title.lower()).strip("-")
            (folder / "figures").mkdir(exist_ok=True)
            write_atomically(
                folder / "figures" / f"{name}.{figure_format}",
                _saved(section.figure, figure_format),
            )
    return folder / "report.html"


def _saved(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, dpi=_DPI)
    return buffer.getvalue()


def _image_address(section: Section) -> str | None:
    kind, data = ("png", _saved(section.figure, "png")) if section.figure else ("gif", section.gif)
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}" if data else None
