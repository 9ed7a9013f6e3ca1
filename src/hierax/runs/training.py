"""Run a specification to its end, saving as it goes."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hierax.errors import UsageError
from hierax.runs.agent import Agent, OptionSet, SavedAgent
from hierax.runs.examiner import Row
from hierax.runs.folder import RunFolder, claimed
from hierax.runs.session import Session, Snapshot, Status
from hierax.runs.spec import Spec
from hierax.settings.record import read_record

SAVE_SECONDS = 30.0
"""The most work that a kill can cost, unless saving is itself slow."""
_SAVING_SHARE = 0.05


@dataclass(frozen=True)
class Run:
    summary: dict[str, Any]
    curve: list[Row] = field(repr=False)
    out: Path | None
    _agent: Callable[[], SavedAgent] = field(repr=False)
    _options: Callable[[], OptionSet | None] = field(repr=False)

    def agent(self, greedy: bool | None = None) -> Agent:
        return Agent(self._agent(), greedy)

    @property
    def options(self) -> OptionSet | None:
        return self._options()


@dataclass(frozen=True)
class Listener:
    on_status: Callable[[Status], None] = lambda status: None
    on_row: Callable[[Row], None] = lambda row: None


def train_in_memory(spec: Spec, listener: Listener) -> Run:
    with Session(spec) as session:
        while not session.finished:
            _advance(session, listener, bool)
    return Run(session.summary(), session.rows, None, session.agent, session.options)


def train_in_folder(
    spec: Spec,
    folder: RunFolder,
    listener: Listener,
    segment: Callable[[Spec, bytes | None], Snapshot] | None = None,
) -> Run:
    """Start, resume or extend the run in `folder`: here, or through `segment` somewhere else."""
    with claimed(folder.path, "settings.json"):
        if not is_finished(spec, folder):
            checkpoint = folder.checkpoint()
            if segment is None:
                _train_here(spec, checkpoint, folder, listener)
            else:
                _train_elsewhere(spec, checkpoint, folder, segment)
        return finished_run(folder)


def finished_run(folder: RunFolder) -> Run:
    summary = folder.summary() or {}
    return Run(
        summary,
        folder.rows(),
        folder.path,
        lambda: folder.tree("agent"),
        lambda: folder.tree("options"),
    )


def is_finished(spec: Spec, folder: RunFolder) -> bool:
    """Whether nothing is left to do. A folder that holds another run is refused."""
    if record := read_record(folder.path):
        spec.check_resumes(record, folder.path)
    summary, budget = folder.summary(), spec.settings.steps
    if not summary:
        return False
    if budget < summary["steps"]:
        raise UsageError(
            f"{folder.path} has already taken {summary['steps']:,} steps, more than steps={budget}. "
            "Ask for more to extend it, or choose another folder."
        )
    if spec.discover_only and budget != summary["budget"]:
        raise UsageError(
            f"{folder.path} holds options found with steps={summary['budget']}, and other runs may "
            "rely on them. Choose another folder."
        )
    same_stop = (
        record and record["run_settings"]["stop_at_success"] == spec.settings.stop_at_success
    )
    return bool(summary["finished"] and same_stop) and budget <= summary["budget"]


def _train_here(
    spec: Spec, checkpoint: bytes | None, folder: RunFolder, listener: Listener
) -> None:
    with Session(spec, checkpoint) as session, _deferred_interrupt() as interrupted:
        del checkpoint
        saved_at, saved_rows, cost = time.monotonic(), len(session.rows), 0.0
        while not (session.finished or interrupted.is_set()):
            _advance(session, listener, interrupted.is_set)
            # A new row is saved as soon as that is cheap, so curve.csv never runs ahead of the state.
            wait = max(cost / _SAVING_SHARE, 0 if len(session.rows) > saved_rows else SAVE_SECONDS)
            if (now := time.monotonic()) > saved_at + min(wait, max(2 * SAVE_SECONDS, 4 * cost)):
                folder.write(spec, session.snapshot(with_pictures=False))
                saved_at, saved_rows = time.monotonic(), len(session.rows)
                cost = saved_at - now
        folder.write(spec, session.snapshot(with_pictures=True))
        if not session.finished:
            raise KeyboardInterrupt


def _train_elsewhere(
    spec: Spec,
    checkpoint: bytes | None,
    folder: RunFolder,
    segment: Callable[[Spec, bytes | None], Snapshot],
) -> None:
    while True:
        snapshot = segment(spec, checkpoint)
        folder.write(spec, snapshot)
        if snapshot.summary["finished"]:
            return
        checkpoint = snapshot.files["checkpoint.npz"]


def _advance(session: Session, listener: Listener, stopped: Callable[[], bool]) -> None:
    rows = len(session.rows)
    session.advance(stopped)
    listener.on_status(session.status())
    for row in session.rows[rows:]:
        listener.on_row(dict(row))


@contextlib.contextmanager
def _deferred_interrupt() -> Iterator[threading.Event]:
    """The first Ctrl-C waits for the end of the round. A second one does not."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def handle(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    earlier = signal.signal(signal.SIGINT, handle)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, earlier)
