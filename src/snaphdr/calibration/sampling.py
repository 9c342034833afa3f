"""A bounded sample of a frame, as patches that all start at the same place in the pattern."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snaphdr.capture import Mosaic
from snaphdr.sensor import spread

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]

PERIOD = 4
"""The exposures that can be measured repeat after this many rows and columns."""

PATCH = 48
PATCHES = 256


@dataclass(frozen=True, eq=False)
class Sample:
    """Patches of a frame.

    Attributes:
        codes: (n, h, w) raw codes.
        channels: (h, w) colour of each pixel of a patch.
        step: The distance between neighbouring codes: 1, more for shifted data, and a 16-bit step for floats.
    """

    codes: Floats
    channels: Indices
    step: float

    def map(self, tile: ArrayLike) -> NDArray[Any]:
        """A number or a tile, repeated over one patch."""
        return spread(np.atleast_2d(tile), self.channels.shape)

    @cached_property
    def groups(self) -> Indices:
        """(h, w) number of each pixel's group: 3 times its place in the 4x4 period, plus its colour."""
        return 3 * self.map(np.arange(PERIOD**2).reshape(PERIOD, PERIOD)) + self.channels


def take_sample(
    mosaic: Mosaic, channels: Indices, period: tuple[int, ...], *, count: int = PATCHES, brightest: int = 0
) -> Sample:
    """Up to `count` patches from all over the frame, and up to `brightest` more where its highlights are.

    Args:
        mosaic: (H, W) codes.
        channels: The tile of colours.
        period: Rows and columns after which every tile that will be mapped on the patches repeats.
        count: How many patches to spread evenly.
        brightest: How many to add for their brightness. Finding them reads the whole frame.
    """
    size = [min(PATCH, n // PERIOD * PERIOD or n) for n in mosaic.shape]
    strides = [math.lcm(PATCH, p) for p in period]
    grid = np.lib.stride_tricks.sliding_window_view(mosaic, size)[:: strides[0], :: strides[1]]
    total = grid.shape[0] * grid.shape[1]
    chosen = np.arange(total)
    if total > count:
        # One from each run of patches, at a seeded place so that no grid in the scene can be missed.
        chosen = ((np.arange(count) + np.random.default_rng(0).random(count)) * (total / count)).astype(int)
        if brightest:
            chosen = np.union1d(chosen, np.argsort(_brightness(grid), axis=None)[-brightest:])
    codes = grid[np.unravel_index(chosen, grid.shape[:2])].astype(np.float64)
    return Sample(codes, spread(channels, tuple(size)), _code_step(codes))


def _brightness(grid: Mosaic) -> Floats:
    """For each patch, the sum of its highest codes at the 16 places, which peaks where even the least exposed clip."""
    rows, columns, height, width = grid.shape
    if height % PERIOD or width % PERIOD:
        return grid.max((2, 3)).astype(np.float64)
    tops = np.stack([row.swapaxes(0, 1).reshape(-1, PERIOD, columns, width).max(0) for row in grid])
    return tops.reshape(rows, PERIOD, columns, -1, PERIOD).max(3).sum((1, 3), dtype=np.float64)


def _code_step(codes: Floats) -> float:
    """The spacing of the codes. Data shifted to the left, or scaled to floats, has kept its coarser steps."""
    values = np.unique(codes[:: max(1, len(codes) // 32)])
    whole = bool((values == np.round(values)).all()) and values[-1] > 1
    finest = 1.0 if whole else max(float(np.abs(values).max()), 1.0) / 65535
    if len(values) < 32:
        return finest
    gaps = np.diff(values)
    usual = float(np.quantile(gaps, 0.1))
    regular = np.mean(gaps < 1.3 * usual) > 0.5 and gaps.min() > 0.7 * usual
    return max(finest, usual) if regular else finest


def product(rows: NDArray[Any], matrix: NDArray[Any]) -> Floats:
    """`rows @ matrix`, a row at a time. One large product wakes the BLAS library's threads, which spin for long."""
    return (rows.astype(np.float64)[:, None] @ matrix.astype(np.float64))[:, 0]


def weighted_median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    total = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(total, total[-1] / 2)]])
