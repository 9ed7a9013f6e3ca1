"""CSV files in which text stays text."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any


def to_csv(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> str:
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    return buffer.getvalue()


def numbers_from_csv(text: str) -> list[dict[str, Any]]:
    def number(cell: str) -> float | None:
        return (int(cell) if cell.isdigit() else float(cell)) if cell else None

    return [{k: number(v) for k, v in row.items()} for row in csv.DictReader(io.StringIO(text))]


def _inert(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    return f"'{cell}" if is_formula else cell
