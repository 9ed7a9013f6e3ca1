"""A run in words."""

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from hierax.settings import METHODS, RunSettings


def result_sentence(summary: Mapping[str, Any]) -> str:
    effort = f"{summary['steps']:,} steps and {summary['wall_seconds']:.0f} s"
    who = f"{summary['method']} on {summary['env']}"
    if summary["mean_return"] is None:
        outcome = f"{who} took {effort}, and was not evaluated."
    elif summary["success_rate"] is None:
        outcome = f"{who} has a mean return of {summary['mean_return']:.4g} after {effort}."
    else:
        outcome = (
            f"{who} succeeds in {summary['success_rate']:.0%} of episodes, with a mean return of "
            f"{summary['mean_return']:.4g}, after {effort}."
        )
    return outcome if summary["finished"] else f"{outcome} The run has not finished."


def repeating_command(record: Mapping[str, Any]) -> str:
    """The command that repeats a run: every setting that differs from its default."""
    words = ["hierax", record["command"], record["env"], "--method", record["method"]]
    for name, value in record["env_kwargs"].items():
        words += ["--env-arg", f"{name}={value}"]
    if record["options"]:
        words += ["--options", "OPTIONS_DIR"]
    words += _flags(record["run_settings"], RunSettings)
    words += _flags(record["method_settings"], METHODS.get(record["method"]))
    return shlex.join(words)


def _flags(settings: Mapping[str, Any], kind: type | None) -> Iterator[str]:
    for name, value in settings.items():
        values = tuple(value) if isinstance(value, list) else value
        if values == getattr(kind, name, object()):
            continue
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            yield from (f"--{flag}", *map(str, value if isinstance(value, list) else [value]))
