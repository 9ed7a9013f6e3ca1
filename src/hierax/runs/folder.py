"""The run folder. docs/run-folder.md describes its files."""

import contextlib
import json
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock

import hierax.methods  # noqa: F401 (so that every stored class is known)
from hierax import storage
from hierax.errors import UsageError
from hierax.runs.examiner import Row
from hierax.runs.session import Snapshot
from hierax.runs.spec import Spec
from hierax.runs.tables import numbers_from_csv, to_csv
from hierax.settings.record import read_json, read_record

CURVE_COLUMNS = ("steps", "episodes", "success_rate", "mean_return", "mean_length", "coverage")
_CHECKPOINTS = ("checkpoint.npz", "checkpoint.previous.npz")

log = logging.getLogger("hierax")


@contextlib.contextmanager
def claimed(path: Path, marker: str) -> Iterator[None]:
    """Hold a folder that is new, empty, or ours by its `marker` file, against other commands."""
    existed = path.exists()
    try:
        path.mkdir(parents=True, exist_ok=True)
        if not (path / marker).exists() and any(p.name[0] != "." for p in path.iterdir()):
            raise UsageError(f"{path} holds other files, and no {marker}. Choose another folder.")
        lock = filelock.FileLock(path / ".lock")
        lock.acquire(timeout=1)
    except filelock.Timeout as error:
        raise UsageError(
            f"Another command is using {path}. Wait, or choose another folder."
        ) from error
    except OSError as error:
        raise UsageError(f"Could not use {path} as a folder: {error.strerror}.") from error
    try:
        yield
    finally:
        if not existed and [p.name for p in path.iterdir()] == [".lock"]:
            (path / ".lock").unlink()
            path.rmdir()
        lock.release()


class RunFolder:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()

    def record(self) -> dict[str, Any]:
        record = read_record(self.path)
        if record is None:
            raise UsageError(f"{self.path} is not a run folder: it has no settings.json.")
        return record

    def summary(self) -> dict[str, Any] | None:
        return read_json(self.path / "summary.json")

    def rows(self) -> list[Row]:
        path = self.path / "curve.csv"
        try:
            return numbers_from_csv(path.read_text(encoding="utf-8-sig")) if path.exists() else []
        except (ValueError, AttributeError) as error:
            raise storage.DamagedFile(f"{path} is damaged ({error}).") from error

    def tree(self, name: str) -> Any:
        """What `name`.npz holds, or None if there is no such file."""
        path = self.path / f"{name}.npz"
        return storage.loads(path.read_bytes(), str(path)) if path.exists() else None

    def checkpoint(self) -> bytes | None:
        """The newest checkpoint that is whole. A damaged one is set aside, and named."""
        damaged = []
        for path in (self.path / name for name in _CHECKPOINTS):
            if not path.exists():
                continue
            data = path.read_bytes()
            try:
                storage.loads(data, str(path))
            except storage.DamagedFile as error:
                damaged.append((path, str(error)))
                continue
            for broken, reason in damaged:
                log.warning("%s Resuming from %s.", reason, path.name)
                broken.replace(broken.with_suffix(".damaged"))
            return data
        if damaged or self.summary():
            reason = damaged[0][1] if damaged else f"{self.path / _CHECKPOINTS[0]} is missing."
            raise UsageError(f"{reason} There is no earlier one, so this run cannot be resumed.")
        return None

    def write(self, spec: Spec, snapshot: Snapshot) -> None:
        """The checkpoint goes first and the summary last, so a kill in between loses nothing."""
        if spec.source.map_text and not (self.path / "map.txt").exists():
            inputs = {"map.txt": spec.source.map_text.encode()}
        else:
            inputs = {}
        if spec.options and not (self.path / "given-options.npz").exists():
            inputs["given-options.npz"] = storage.dumps(spec.options)
        files: dict[str, bytes | str] = {
            "settings.json": json.dumps(spec.record() | {"spaces": snapshot.spaces}, indent=2),
            **inputs,
            **snapshot.files,
            "curve.csv": to_csv(snapshot.rows, CURVE_COLUMNS),
            "summary.json": json.dumps(snapshot.summary, indent=2),
        }
        for name, data in files.items():
            backup = self.path / _CHECKPOINTS[1] if name == _CHECKPOINTS[0] else None
            storage.write_atomically(self.path / name, data, backup)
