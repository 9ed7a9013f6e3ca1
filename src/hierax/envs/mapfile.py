"""Read a text map as people write and save it. docs/environments.md gives the format."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hierax.errors import UsageError

MAX_SIDE = 1000
MAX_BYTES = 8_000_000

_SYMBOLS = "#X.SGKL"
_NUMBER = re.compile(r"[+-]?\d{1,9}(\.\d+)?")
_SIZE = re.compile(r"\s*(\d+)\s*,\s*(\d+)[\s,]*")


@dataclass(frozen=True)
class Map:
    symbols: np.ndarray
    """(rows, columns) of "#", ".", "S", "G", "K" and "L", walled all round."""
    rewards: np.ndarray
    name: str = "the map"


class _Line(NamedTuple):
    number: int
    text: str


class _Cell(NamedTuple):
    column: int
    text: str


def read_map_text(path: Path) -> str:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise UsageError(f"{path} has {size:,} bytes, and a map may have {MAX_BYTES:,}.")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"Could not read the map {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text (byte {error.start}). Save it so.") from error


def parse_map(text: str, name: str = "the map") -> Map:
    def fault(line: _Line, column: int, message: str) -> UsageError:
        return UsageError(f"{name}, line {line.number}, column {column}: {message}")

    lines, size_line = _rows(text)
    if not lines:
        raise UsageError(f"{name} has no rows of cells. Draw walls with # and floor with '.'.")
    if len(lines) > MAX_SIDE:
        raise fault(lines[MAX_SIDE], 1, f"a map may have {MAX_SIDE} rows.")
    separator = _separator(lines)
    indent = min(len(line.text) - len(line.text.lstrip()) for line in lines)

    rows: list[list[str]] = []
    blank: tuple[_Line, int] | None = None
    for line in lines:
        cells = _cells(line.text, separator, indent)
        if len(cells) > MAX_SIDE:
            raise fault(line, cells[MAX_SIDE].column, f"a map may have {MAX_SIDE} columns.")
        for column, cell in cells:
            if not cell:
                blank = blank or (line, column)
            elif not _is_symbol(cell) and not (separator and _NUMBER.fullmatch(cell)):
                raise fault(
                    line,
                    column,
                    f"{cell[:20]!r} is not a cell. Use # or X, '.', S, G, K or L; a reward is a "
                    "number, in a map with spaces or commas between all cells.",
                )
        if rows and len(cells) != len(rows[0]):
            raise fault(
                line,
                cells[min(len(cells) - 1, len(rows[0]))].column,
                f"this row has {len(cells)} cells, but line {lines[0].number} has {len(rows[0])}.",
            )
        rows.append([cell.upper().replace("X", "#") or "." for _, cell in cells])

    grid = np.array(rows)
    if size_line and tuple(map(int, re.findall(r"\d+", size_line.text))) != grid.shape:
        raise fault(size_line, 1, f"the map has {grid.shape[0]},{grid.shape[1]} cells.")
    numbers = ~np.isin(grid, list(_SYMBOLS))
    if not np.isin(grid, ["#", "."]).any() and numbers.any():
        raise fault(lines[0], 1, "numbers are rewards. Write walls as # and floor as '.'.")
    walled = (grid[[0, -1]] == "#").all() and (grid[:, [0, -1]] == "#").all()
    if not walled and separator == " " and not (grid == ".").any():
        blank = lines[0], 1
    if blank and not walled:
        raise fault(
            *blank,
            "with blank floor and an open edge, the size of the map is unclear. "
            "Write floor as '.', or wall the map all round.",
        )
    rewards = np.where(numbers, grid, "0").astype(np.float32)
    symbols = np.where(numbers, ".", grid).astype("U1")
    if not walled:
        symbols, rewards = np.pad(symbols, 1, constant_values="#"), np.pad(rewards, 1)
    return Map(symbols, rewards, name)


def _rows(text: str) -> tuple[list[_Line], _Line | None]:
    """The lines that hold cells, and the one that gives the size."""
    lines = [
        _Line(number, content)
        for number, raw in enumerate(text.splitlines(), start=1)
        if (content := raw.partition("//")[0].replace("\xa0", " ").rstrip(" \t,;"))
    ]
    size_line = None
    for start, line in enumerate(lines):
        if size_line is None and _SIZE.fullmatch(line.text):
            size_line = line
        elif not _is_title(line.text):
            return lines[start:], size_line
    return [], size_line


def _is_symbol(cell: str) -> bool:
    return len(cell) == 1 and cell.upper() in _SYMBOLS


def _is_title(text: str) -> bool:
    """Words, as opposed to a row of cells with a slip of the finger in it."""
    words = re.findall(r"[^\W\d_]{2,}", text)
    foreign = sum(not _is_symbol(letter) for word in words for letter in word)
    return foreign >= 2 and 3 * foreign >= sum(map(_is_symbol, text.strip("# ")))


def _separator(lines: list[_Line]) -> str:
    """What stands between cells: a delimiter, " ", or "" where each character is a cell."""
    texts = [line.text.strip() for line in lines]
    for delimiter in ",;\t":
        if 2 * sum(delimiter in text for text in texts) > len(texts):
            return delimiter
    words = [word for text in texts for word in text.split() if not _NUMBER.fullmatch(word)]
    joined = sum(len(word) for word in words if len(word) > 1)
    spaced = any(" " in text for text in texts)
    return " " if spaced and 5 * joined <= sum(map(len, words)) else ""


def _cells(text: str, separator: str, indent: int) -> list[_Cell]:
    if not separator:
        row = text[indent : indent + MAX_SIDE + 1]
        return [_Cell(column, cell.strip(" ")) for column, cell in enumerate(row, indent + 1)]
    if separator == " ":
        return [_Cell(match.start() + 1, match[0]) for match in re.finditer(r"\S+", text)]
    cells, column = [], 1
    for part in text.split(separator, MAX_SIDE + 1):
        cells.append(_Cell(column, part.strip(' "')))
        column += len(part) + 1
    return cells
