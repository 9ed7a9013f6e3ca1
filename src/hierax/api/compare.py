"""`compare`."""

import contextlib
import itertools
import numbers
import pickle
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import cloudpickle

from hierax.api.train import Folder, specify
from hierax.envs.simulator import Simulator
from hierax.envs.source import Env, find_env
from hierax.errors import UsageError
from hierax.runs.agent import OptionSet
from hierax.runs.comparison import INDEX, Comparison, Entry
from hierax.runs.folder import RunFolder, claimed
from hierax.runs.spec import Spec
from hierax.runs.sweep import Job, Outcome, run_jobs
from hierax.runs.training import finished_run, is_finished
from hierax.settings import Method, RunSettings, find_method

type Variant = tuple[str | Method, dict[str, Any]]


def compare(
    env: Env | Sequence[Env],
    methods: Sequence[str | Method] | Mapping[str, str | Method] = ("landmarks", "ppo"),
    seeds: int | Iterable[int] = 5,
    *,
    out: Folder | None = None,
    grid: Mapping[str, Sequence[Any]] | None = None,
    options: OptionSet | Folder | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    threshold: float = 0.9,
    measure: str = "success_rate",
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
    **settings: Any,
) -> Comparison:
    """Run each method with each seed on each environment. Run again, it adds what is missing.

    Args:
        methods: names or settings objects, or a mapping from labels to them.
        seeds: how many, counted from 0, or which.
        grid: settings and their values. Each method that has them runs with every combination.
        threshold: the level of `measure` (success_rate, mean_return or coverage) to count steps to.
        workers: local processes. By default one for each core.
        scheduler: the address of a Dask scheduler, to run on its workers instead.
        **settings: fields of `RunSettings`, or of any of the methods.
    """
    if measure not in ("success_rate", "mean_return", "coverage"):
        raise UsageError(f"measure must be success_rate, mean_return or coverage, not {measure!r}.")
    if workers is not None and workers < 1:
        raise UsageError(f"workers must be at least 1, not {workers}.")
    root = None if out is None else Path(out).expanduser()
    variants = _variants(methods, grid or {}, settings)
    jobs: dict[Entry, Job] = {}
    for title, one_env, level in _environments(env, env_kwargs):
        for (label, (method, changes)), seed in itertools.product(variants.items(), _seeds(seeds)):
            entry = Entry(title, label, seed, f"{level}{_slug(label)}/seed-{seed}")
            folder = root / entry.folder if root else None
            jobs[entry] = Job(
                specify(one_env, method, folder, options, env_kwargs, changes | {"seed": seed}),
                folder,
            )
    _check([job.spec for job in jobs.values()], {entry.folder.lower() for entry in jobs})

    with claimed(root, INDEX) if root else contextlib.nullcontext():
        earlier = Comparison.read(root).outcomes if root and (root / INDEX).exists() else {}
        folders = {entry.folder for entry in jobs}
        outcomes = {
            entry: outcome for entry, outcome in earlier.items() if entry.folder not in folders
        }
        outcomes |= {entry: _stored_outcome(job) for entry, job in jobs.items()}
        comparison = Comparison(outcomes, measure, threshold)
        missing = [entry for entry in jobs if outcomes[entry].error]
        if root:
            comparison.write(root)
        finishing = run_jobs([jobs[entry] for entry in missing], workers, scheduler)
        try:
            for count, (index, outcome) in enumerate(finishing, start=1):
                entry = missing[index]
                outcomes[entry] = outcome
                if progress:
                    result = outcome.error or f"{measure} {outcome.summary[measure]}"
                    print(f"[{count}/{len(missing)}] {entry.folder}: {result}", file=sys.stderr)
        finally:
            finishing.close()
            if root:
                comparison.write(root)
    if root:
        from hierax.report.comparison_page import write_comparison_report

        write_comparison_report(root, comparison)
    return comparison


def _stored_outcome(job: Job) -> Outcome:
    if job.folder and is_finished(job.spec, RunFolder(job.folder)):
        return Outcome.of(finished_run(RunFolder(job.folder)))
    return Outcome({}, [], "It has not finished.")


def _environments(
    env: Env | Sequence[Env], kwargs: Mapping[str, Any] | None
) -> list[tuple[str, Env, str]]:
    """Each one's title, and the folder level that it adds where there are several."""
    envs: list[Any] = list(env) if isinstance(env, list | tuple) else [env]
    sources = [find_env(one, kwargs) for one in envs]
    names = [Path(source.name).stem if source.map_text else source.name for source in sources]
    titles = [
        name if names.count(name) == 1 else f"{name}-{rank}" for rank, name in enumerate(names)
    ]
    return [
        (t, one, f"{_slug(t)}/" if len(envs) > 1 else "")
        for t, one in zip(titles, envs, strict=True)
    ]


def _variants(
    methods: Sequence[str | Method] | Mapping[str, str | Method],
    grid: Mapping[str, Sequence[Any]],
    settings: Mapping[str, Any],
) -> dict[str, Variant]:
    listed = [methods] if isinstance(methods, str | Method) else methods
    pairs = listed.items() if isinstance(listed, Mapping) else [(None, method) for method in listed]
    grid = {name.replace("-", "_"): values for name, values in grid.items()}
    variants: dict[str, Variant] = {}
    unused = {*grid, *settings}
    for given, method in pairs:
        kind = find_method(method) if isinstance(method, str) else type(method)
        if not issubclass(kind, Method):
            raise UsageError(f"A method is a name or a settings object, not {method!r}.")
        known = {*kind.names(), *RunSettings.names()} - {"seed"}
        unused -= known
        axes = {name: values for name, values in grid.items() if name in known}
        for values in itertools.product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            label = ",".join(
                [str(given or kind.name), *(f"{name}={value}" for name, value in point.items())]
            )
            if label in variants:
                raise UsageError(
                    f"{label} is there twice. Label variants: methods={{label: settings}}."
                )
            variants[label] = (
                method,
                {name: settings[name] for name in settings.keys() & known} | point,
            )
    if unused or not variants:
        raise UsageError(
            f"No method here has the setting {min(unused)!r}."
            if unused
            else "Give a method to compare."
        )
    return variants


def _seeds(seeds: int | Iterable[int]) -> list[int]:
    listed: Any = range(int(seeds)) if isinstance(seeds, numbers.Integral) else seeds
    checked = list(dict.fromkeys(RunSettings(seed=seed).seed for seed in listed))
    if not checked:
        raise UsageError("Give at least one seed.")
    return checked


def _slug(label: str) -> str:
    return re.sub(r"[^\w=,+.-]+", "_", label).strip(".")[:150] or "_"


def _check(specs: list[Spec], folders: set[str]) -> None:
    """Whatever would fail every run fails here, before any starts."""
    if len(folders) < len(specs):
        raise UsageError("Two labels differ only in case or punctuation, and would share a folder.")
    for spec in {spec.source.name: spec for spec in specs}.values():
        try:
            cloudpickle.dumps(spec)
        except (pickle.PicklingError, TypeError) as error:
            raise UsageError(
                f"{spec.source.name} cannot be sent to a worker: {error}. Use a function at the top of a module."
            ) from error
        Simulator(spec.source, spec.settings, spec.options.layout if spec.options else None).close()
