"""All that defines a run, and its record in `settings.json`."""

import dataclasses
import json
import platform
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from hierax.envs.source import Source
from hierax.errors import UsageError
from hierax.runs.agent import OptionSet
from hierax.settings import Method, RunSettings
from hierax.settings.run import FREE_ON_RESUME
from hierax.storage import FORMAT_VERSION

_LIBRARIES = ("hierax", "jax", "equinox", "optax", "gymnasium", "numpy", "scipy")


@dataclass(frozen=True)
class Spec:
    source: Source
    method: Method
    settings: RunSettings
    options: OptionSet | None = None
    discover_only: bool = False

    def __post_init__(self) -> None:
        method, steps = self.method, self.settings.steps
        if self.discover_only and not method.finds_options:
            raise UsageError(f"{method.name} finds no options. `hierax list` marks those that do.")
        if self.options and not method.accepts(self.options.method):
            raise UsageError(
                f"{method.name} cannot use options from {self.options.method}. Use ppo or dqn, "
                "or leave the method out."
            )
        if steps < method.num_envs:
            raise UsageError(
                f"steps={steps} is less than one step in each of {method.num_envs} copies. "
                "Raise steps, or lower num_envs."
            )

    def record(self) -> dict[str, Any]:
        record = {
            "format": FORMAT_VERSION,
            "command": "discover" if self.discover_only else "train",
            "env": self.source.name,
            "env_identity": self.source.identity,
            "env_kwargs": self.source.kwargs,
            "method": self.method.name,
            "method_settings": dataclasses.asdict(self.method),
            "run_settings": dataclasses.asdict(self.settings),
            "options": self.options.digest() if self.options else None,
            "versions": {"python": platform.python_version()}
            | {name: metadata.version(name) for name in _LIBRARIES},
        }
        return json.loads(json.dumps(record, default=_plain))

    def check_resumes(self, saved: dict[str, Any], folder: object) -> None:
        """Refuse, by name, whatever differs from the run that `saved` records."""
        ours, theirs = _comparable(self.record()), _comparable(saved)
        # A setting that the folder lacks is newer than it, and an argument that it lacks was unset.
        names = [name for name in ours | theirs if name in theirs or name.startswith("environment")]
        differing = [name for name in names if ours.get(name) != theirs.get(name)]
        if differing:
            changes = "; ".join(
                f"{name} is {theirs.get(name)!r} there and {ours.get(name)!r} here"
                for name in (["method"] if "method" in differing else differing)
            )
            raise UsageError(
                f"{folder} holds another run: {changes}. Repeat its settings to resume it, "
                "or choose another folder."
            )


def _comparable(record: dict[str, Any]) -> dict[str, Any]:
    flat = {
        "env": record["env_identity"],
        **{name: record[name] for name in ("command", "method", "options")},
        **{f"environment argument {name}": value for name, value in record["env_kwargs"].items()},
        **record["method_settings"],
        **record["run_settings"],
    }
    return {name: value for name, value in flat.items() if name not in FREE_ON_RESUME}


def _plain(value: Any) -> Any:
    """An argument that JSON lacks. An address in a `repr` would never match on resuming."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return repr(value).partition(" at 0x")[0]
