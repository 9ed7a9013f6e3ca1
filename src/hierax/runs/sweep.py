"""Many runs at once, on local processes or on a Dask cluster."""

import contextlib
import functools
import os
import queue
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loky import cpu_count

from hierax.envs.workers import start_worker
from hierax.errors import UsageError, import_extra
from hierax.runs.cache import use_compilation_cache
from hierax.runs.folder import RunFolder
from hierax.runs.session import Snapshot, run_segment
from hierax.runs.spec import Spec
from hierax.runs.training import Listener, Run, train_in_folder, train_in_memory

SEGMENT_SECONDS = 60.0
_ATTEMPTS = 3
_CONNECT_SECONDS = 10
_WORKER_ENVIRONMENT = {
    # On a CPU, a process with one thread for each core beats any sharing of threads.
    "PJRT_NPROC": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


@dataclass(frozen=True)
class Job:
    spec: Spec
    folder: Path | None


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, Any]
    curve: list[dict[str, Any]]
    error: str | None = None

    @classmethod
    def of(cls, run: Run) -> "Outcome":
        return cls(run.summary, run.curve)


def run_jobs(
    jobs: Sequence[Job], workers: int | None, scheduler: str | None
) -> Generator[tuple[int, Outcome]]:
    """Each job's index and outcome, as it ends. A failure is an outcome, and stops no other job."""
    if not jobs:
        return
    opened = _cluster(scheduler) if scheduler else _local(min(workers or cpu_count(), len(jobs)))
    threads = None
    try:
        with opened as (run, slots):
            threads = ThreadPoolExecutor(slots)
            futures = {threads.submit(run, job): index for index, job in enumerate(jobs)}
            try:
                for future in as_completed(futures):
                    error = future.exception()
                    yield (
                        futures[future],
                        Outcome({}, [], _describe(error)) if error else future.result(),
                    )
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
    finally:
        if threads:
            threads.shutdown()


def _describe(error: BaseException) -> str:
    return str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"


@contextlib.contextmanager
def _local(count: int) -> Iterator[tuple[Callable[[Job], Outcome], int]]:
    """A worker keeps its compiled code from seed to seed. If it dies, only its own job is tried again."""
    everyone: list[Any] = [start_worker(_WORKER_ENVIRONMENT) for _ in range(count)]
    idle: queue.SimpleQueue[Executor] = queue.SimpleQueue()
    for worker in everyone:
        idle.put(worker)

    def run(job: Job, attempts: int = _ATTEMPTS) -> Outcome:
        worker = idle.get()
        try:
            return worker.submit(_run_job, job).result()
        except BrokenExecutor:
            if not everyone:
                raise
            everyone.append(worker := start_worker(_WORKER_ENVIRONMENT))
            if attempts == 1:
                raise UsageError(
                    f"Its process died {_ATTEMPTS} times, perhaps for lack of memory."
                ) from None
        finally:
            idle.put(worker)
        return run(job, attempts - 1)

    try:
        yield run, count
    finally:
        closing, everyone[:] = list(everyone), []
        for worker in closing:
            worker.shutdown(kill_workers=True)


def _run_job(job: Job) -> Outcome:
    use_compilation_cache()
    if job.folder is None:
        return Outcome.of(train_in_memory(job.spec, Listener()))
    return Outcome.of(train_in_folder(job.spec, RunFolder(job.folder), Listener()))


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[tuple[Callable[[Job], Outcome], int]]:
    """Workers get a checkpoint and return a later one. Only this process touches a disk."""
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"Could not reach a Dask scheduler at {address}: {error}") from error

    def segment(spec: Spec, checkpoint: bytes | None) -> Snapshot:
        call = functools.partial(_run_segment, spec, checkpoint, SEGMENT_SECONDS)
        return client.submit(call, pure=False).result()

    def run(job: Job) -> Outcome:
        if job.folder is not None:
            return Outcome.of(train_in_folder(job.spec, RunFolder(job.folder), Listener(), segment))
        snapshot = segment(job.spec, None)
        while not snapshot.summary["finished"]:
            snapshot = segment(job.spec, snapshot.files["checkpoint.npz"])
        return Outcome(snapshot.summary, snapshot.rows)

    with client:
        yield run, 256


def _run_segment(spec: Spec, checkpoint: bytes | None, seconds: float) -> Snapshot:
    for name, value in _WORKER_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    use_compilation_cache()
    return run_segment(spec, checkpoint, seconds)
