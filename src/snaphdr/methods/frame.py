"""A mosaic as methods see it: in its standard pose, read by windows and put together again on all cores."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Image, Mask, Mosaic, is_quantised
from snaphdr.methods.layout import Layout, standard_poses
from snaphdr.methods.readout import MISSING, Floats, Response, fill_missing, grow_to_period
from snaphdr.methods.tiling import Axis, Grid, Span, plan_grid
from snaphdr.parallel import Progress, thread_count, thread_map
from snaphdr.sensor import Sensor, spread

Planes = NDArray[np.float32]
"""(3, 2, 2, h, w): a window's RGB, as `split_cells` gives it."""

Pair = tuple[int, int]

_BAND = 32  # Rows that fit the cache, as joining the planes takes twelve strided passes.


class Frame:
    """Positions count from the origin of the standard pattern, not from the frame's corner.

    A symmetric layout has `pose_count` standard poses, of which `pose` chooses one.
    """

    def __init__(self, mosaic: Mosaic, sensor: Sensor, missing: Mask | None = None, pose: int = 0) -> None:
        self.shape = mosaic.shape
        quantised = is_quantised(mosaic, sensor)
        mosaic, missing = grow_to_period(mosaic, missing, sensor)
        poses = standard_poses(sensor, mosaic.shape)
        self._pose, self.pose_count = poses[pose], len(poses)
        self._grown_shape = mosaic.shape
        self._codes = self._pose.view(mosaic)
        self._missing = None if missing is None else self._pose.view(missing)
        self.sensor = self._pose.sensor(sensor, mosaic.shape)
        self.response = Response.of(self.sensor, quantised)
        self.layout = Layout.of(self.sensor)

    def grid(self, side: int, halo: int, multiple: Pair, whole: Pair = (1, 1)) -> Grid:
        """Windows of about `side`; see `Axis` for the rest."""
        down, across = (Axis(self._pose.corner[i], self._codes.shape[i], halo, multiple[i], whole[i]) for i in (0, 1))
        return plan_grid(down, across, side, thread_count())

    def read(self, origin: Pair, shape: Pair, *, mark_missing: bool = False) -> Floats:
        """A window's values from 0 to 1. Missing pixels are filled in, and on request have `MISSING` added."""
        x = self._window(self._codes, origin, shape, np.float32)
        rows = self.sensor.period[0]
        black, span = (spread(tile, (rows, shape[1]), origin) for tile in (self.response.black, self.response.span))
        for row in range(rows):
            x[row::rows] -= black[row]
            x[row::rows] /= span[row]
        x.clip(-1, 1, out=x)
        if self._missing is not None:
            missing = np.flatnonzero(self._window(self._missing, origin, shape, np.bool_))
            fill_missing(x, missing, self.layout.period)
            if mark_missing:
                x.flat[missing] += MISSING
        return x

    def _window(self, source: NDArray[Any], origin: Pair, shape: Pair, dtype: type[np.generic]) -> NDArray[Any]:
        """Past the frame's edge, its outermost period is repeated."""
        top, left = origin[0] - self._pose.corner[0], origin[1] - self._pose.corner[1]
        inside = source[max(top, 0) : top + shape[0], max(left, 0) : left + shape[1]]
        y, x = max(-top, 0), max(-left, 0)
        bottom, right = y + inside.shape[0], x + inside.shape[1]
        window = np.empty(shape, dtype)
        window[y:bottom, x:right] = inside
        rows = _fold(top + np.arange(shape[0]), source.shape[0], self.sensor.period[0])
        columns = _fold(left + np.arange(shape[1]), source.shape[1], self.sensor.period[1])
        for rim in (np.s_[:y, :], np.s_[bottom:, :], np.s_[:, :x], np.s_[:, right:]):
            window[rim] = source[np.ix_(rows[rim[0]], columns[rim[1]])]
        return window

    def assemble(
        self,
        solve: Callable[[Pair], Planes],
        grid: Grid,
        progress: Progress | None = None,
        *,
        scaled: bool = True,
        workers: int | None = None,
        onto: Image | None = None,
    ) -> Image:
        """Call `solve` with each window's origin, and join the results into an image in the frame's own pose.

        With `scaled`, they are taken for irradiance on the scale of `read`, and brought to the sensor's.
        With `onto`, they are added to that image, which may be changed in place.
        """
        shape = (*self._grown_shape, 3)
        if onto is not None and onto.shape != shape:
            onto = np.pad(onto, [(0, grown - size) for grown, size in zip(shape, onto.shape, strict=True)])
        image = np.empty(shape, np.float32) if onto is None else onto
        view, (top, left) = self._pose.view(image), self._pose.corner
        scale = np.float32(self.response.scale if scaled else 1)

        def work(window: tuple[Span, Span]) -> None:
            rows, columns = window
            planes = solve((rows.origin, columns.origin))
            for y in range(rows.start, rows.stop, _BAND):
                band = view[y - top : min(y + _BAND, rows.stop) - top, columns.start - left : columns.stop - left]
                part = band if onto is None else np.empty_like(band)
                _join(planes, (y - rows.origin, columns.start - columns.origin), part)
                if scale != 1:
                    part *= scale
                if onto is not None:
                    band += part

        thread_map(work, product(grid.rows, grid.columns), progress, most=workers)
        return np.ascontiguousarray(image[: self.shape[0], : self.shape[1]])


def _fold(index: NDArray[np.int64], length: int, period: int) -> NDArray[np.int64]:
    """Move positions into [0, length) by whole periods."""
    return index + period * (np.minimum((length - 1 - index) // period, 0) - np.minimum(index // period, 0))


def _join(planes: Planes, corner: Pair, target: Image) -> None:
    """Fill `target` with the part of the planes' window that starts at `corner`."""
    for i, j, channel in np.ndindex(2, 2, 3):
        part = target[i::2, j::2, channel]
        (row, odd_row), (column, odd_column) = divmod(corner[0] + i, 2), divmod(corner[1] + j, 2)
        part[...] = planes[channel, odd_row, odd_column, row : row + len(part), column : column + part.shape[1]]
