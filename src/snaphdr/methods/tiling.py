"""Run a method over a frame in overlapping windows, on all cores and in bounded memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Image, Mosaic
from snaphdr.methods.layout import Layout, Pose, standard_pose
from snaphdr.methods.readout import MISSING, Floats, Mask, Response, fill_missing, grow_to_period, is_quantised
from snaphdr.parallel import Progress, thread_count, thread_map
from snaphdr.sensor import Sensor, spread

_MARGIN = 8  # Pixels added around the frame, so that no method sees its own padding next to the picture.

Planes = NDArray[np.float32]
"""(3, 2, 2, h, w): a window's RGB, by place in the 2x2 cell. See `split_cells`."""


def split_cells(array: Any) -> Any:
    """View (..., H, W) as (..., 2, 2, H / 2, W / 2): one plane for each place in a 2x2 cell."""
    *lead, height, width = array.shape
    return array.reshape(*lead, height // 2, 2, width // 2, 2).swapaxes(-4, -3).swapaxes(-1, -2).swapaxes(-3, -2)


@dataclass(frozen=True)
class Grid:
    """Windows of one shape that cover a frame.

    Attributes:
        shape: Of each window.
        rows: For each row of windows, its first row and the range of rows that it is responsible for.
        columns: Likewise.
    """

    shape: tuple[int, int]
    rows: list[tuple[int, int, int]]
    columns: list[tuple[int, int, int]]


class Frame:
    """A mosaic in its standard pose. Positions count from the standard pattern's origin, not the frame's."""

    def __init__(self, mosaic: Mosaic, sensor: Sensor, missing: Mask | None = None, *, posed: bool = True) -> None:
        self.shape = mosaic.shape
        quantised = is_quantised(mosaic, sensor)
        mosaic, missing = grow_to_period(mosaic, missing, sensor)
        self._pose = standard_pose(sensor, mosaic.shape) if posed else Pose()
        self._grown_shape = mosaic.shape
        self._codes = self._pose.view(mosaic)
        self._missing = None if missing is None else self._pose.view(missing)
        self.sensor = self._pose.sensor(sensor, mosaic.shape)
        self.response = Response.of(self.sensor, quantised)
        self.layout = Layout.of(self.sensor)

    def grid(self, side: int | None, halo: int, multiple: tuple[int, int], whole: tuple[int, int] = (1, 1)) -> Grid:
        """Windows of about `side` (None: one window) that overlap by `halo`.

        They start and end on `multiple`, and their size is also a multiple of `whole`.
        """
        sizes, cuts = [], []
        for corner, length, unit, block in zip(self._pose.corner, self._codes.shape, multiple, whole, strict=True):
            start = (corner - _MARGIN) // unit * unit
            span, rim = corner + length + _MARGIN - start, _round_up(halo, 2)
            count = 1 if side is None or span <= side else math.ceil((span - 2 * rim) / max(side - 2 * rim, unit))
            if sizes and count * len(cuts[0]) > 1:  # Let every thread have as many windows.
                count = next((n for n in (count, count + 1) if n * len(cuts[0]) % thread_count() == 0), count)
            step = _round_up(max(span - 2 * rim, 1) / count, unit)
            edges = [corner, *range(start + rim + step, min(start + rim + count * step, corner + length), step)]
            ends = [*edges[1:], corner + length]
            sizes.append(_round_up(step + 2 * rim if count > 1 else span, math.lcm(unit, block)))
            cuts.append([(start + i * step, *kept) for i, kept in enumerate(zip(edges, ends, strict=True))])
        return Grid((sizes[0], sizes[1]), *cuts)

    def read(self, origin: tuple[int, int], shape: tuple[int, int], *, fill: bool = True) -> Floats:
        """A window's values from 0 to 1. Missing pixels are filled in, or else set to `MISSING`."""
        x = np.empty(shape, np.float32)
        self._copy(self._codes, origin, x)
        period = self.response.black.shape
        rows = math.gcd(shape[0], 8 * period[0]) if shape[0] % period[0] == 0 else shape[0]
        bands = x.reshape(-1, rows, shape[1])
        bands -= spread(self.response.black, (rows, shape[1]), origin)
        bands /= spread(self.response.span, (rows, shape[1]), origin)
        x.clip(-1, 1, out=x)
        if self._missing is not None:
            missing = np.empty(shape, bool)
            self._copy(self._missing, origin, missing)
            if fill:
                fill_missing(x, missing, self.layout.period)
            else:
                x[missing] = MISSING
        return x

    def _copy(self, source: NDArray[Any], origin: tuple[int, int], window: NDArray[Any]) -> None:
        """Past the frame's edge, its outermost period is repeated."""
        starts = [start - corner for start, corner in zip(origin, self._pose.corner, strict=True)]
        inside = [
            slice(max(-s, 0), min(n - s, size)) for s, n, size in zip(starts, source.shape, window.shape, strict=True)
        ]
        wanted = []
        for start, length, size, period in zip(starts, source.shape, window.shape, self.sensor.period, strict=True):
            index = start + np.arange(size)
            wanted.append(
                index - np.minimum(index // period, 0) * period + np.minimum((length - 1 - index) // period, 0) * period
            )
        rows, columns = inside
        window[rows, columns] = source[
            starts[0] + rows.start : starts[0] + rows.stop, starts[1] + columns.start : starts[1] + columns.stop
        ]
        for part in (
            np.s_[: rows.start, :],
            np.s_[rows.stop :, :],
            np.s_[:, : columns.start],
            np.s_[:, columns.stop :],
        ):
            window[part] = source[np.ix_(wanted[0][part[0]], wanted[1][part[1]])]

    def assemble(
        self,
        solve: Callable[[tuple[int, int]], Planes],
        grid: Grid,
        progress: Progress | None = None,
        *,
        scaled: bool = True,
        workers: int | None = None,
    ) -> Image:
        """Call `solve` with each window's origin, and join the results into an image in the frame's own pose."""
        image = np.empty((*self._grown_shape, 3), np.float32)
        view, (top, left) = self._pose.view(image), self._pose.corner
        scale = np.float32(self.response.scale if scaled else 1)

        def work(window: tuple[tuple[int, int, int], ...]) -> None:
            (y, y0, y1), (x, x0, x1) = window
            planes = solve((y, x))
            for band in range(y0, y1, 32):  # Bands that fit the cache, as each takes twelve strided passes.
                for i, j in np.ndindex(2, 2):
                    row, column = band + (i - band) % 2, x0 + (j - x0) % 2
                    target = view[row - top : min(band + 32, y1) - top : 2, column - left : x1 - left : 2]
                    source = planes[:, i, j, (row - y) // 2 :, (column - x) // 2 :]
                    target.transpose(2, 0, 1)[...] = source[:, : target.shape[0], : target.shape[1]]
                if scale != 1:
                    view[band - top : min(band + 32, y1) - top, x0 - left : x1 - left] *= scale

        thread_map(work, product(grid.rows, grid.columns), progress, most=workers)
        return np.ascontiguousarray(image[: self.shape[0], : self.shape[1]])


def _round_up(value: float, unit: int) -> int:
    return math.ceil(value / unit) * unit
