"""`write_report`."""

import os
from pathlib import Path

from hierax.report.comparison_page import write_comparison_report
from hierax.report.run_page import write_run_report
from hierax.runs.comparison import INDEX, Comparison
from hierax.runs.folder import RunFolder


def write_report(folder: str | os.PathLike[str], figures: str | None = None) -> Path:
    """Write report.html from a folder's data, and with `figures` each figure in that format."""
    path = Path(folder).expanduser()
    if (path / INDEX).exists():
        return write_comparison_report(path, Comparison.read(path), figures)
    return write_run_report(RunFolder(folder), figures)
