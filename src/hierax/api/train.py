"""`train` and `discover`."""

import contextlib
import os
from collections.abc import Callable, Mapping
from typing import Any

from hierax.api.load import load_options
from hierax.api.progress import showing_progress
from hierax.envs.source import Env, find_env
from hierax.errors import UsageError, import_extra
from hierax.runs.agent import OptionSet
from hierax.runs.examiner import Row
from hierax.runs.folder import RunFolder
from hierax.runs.spec import Spec
from hierax.runs.training import Listener, Run, train_in_folder, train_in_memory
from hierax.settings import DEFAULT_METHOD, METHODS, Method, RunSettings
from hierax.settings.record import read_record, recorded_method, starting_settings

type Folder = str | os.PathLike[str]


def train(
    env: Env,
    method: str | Method | None = None,
    *,
    out: Folder | None = None,
    options: OptionSet | Folder | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    callback: Callable[[Row], object] | None = None,
    progress: bool = False,
    tensorboard: Folder | None = None,
    report: bool = True,
    **settings: Any,
) -> Run:
    """Learn the task of `env`.

    Args:
        env: a built-in name, a map file, a Gymnasium id, or a function that makes the environment.
        method: a name or a settings object. By default the one that found `options`, or landmarks.
        out: the run folder. The same call on the same folder resumes. None writes nothing.
        options: options that were found before, or their folder.
        env_kwargs: the environment's arguments, or a built-in world's settings.
        callback: receives each row of curve.csv as it is measured.
        progress: show a bar on a terminal, and plain lines anywhere else.
        tensorboard: a folder to log each row to. Needs the tensorboard extra.
        report: write report.html into `out`.
        **settings: any field of `RunSettings` (steps, seed, eval_episodes, ...) or of the method.
    """
    spec = specify(env, method, out, options, env_kwargs, settings)
    with contextlib.ExitStack() as stack:
        callbacks = [callback] if callback else []
        if tensorboard is not None:
            writer = import_extra("tensorboardX", "tensorboard").SummaryWriter(
                os.fspath(tensorboard)
            )
            stack.callback(writer.close)
            callbacks.append(lambda row: _log_scalars(writer, row))
        return _run(spec, out, callbacks, progress, report)


def discover(
    env: Env,
    method: str | Method | None = None,
    *,
    out: Folder | None = None,
    env_kwargs: Mapping[str, Any] | None = None,
    progress: bool = False,
    report: bool = True,
    **settings: Any,
) -> OptionSet:
    """Spend the whole budget on finding options. The arguments are those of `train`."""
    spec = specify(env, method, out, None, env_kwargs, settings, discover_only=True)
    options = _run(spec, out, [], progress, report).options
    if options is None:
        raise UsageError(
            f"{spec.settings.steps} steps were too few to find any option. Raise steps."
        )
    return options


def specify(
    env: Env,
    method: str | Method | None,
    out: Folder | None,
    options: OptionSet | Folder | None,
    env_kwargs: Mapping[str, Any] | None,
    settings: Mapping[str, Any],
    discover_only: bool = False,
) -> Spec:
    """What a call asks for, with whatever it omits taken from the folder or the defaults."""
    folder = None if out is None else RunFolder(out)
    record = folder and read_record(folder.path)
    if options is None:
        options = folder.tree("given-options") if folder and record else None
    elif not isinstance(options, OptionSet):
        options = load_options(options)
    if method is None and record:
        method = recorded_method(record)
    elif method is None and isinstance(options, OptionSet):
        method = options.method if options.method in METHODS else "ppo"
    chosen, run = starting_settings(DEFAULT_METHOD if method is None else method, record or None)
    run_names = settings.keys() & RunSettings.names()
    # None stands for "not given", unless it is a value of the setting.
    given = [n for n in run_names if settings[n] is not None or getattr(RunSettings, n) is None]
    run = run.changed({name: settings[name] for name in given})
    chosen = chosen.changed({name: settings[name] for name in settings.keys() - run_names})
    kwargs = {**(record["env_kwargs"] if record else {}), **(env_kwargs or {})}
    assert options is None or isinstance(options, OptionSet)
    return Spec(find_env(env, kwargs, run.max_episode_steps), chosen, run, options, discover_only)


def _run(
    spec: Spec,
    out: Folder | None,
    callbacks: list[Callable[[Row], object]],
    progress: bool,
    report: bool,
) -> Run:
    def on_row(row: Row) -> None:
        for callback in callbacks:
            callback(row)

    with showing_progress(progress) as on_status:
        listener = Listener(on_status, on_row)
        if out is None:
            return train_in_memory(spec, listener)
        run = train_in_folder(spec, RunFolder(out), listener)
    if report:
        from hierax.report.run_page import write_run_report  # matplotlib is slow to import

        write_run_report(RunFolder(out))
    return run


def _log_scalars(writer: Any, row: Row) -> None:
    for name, value in row.items():
        if name != "steps" and value is not None:
            writer.add_scalar(name, value, row["steps"])
