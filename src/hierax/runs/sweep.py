"""Many runs at once, on local processes or on a Dask cluster."""

import contextlib
import functools
import itertools
import math
import os
import queue
import traceback
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
from loky import cpu_count

from hierax.envs.workers import start_worker
from hierax.errors import UsageError, import_extra
from hierax.lockstep import in_lockstep
from hierax.runs.cache import use_compilation_cache
from hierax.runs.folder import RunFolder
from hierax.runs.session import Snapshot, run_segment
from hierax.runs.spec import Spec
from hierax.runs.training import Listener, Run, train_in_folder, train_in_memory
from hierax.settings import Landmarks

SEGMENT_SECONDS = 60.0
_ATTEMPTS = 3
_SEEDS_ON_A_GPU = 16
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


type Runner = Callable[[list[Job]], list[Outcome]]


def run_jobs(
    jobs: Sequence[Job], workers: int | None, scheduler: str | None
) -> Generator[tuple[int, Outcome]]:
    """Each job's index and outcome, as it ends. A failure is an outcome, and stops no other job."""
    if not jobs:
        return
    opened = _cluster(scheduler) if scheduler else _local(min(workers or cpu_count(), len(jobs)))
    threads = None
    try:
        with opened as (run, slots, together):
            threads = ThreadPoolExecutor(slots)
            futures = {
                threads.submit(run, [jobs[index] for index in cohort]): cohort
                for cohort in _cohorts(jobs, together)
            }
            try:
                for future in as_completed(futures):
                    cohort, error = futures[future], future.exception()
                    outcomes = [_failed(error)] * len(cohort) if error else future.result()
                    yield from zip(cohort, outcomes, strict=True)
            finally:
                threads.shutdown(wait=False, cancel_futures=True)
    finally:
        if threads:
            threads.shutdown()


def _cohorts(jobs: Sequence[Job], most: int) -> Iterator[tuple[int, ...]]:
    """Seeds of one method in one built-in world can share their compiled calls."""

    def kind(index: int) -> object:
        spec = jobs[index].spec
        traced = spec.source.world is not None and not isinstance(spec.method, Landmarks)
        return (spec.source.identity, spec.method) if traced else index

    for _, alike in itertools.groupby(range(len(jobs)), kind):
        indices = list(alike)
        size = math.ceil(len(indices) / math.ceil(len(indices) / most))
        yield from itertools.batched(indices, size, strict=False)


def _failed(error: BaseException) -> Outcome:
    text = str(error) if isinstance(error, UsageError) else f"{type(error).__name__}: {error}"
    return Outcome({}, [], " ".join([text, *getattr(error, "__notes__", ())]))


@contextlib.contextmanager
def _local(count: int) -> Iterator[tuple[Runner, int, int]]:
    """A worker keeps its compiled code from seed to seed. If it dies, only its own jobs are tried again."""
    everyone: list[Any] = [start_worker(_WORKER_ENVIRONMENT) for _ in range(count)]
    idle: queue.SimpleQueue[Executor] = queue.SimpleQueue()
    for worker in everyone:
        idle.put(worker)

    def run(jobs: list[Job], attempts: int = _ATTEMPTS) -> list[Outcome]:
        worker = idle.get()
        try:
            return worker.submit(_run_together, jobs).result()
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
        return run(jobs, attempts - 1)

    try:
        # The workers are asked, because this process would claim most of a GPU by looking at it.
        answers = [worker.submit(_seeds_at_once) for worker in everyone]
        yield run, count, answers[0].result()
    finally:
        closing, everyone[:] = list(everyone), []
        for worker in closing:
            worker.shutdown(kill_workers=True)


def _seeds_at_once() -> int:
    return 1 if jax.default_backend() == "cpu" else _SEEDS_ON_A_GPU


def _run_together(jobs: list[Job]) -> list[Outcome]:
    use_compilation_cache()
    if len(jobs) == 1:  # in the main thread, which some simulators insist on
        return [_run_job(jobs[0])]
    runs = in_lockstep([functools.partial(_run_job, job) for job in jobs])
    return [_failed(error) if (error := run.exception()) else run.result() for run in runs]


def _run_job(job: Job) -> Outcome:
    try:
        if job.folder is None:
            return Outcome.of(train_in_memory(job.spec, Listener()))
        return Outcome.of(train_in_folder(job.spec, RunFolder(job.folder), Listener()))
    except UsageError:
        raise
    except Exception as error:  # its traceback stays in this process
        frames = traceback.extract_tb(error.__traceback__)
        frame = next((f for f in frames[::-1] if "site-packages" not in f.filename), frames[-1])
        error.add_note(f"({frame.filename}, line {frame.lineno})")
        raise


@contextlib.contextmanager
def _cluster(address: str) -> Iterator[tuple[Runner, int, int]]:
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
        yield lambda jobs: [run(job) for job in jobs], 256, 1


def _run_segment(spec: Spec, checkpoint: bytes | None, seconds: float) -> Snapshot:
    for name, value in _WORKER_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    use_compilation_cache()
    return run_segment(spec, checkpoint, seconds)
