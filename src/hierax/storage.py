"""Trees of arrays as `.npz` bytes, with their structure in JSON.

Loading needs no template, so a state may grow. It builds only classes that were marked with
`stored`, imports nothing and unpickles nothing. A class's name and fields are part of the format.
"""

import dataclasses
import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from hierax.errors import UsageError

FORMAT_VERSION = 1

_CLASSES: dict[str, type] = {}


class DamagedFile(UsageError):
    """Stored bytes that were cut short or changed."""


def stored[T: type](cls: T) -> T:
    """Allow a dataclass or a named tuple in saved trees, under its class name."""
    owner = _CLASSES.get(cls.__name__, cls).__module__
    if owner != cls.__module__ and owner.startswith("hierax."):
        raise UsageError(f"{owner} already stores a class named {cls.__name__}. Rename yours.")
    _CLASSES[cls.__name__] = cls
    return cls


def dumps(tree: Any) -> bytes:
    arrays: dict[str, Any] = {}
    structure = {"format": FORMAT_VERSION, "tree": _describe(tree, "tree", arrays)}
    buffer = io.BytesIO()
    np.savez(buffer, structure=np.frombuffer(json.dumps(structure).encode(), np.uint8), **arrays)
    return buffer.getvalue()


def loads(data: bytes, source: str = "The saved state") -> Any:
    try:
        with np.load(io.BytesIO(data)) as archive:
            arrays = dict(archive)
        structure = json.loads(arrays["structure"].tobytes())
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, ValueError) as error:
        raise DamagedFile(f"{source} is damaged or cut short ({error}).") from error
    check_format(structure["format"], source)
    return _build(structure["tree"], arrays)


def check_format(version: int, source: str) -> None:
    if version > FORMAT_VERSION:
        raise UsageError(
            f"{source} has format {version}, and this hierax reads up to {FORMAT_VERSION}. "
            "Upgrade hierax."
        )


def write_atomically(path: Path, data: bytes | str, backup: Path | None = None) -> None:
    """Replace `path` whole or not at all. Its old content moves to `backup`, if one is named."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data.encode() if isinstance(data, str) else data)
            file.flush()
            os.fsync(file.fileno())
        if backup and path.exists():
            path.replace(backup)
        partial.replace(path)
    except OSError as error:
        raise UsageError(
            f"Could not write {path}: {error.strerror}. What was saved before is intact."
        ) from error
    finally:
        partial.unlink(missing_ok=True)


def _describe(node: Any, name: str, arrays: dict[str, Any]) -> Any:
    def children(items: Any) -> dict[str, Any]:
        return {key: _describe(value, f"{name}.{key}", arrays) for key, value in items}

    if hasattr(node, "__array__"):
        arrays[name] = np.asarray(node)
        return {"array": name}
    if node is None or isinstance(node, bool | int | float | str):
        return node
    if isinstance(node, np.random.Generator):
        return {"generator": node.bit_generator.state}
    if isinstance(node, dict):
        return {"dict": children(node.items())}
    if type(node) in (list, tuple):
        return {type(node).__name__: list(children(enumerate(node)).values())}
    if type(node).__name__ not in _CLASSES:
        raise TypeError(f"Cannot save the {type(node).__name__} at {name}: mark it with @stored.")
    names = getattr(node, "_fields", None) or [f.name for f in dataclasses.fields(node)]
    fields = children((field, getattr(node, field)) for field in names)
    return {"class": type(node).__name__, "fields": fields}


def _build(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    match node:
        case {"array": name}:
            return arrays[name]
        case {"generator": state}:
            generator = np.random.default_rng()
            generator.bit_generator.state = state
            return generator
        case {"dict": items}:
            return {key: _build(value, arrays) for key, value in items.items()}
        case {"list": items}:
            return [_build(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_build(item, arrays) for item in items)
        case {"class": name, "fields": fields}:
            if name not in _CLASSES:
                raise UsageError(
                    f"The run holds a {name}, which is not part of hierax. "
                    "Import the module that defines it, then load the run."
                )
            return _CLASSES[name](**_build({"dict": fields}, arrays))
    return node
