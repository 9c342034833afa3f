"""A frame on the scale that every method works on: 0 at black and 1 at each pixel's own clip level."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Mask, Mosaic
from snaphdr.sensor import Sensor, spread

MISSING = -4.0
"""Added to a guess of a pixel's value, to tell a network that the pixel itself holds nothing."""

_FILL_ROUNDS = 16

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
    def of(cls, sensor: Sensor, quantised: bool = True) -> Response:
        black = sensor.cell("black")
        span = sensor.cell("clip") - black
        stretch = (sensor.cell("white") - black) / span
        gain = sensor.cell("gains") * stretch
        step = np.maximum(quantised / span, 2**-16)  # Networks measure brightness in units of noise, so it is never 0.
        read = sensor.cell("read_variance") * stretch**2 + step**2 / 12
        lowest = gain.min()
        tiles = black, span, gain / lowest, sensor.cell("shot_variance") * stretch, read
        black, span, gain, shot, read = (tile.astype(np.float32) for tile in tiles)
        return cls(sensor.cell("channels"), black, span, gain, shot, read, 1 / lowest)

    def maps(self, shape: tuple[int, int], origin: tuple[int, int] = (0, 0)) -> Floats:
        """(6, H, W) for a network: red, green and blue as 0 or 1, then gain, shot and read."""
        tiles = [*(self.channels == c for c in range(3)), self.gain, self.shot, self.read]
        return np.array([spread(tile, shape, origin) for tile in tiles], np.float32)


def grow_to_period(mosaic: Mosaic, missing: Mask | None, sensor: Sensor) -> tuple[Mosaic, Mask | None]:
    """Extend a frame that is smaller than its pattern, with the mean light of each colour."""
    height, width = mosaic.shape
    shape = max(height, sensor.period[0]), max(width, sensor.period[1])
    if shape == mosaic.shape:
        return mosaic, missing
    response, known = Response.of(sensor), np.s_[:height, :width]
    black, channels = spread(response.black, shape), spread(response.channels, shape)
    slope = spread(response.span * response.gain, shape)
    light = (mosaic - black[known]) / slope[known]
    means = np.array([(light[own] if (own := channels[known] == c).any() else light).mean() for c in range(3)])
    grown = black + slope * means[channels]
    grown[known] = mosaic
    return grown, None if missing is None else np.pad(missing, [(0, shape[0] - height), (0, shape[1] - width)])


def fill_missing(x: Floats, missing: NDArray[np.intp], period: tuple[int, int]) -> None:
    """Set the pixels at the flat indices `missing` to the mean of their nearest equals in the pattern.

    A gap closes from its rim inwards, a period at a time. The middle of a very large one is left black.
    """
    x.flat[missing] = np.nan
    rows, columns = np.unravel_index(missing, x.shape)
    for _ in range(_FILL_ROUNDS):
        total, count = np.zeros((2, len(rows)), np.float32)
        for down, across in np.ndindex(3, 3):
            y, z = rows + (down - 1) * period[0], columns + (across - 1) * period[1]
            inside = (y >= 0) & (y < x.shape[0]) & (z >= 0) & (z < x.shape[1])
            near = x[y * inside, z * inside]
            usable = inside & ~np.isnan(near)
            total, count = total + np.where(usable, near, 0), count + usable
        found = count > 0
        x[rows[found], columns[found]] = total[found] / count[found]
        rows, columns = rows[~found], columns[~found]
        if found.all() or not found.any():
            break
    x[rows, columns] = 0
