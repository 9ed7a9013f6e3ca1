"""A bar on a terminal, and plain lines anywhere else."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console

from hierax.runs.session import Status

_LINE_SECONDS = 10.0


@contextlib.contextmanager
def showing_progress(enabled: bool) -> Iterator[Callable[[Status], None]]:
    console = Console(stderr=True)
    if not enabled:
        yield lambda status: None
    elif not console.is_terminal:
        yield _Lines()
    else:
        columns = (
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[figures]}"),
            progress.TimeRemainingColumn(compact=True),
        )
        with progress.Progress(*columns, console=console, refresh_per_second=4) as bar:
            task, speed = bar.add_task("compiling", total=None, figures=""), _Speed()
            yield lambda status: bar.update(
                task,
                description=status.phase,
                completed=status.steps,
                total=status.budget,
                figures=_figures(status, speed(status)),
            )


class _Speed:
    """Steps a second since the first status, so that a resumed run does not start high."""

    def __init__(self) -> None:
        self._origin: tuple[float, int] | None = None

    def __call__(self, status: Status) -> float:
        now = time.monotonic()
        self._origin = self._origin or (now, status.steps)
        return (status.steps - self._origin[1]) / max(now - self._origin[0], 1e-3)


class _Lines:
    def __init__(self) -> None:
        self._speed = _Speed()
        self._phase, self._printed = "", 0.0

    def __call__(self, status: Status) -> None:
        speed, now = self._speed(status), time.monotonic()
        if status.phase != self._phase or now > self._printed + _LINE_SECONDS:
            self._phase, self._printed = status.phase, now
            print(f"{status.phase}: {_figures(status, speed)}", file=sys.stderr, flush=True)


def _figures(status: Status, speed: float) -> str:
    text = f"{status.steps:,}/{status.budget:,} steps, {speed:,.0f}/s"
    if status.latest is None:
        return text
    if (success := status.latest["success_rate"]) is not None:
        return f"{text}, success {success:.0%}"
    return f"{text}, return {status.latest['mean_return']:.4g}"
