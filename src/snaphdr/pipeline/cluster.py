"""Independent jobs, run here or on a Dask cluster."""

import warnings
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from functools import partial

from snaphdr.errors import InputError, MissingExtraError, SnaphdrError
from snaphdr.parallel import Progress, limit_threads, thread_count

_CONNECT_SECONDS = 10


def map_jobs[Job, Result](
    work: Callable[[Job], Result],
    jobs: Iterable[Job],
    scheduler: str | None = None,
    progress: Progress | None = None,
    *,
    at_once: int = 1,
    lost: Callable[[Job], Result] | None = None,
    on_result: Callable[[Result], None] | None = None,
) -> list[Result]:
    """Apply `work` to each job, and return the results in the jobs' order. The first exception stops the rest.

    Args:
        work: For a cluster it must be picklable, and safe to repeat: the jobs of a worker that dies run again.
        jobs: For a cluster, paths in them must be absolute and the same on every worker.
        scheduler: The address of a Dask scheduler, or None to work in this process.
        progress: Called as each job ends.
        at_once: How many jobs overlap in this process, so that one computes while another reads or writes.
        lost: Gives the result of a job that killed every worker that took it. Without it, such a job is an error.
        on_result: Called with each result as it arrives.
    """
    jobs = list(jobs)
    results: dict[int, Result] = {}
    with closing(_remotely(work, jobs, scheduler, lost) if scheduler else _here(work, jobs, at_once)) as finished:
        for index, result in finished:
            results[index] = result
            if on_result:
                on_result(result)
            if progress:
                progress(len(results), len(jobs))
    return [results[index] for index in range(len(jobs))]


def _here[Job, Result](work: Callable[[Job], Result], jobs: list[Job], at_once: int) -> Generator[tuple[int, Result]]:
    threads = thread_count()
    at_once = min(at_once, threads, len(jobs))
    if at_once <= 1:
        yield from enumerate(map(work, jobs))
        return

    def share(job: Job) -> Result:
        # A new thread has no limit and counts all cores. Jobs divide a limit; without one, each takes what is idle.
        with limit_threads(threads // at_once if threads < thread_count() else None):
            return work(job)

    pool = ThreadPoolExecutor(at_once)
    try:
        futures = {pool.submit(share, job): index for index, job in enumerate(jobs)}
        for future in as_completed(futures):
            yield futures[future], future.result()
    finally:
        pool.shutdown(cancel_futures=True)


def _remotely[Job, Result](
    work: Callable[[Job], Result], jobs: list[Job], scheduler: str, lost: Callable[[Job], Result] | None
) -> Generator[tuple[int, Result]]:
    try:
        import distributed
    except ImportError:
        raise MissingExtraError.of("--scheduler", "cluster") from None
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{scheduler}: no Dask scheduler answers there ({error}). Give the address that `dask scheduler` prints."
        ) from None
    with client:
        if not client.nthreads():
            warnings.warn(f"{scheduler} has no workers yet. Waiting for `dask worker {scheduler}`.", stacklevel=1)
        # Dask would search a bare job for tasks and keys, so each travels inside a callable of its own.
        calls = [partial(_on_one_thread, work, job) for job in jobs]
        futures = {client.submit(call, pure=False): index for index, call in enumerate(calls)}
        for future in distributed.as_completed(futures, loop=client.loop):
            index = futures[future]
            try:
                result = future.result()
            except distributed.KilledWorker:
                if lost is None:
                    raise SnaphdrError(
                        f"{scheduler}: job {index + 1} of {len(jobs)} killed every worker that took it. "
                        "Give the workers more memory or fewer threads."
                    ) from None
                result = lost(jobs[index])
            except distributed.CancelledError:
                raise SnaphdrError(f"{scheduler}: the scheduler went away. Start it, and run this again.") from None
            future.release()  # Or else a worker's death would have its finished jobs done again.
            yield index, result


def _on_one_thread[Job, Result](work: Callable[[Job], Result], job: Job) -> Result:
    """A Dask worker runs a job on each of its threads."""
    with limit_threads(1):
        return work(job)
