"""A frame on the scale that every method works on: 0 at black and 1 at each pixel's own clip level."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Mosaic
from snaphdr.sensor import Sensor, spread

CLIPPED = 0.995
"""A value at or above this is only a lower bound on the light."""

MISSING = -100.0
"""The value that tells a network that a pixel holds nothing."""

Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Response:
    """One period of a sensor, restated for `x = (code - black) / span`.

    Irradiance is `scale * x / gain`, the lowest gain is 1, and `var(x) = shot * x + read`, quantisation included.
    """

    channels: NDArray[np.int64]
    black: Floats
    span: Floats
    gain: Floats
    shot: Floats
    read: Floats
    scale: float

    @classmethod
    def of(cls, sensor: Sensor, quantised: bool = True) -> "Response":
        black = sensor.cell("black")
        span = sensor.cell("clip") - black
        stretch = (sensor.cell("white") - black) / span
        gain = sensor.cell("gains") * stretch
        step = np.maximum(quantised / span, 2**-16)  # Networks measure brightness in units of noise, so it is never 0.
        read = sensor.cell("read_variance") * stretch**2 + step**2 / 12
        tiles = black, span, gain / gain.min(), sensor.cell("shot_variance") * stretch, read
        black, span, gain, shot, read = (tile.astype(np.float32) for tile in tiles)
        return cls(sensor.cell("channels"), black, span, gain, shot, read, 1 / (sensor.cell("gains") * stretch).min())

    def maps(self, shape: tuple[int, int], origin: tuple[int, int] = (0, 0)) -> Floats:
        """(6, H, W) for a network: red, green and blue as 0 or 1, then gain, shot and read."""
        tiles = [*(self.channels == c for c in range(3)), self.gain, self.shot, self.read]
        return np.array([spread(tile, shape, origin) for tile in tiles], np.float32)


def is_quantised(mosaic: Mosaic, sensor: Sensor) -> bool:
    """Whether the codes are whole numbers, whatever their type."""
    if mosaic.dtype.kind != "f":
        return True
    sample = mosaic[:: 1 + len(mosaic) // 61, :: 1 + mosaic.shape[1] // 61]
    return bool(sensor.white.min() > 1 and np.array_equal(sample, sample.round()))


def grow_to_period(mosaic: Mosaic, missing: Mask | None, sensor: Sensor) -> tuple[Mosaic, Mask | None]:
    """Extend a frame that is smaller than its pattern with missing pixels, at the mean light of their colour."""
    height, width = mosaic.shape
    shape = max(height, sensor.period[0]), max(width, sensor.period[1])
    if shape == mosaic.shape:
        return mosaic, missing
    response, known = Response.of(sensor), np.s_[:height, :width]
    black, slope, channels = (
        spread(t, shape) for t in (response.black, response.span * response.gain, response.channels)
    )
    light = (mosaic - black[known]) / slope[known]
    means = np.array([(light[own] if (own := channels[known] == c).any() else light).mean() for c in range(3)])
    grown, absent = black + slope * means[channels], np.ones(shape, bool)
    grown[known], absent[known] = mosaic, False if missing is None else missing
    return grown, absent


def fill_missing(x: NDArray[Any], missing: Mask, period: tuple[int, int]) -> None:
    """Set missing pixels to the mean of their nearest equals in the pattern, for methods that cannot fill them."""
    rows, columns = np.nonzero(missing)
    total, count = np.zeros((2, len(rows)))
    for down, across in np.ndindex(3, 3):
        y, z = rows + (down - 1) * period[0], columns + (across - 1) * period[1]
        usable = (y >= 0) & (y < x.shape[0]) & (z >= 0) & (z < x.shape[1])
        y, z = y * usable, z * usable
        usable &= ~missing[y, z]
        total, count = total + usable * x[y, z], count + usable
    x[rows, columns] = np.where(count > 0, total / np.maximum(count, 1), x[rows, columns])
