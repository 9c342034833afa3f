"""Work spread over threads. NumPy, the codecs and the inference engines all release the GIL."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar

from snaphdr.errors import InputError

Progress = Callable[[int, int], None]
"""Called with the number of steps done and the total."""

_BAND_PIXELS = 1 << 16
_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """The limit in force, or else the number of cores that this process may use."""
    return _limit.get() or os.process_cpu_count() or 1


@contextmanager
def limit_threads(count: int | None) -> Iterator[None]:
    """Use at most `count` threads within the block. None keeps the limit in force."""
    if count is not None and count < 1:
        raise InputError(f"threads is {count}; it must be 1 or more.")
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


def bands(shape: tuple[int, ...], multiple: int = 1, least: int = 1) -> list[slice]:
    """Slices of an image's rows that about fit the cache. All but the last have `least` or more, in `multiple`s."""
    rows = multiple * max(1, max(least, _BAND_PIXELS // shape[1]) // multiple)
    return [slice(top, min(top + rows, shape[0])) for top in range(0, shape[0], rows)]


def thread_map[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], progress: Progress | None = None, *, most: int | None = None
) -> list[Result]:
    """Apply `work` to each item, in order, on at most `most` threads. Nested calls stay on their own thread."""
    items = list(items)
    workers = min(thread_count(), len(items), most or len(items))

    def alone(item: Item) -> Result:
        with limit_threads(1):
            return work(item)

    results: list[Result] = []
    pool = ThreadPoolExecutor(max(workers, 1))
    try:
        for result in pool.map(alone, items) if workers > 1 else map(work, items):
            results.append(result)
            if progress:
                progress(len(results), len(items))
    finally:
        pool.shutdown(cancel_futures=True)
    return results
