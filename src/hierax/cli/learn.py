"""`hierax train` and `hierax discover`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

import hierax
from hierax.cli.parsing import EnvFlags, parse_with, peek
from hierax.settings import DEFAULT_METHOD, METHODS, Method
from hierax.settings.record import read_record, recorded_method, starting_settings


@dataclass(frozen=True, kw_only=True)
class DiscoverFlags(EnvFlags):
    env: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="ENV")]
    """A built-in world, a map file, a Gymnasium id, or my_module:make."""
    method: str = DEFAULT_METHOD
    """A name from `hierax list`, or my_module:MySettings."""
    out: Path | None = None
    """The run folder; by default under runs/. The same command on the same folder resumes."""


@dataclass(frozen=True, kw_only=True)
class TrainFlags(DiscoverFlags):
    options: Path | None = None
    """The folder of options that were found before."""
    tensorboard: Path | None = None
    """Also log each evaluation to this folder. Needs the tensorboard extra."""


def run_train(flags: Sequence[str]) -> None:
    given, method, out, settings = _read("train", TrainFlags, flags)
    run = hierax.train(
        given.env,
        method,
        out=out,
        options=given.options,
        env_kwargs=given.env_kwargs,
        tensorboard=given.tensorboard,
        progress=True,
        **settings,
    )
    from hierax.report.wording import result_sentence

    print(
        result_sentence(run.summary),
        *run.summary["notes"],
        f"Report: {out / 'report.html'}",
        sep="\n",
    )


def run_discover(flags: Sequence[str]) -> None:
    given, method, out, settings = _read("discover", DiscoverFlags, flags)
    options = hierax.discover(
        given.env, method, out=out, env_kwargs=given.env_kwargs, progress=True, **settings
    )
    print(
        f"Found {len(options)} options in {options.steps:,} steps.\nReport: {out / 'report.html'}"
    )


def _read[F: DiscoverFlags](
    command: str, kind: type[F], flags: Sequence[str]
) -> tuple[F, str, Path, dict[str, Any]]:
    """The command's own flags, the method, the folder, and the settings that were typed."""
    early = peek(flags, "method", "out", "options")
    record = read_record(Path(early["out"]).expanduser()) if early["out"] else None
    name = early["method"] or _implied_method(record, early["options"])
    method, run = starting_settings(name, record)
    given, settings = parse_with(
        kind, [run, method], command, flags, f"{method.name}: {type(method).__doc__}"
    )
    out = given.out or _default_folder(command, given.env, method, settings.get("seed", run.seed))
    hierax.use_compilation_cache()
    return given, name, out, settings


def _implied_method(record: dict[str, Any] | None, options: str | None) -> str:
    if record:
        return recorded_method(record)
    if options and (finder := read_record(Path(options).expanduser())):
        return finder["method"] if finder["method"] in METHODS else "ppo"
    return DEFAULT_METHOD


def _default_folder(command: str, env: str, method: Method, seed: int) -> Path:
    title = re.sub(r"[^\w.-]+", "-", Path(env).stem if Path(env).is_file() else env)
    suffix = "-options" if command == "discover" else ""
    return Path("runs", f"{title}-{method.name}-seed-{seed}{suffix}")
