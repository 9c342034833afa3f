"""Encoding an image a band at a time, so that no second copy of it is ever held."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from snaphdr.parallel import thread_count, thread_map

_MOST_HELD = 64


def packed(band: NDArray[Any], dtype: DTypeLike | None = None) -> NDArray[Any]:
    """A band as a C-contiguous array of `dtype`. A turned or mirrored one is moved by whole pixels, which is faster."""
    if band.ndim == 3 and band.strides[2] == band.itemsize and band.strides[1] != band.itemsize * band.shape[2]:
        band = np.ascontiguousarray(band.view(f"V{band.itemsize * band.shape[2]}")).view(band.dtype)
    return np.ascontiguousarray(band, dtype)


def encode_each[Item, Result](encode: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `encode` of each item, in order, working on all threads but only a little ahead."""
    step = min(8 * thread_count(), _MOST_HELD)
    for start in range(0, len(items), step):
        yield from thread_map(encode, items[start : start + step])
