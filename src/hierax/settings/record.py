"""Settings that a command omits come from its run folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hierax.errors import UsageError
from hierax.settings.base import Method, find_method
from hierax.settings.run import RunSettings
from hierax.storage import DamagedFile, check_format


def read_json(path: Path) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    try:
        return dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except (ValueError, TypeError) as error:
        raise DamagedFile(f"{path} is damaged ({error}).") from error


def read_record(folder: Path) -> dict[str, Any] | None:
    path = folder / "settings.json"
    record = read_json(path)
    if record is not None:
        if not {"format", "env_identity", "method_settings", "run_settings"} <= record.keys():
            raise UsageError(f"{path} was not written by hierax. Choose another folder.")
        check_format(record["format"], str(path))
    return record


def starting_settings(
    method: str | Method, record: Mapping[str, Any] | None
) -> tuple[Method, RunSettings]:
    """The defaults that a command's own settings then change."""
    if isinstance(method, str):
        kind = find_method(method)
        resumes = record is not None and record["method"] == kind.name
        method = kind().changed(record["method_settings"] if record and resumes else {})
    elif not isinstance(method, Method):
        raise UsageError(
            f"A method is a name or a settings object such as hierax.PPO(), not {method!r}."
        )
    return method, RunSettings().changed(record["run_settings"] if record else {})


def recorded_method(record: Mapping[str, Any]) -> str:
    """A folder's method, which is only ever looked up by name and never imported."""
    return str(record["method"]).replace(":", ".")
