"""Work on an image a few rows at a time, so that temporaries stay in the cache and every core has a share."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from snaphdr.parallel import bands, thread_map

Plane = NDArray[Any]
"""(H, W) floats."""


def map_strips[Result](work: Callable[[slice], Result], shape: tuple[int, ...], least: int = 2) -> list[Result]:
    """Call `work` with each strip of rows. Strips start on even rows, and all but the last have `least` or more."""
    return thread_map(work, bands(shape, 2, least))


def from_strips(
    work: Callable[[slice], NDArray[Any]], shape: tuple[int, ...], dtype: DTypeLike = np.float32, least: int = 2
) -> NDArray[Any]:
    """The array whose rows `work` gives."""
    whole = np.empty(shape, dtype)
    map_strips(lambda rows: np.copyto(whole[rows], work(rows), casting="unsafe"), shape, least)
    return whole


def widened(rows: slice, margin: int, height: int) -> tuple[slice, tuple[int, int]]:
    """A strip with `margin` more rows on each side: the rows that exist, and how many are missing above and below."""
    top, bottom = max(rows.start - margin, 0), min(rows.stop + margin, height)
    return slice(top, bottom), (top - rows.start + margin, rows.stop + margin - bottom)
