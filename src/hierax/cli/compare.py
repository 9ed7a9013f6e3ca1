"""`hierax compare` and `hierax reproduce`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

import hierax
from hierax.cli.parsing import EnvFlags, assignments, literal, parse, parse_with, peek
from hierax.settings import RunSettings, find_method


@dataclass(frozen=True, kw_only=True)
class WhereFlags:
    workers: int | None = None
    """Local processes. By default one for each core."""
    scheduler: str | None = None
    """The address of a Dask scheduler, to run on its workers. Needs the cluster extra."""


@dataclass(frozen=True, kw_only=True)
class CompareFlags(EnvFlags, WhereFlags):
    env: Annotated[tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="ENV")]
    """One environment or several."""
    methods: tuple[str, ...] = ("landmarks", "ppo")
    """Names from `hierax list`, or my_module:MySettings. Their settings are flags too."""
    seeds: tuple[int, ...] = (5,)
    """How many seeds, or a list of two or more."""
    out: Path = Path("runs/comparison")
    """Run again on the same folder, it adds what is missing."""
    grid: Annotated[
        tuple[str, ...], tyro.conf.UseAppendAction, tyro.conf.arg(metavar="SETTING=A,B")
    ] = ()
    """Run every value of a setting. Repeat it for every combination of several."""
    options: Path | None = None
    """The folder of options for every method to start from."""
    measure: Literal["success_rate", "mean_return", "coverage"] = "success_rate"
    """What the threshold is of."""
    threshold: float = 0.9
    """The table counts the steps to this level."""


@dataclass(frozen=True, kw_only=True)
class ReproduceFlags(WhereFlags):
    """Make one of the papers' figures, beside the paper's values."""

    figure: Annotated[str, tyro.conf.Positional, tyro.conf.arg(metavar="FIGURE")]
    """A name from `hierax list`."""
    quick: bool = False
    """Two seeds and a fifth of the steps."""
    out: Path | None = None
    """By default runs/FIGURE."""


def run_compare(flags: Sequence[str]) -> int:
    names = peek(flags, "methods", nargs="*")["methods"] or CompareFlags.methods
    starts = [RunSettings(), *(find_method(name)() for name in names)]
    given, settings = parse_with(
        CompareFlags, starts, "compare", flags, "Run methods x seeds, and compare them."
    )
    values = assignments(given.grid, "--grid", convert=_listed)
    comparison = hierax.compare(
        given.env,
        given.methods,
        given.seeds[0] if len(given.seeds) == 1 else given.seeds,
        grid=values,
        env_kwargs=given.env_kwargs,
        progress=True,
        **{
            name: getattr(given, name)
            for name in ("out", "options", "measure", "threshold", "workers", "scheduler")
        },
        **settings,
    )
    print(f"{comparison}\nReport: {given.out / 'report.html'}")
    return int(bool(comparison.failures))


def run_reproduce(flags: Sequence[str]) -> None:
    given = parse(ReproduceFlags, "reproduce", flags)
    hierax.use_compilation_cache()
    print(
        hierax.reproduce(
            given.figure,
            given.out,
            quick=given.quick,
            workers=given.workers,
            scheduler=given.scheduler,
            progress=True,
        )
    )


def _listed(text: str) -> list[object]:
    """1,2 and (32,32),(64,64) and pca,kmeans."""
    values = literal(f"[{text}]")
    return (
        values if isinstance(values, list) else [literal(part.strip()) for part in text.split(",")]
    )
