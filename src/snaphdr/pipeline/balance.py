"""White balance. A neutral is the camera's (R, G, B) for a grey object, with green at 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from snaphdr.calibration.report import Source
from snaphdr.capture import Metadata, Mosaic
from snaphdr.color import Matrix, black_body, neutral_of_light
from snaphdr.errors import InputError
from snaphdr.sensor import Sensor

Neutral = NDArray[np.float64]

Patches = NDArray[np.float64]
"""(rows, columns, 3) camera RGB."""

Balance = Literal["as-shot", "auto"] | tuple[float, float, float]
"""As the file states it, estimated from the picture, or multipliers for R, G and B."""

_NAMES: dict[str, Balance] = {
    **dict.fromkeys(("as-shot", "shot", "camera", "exif"), "as-shot"),
    **dict.fromkeys(("auto", "estimate", "estimated", "graymax", "graymed"), "auto"),
    "none": (1.0, 1.0, 1.0),
}

_MOST_STATED = 12  # No real light makes a camera's channels differ by more.
_MOST_GIVEN = 100
_PATCHES = 64  # A side.
_PATCH_SIDE = 12
_KELVIN = 2300, 7500
_OFF_LOCUS = 0.15  # A distance between colours, in natural logarithms of R/G and B/G.


@dataclass(frozen=True)
class WhiteBalance:
    """A white balance and its origin.

    Attributes:
        multipliers: For the camera's R, G and B, with green at 1.
        source: "given" by the user, stated by the "file", "measured" in the picture, or "assumed" to be daylight.
    """

    multipliers: tuple[float, ...]
    source: Source

    @classmethod
    def of(cls, neutral: Neutral, source: Source) -> WhiteBalance:
        return cls(tuple((neutral[1] / neutral).tolist()), source)

    @property
    def neutral(self) -> Neutral:
        return 1 / np.array(self.multipliers)


def parse_balance(wb: str | Sequence[float]) -> Balance:
    """A balance from its name, from "R,G,B", or from three numbers."""
    if isinstance(wb, str) and (name := wb.strip().lower().replace("_", "-").replace(" ", "-")) in _NAMES:
        return _NAMES[name]
    try:
        red, green, blue = map(float, wb.split(",") if isinstance(wb, str) else wb)
        if all(green / _MOST_GIVEN < value < green * _MOST_GIVEN for value in (red, green, blue)):
            return red / green, 1.0, blue / green
    except TypeError, ValueError:
        pass
    raise InputError(
        f"wb {wb!r} is not a white balance. Give as-shot, auto, none, or multipliers for R, G and B such as 2.1,1,1.5."
    )


def stated_neutral(metadata: Metadata) -> Neutral | None:
    """The neutral as shot, unless it is absent or absurd."""
    neutral = metadata.neutral
    if neutral is None and metadata.white_xy is not None and metadata.xyz_to_camera is not None:
        neutral = neutral_of_light(metadata.xyz_to_camera, metadata.white_xy, metadata.color_matrices)
    return neutral if neutral is not None and 0 < neutral.max() < _MOST_STATED * neutral.min() else None


def patch_colors(mosaic: Mosaic, sensor: Sensor) -> Patches:
    """The irradiance of small patches spread over the frame. It is infinite where every exposure clips."""
    places = []
    for size, period in zip(mosaic.shape, sensor.period, strict=True):
        side = period * -(-_PATCH_SIDE // period)
        if size < side:
            return np.empty((0, 0, 3))
        count = min(size // side, _PATCHES * _PATCH_SIDE // side)
        starts = np.linspace(0, (size - side) // period, count).astype(int) * period
        places.append((starts[:, None] + np.arange(side)).reshape(count, -1, period))
    rows, columns = places
    # Axes: patch, cell and place in the cell, for rows and then for columns.
    codes = mosaic[np.ix_(rows.ravel(), columns.ravel())].reshape(rows.shape + columns.shape)
    mean, peak = (a.transpose(0, 2, 1, 3) for a in (codes.mean((1, 4)), codes.max((1, 4))))
    black, gains = sensor.cell("black"), sensor.cell("gains")
    x = (mean - black) / (sensor.cell("white") - black)
    holds = peak < black + 0.98 * (sensor.cell("clip") - black)
    of_color = sensor.cell("channels")[..., None] == np.arange(3)
    exposure = np.tensordot(holds * gains, of_color, 2)
    total = np.tensordot(holds * x, of_color, 2)
    return np.divide(total, exposure, out=np.full_like(total, np.inf), where=exposure > 0)


def estimate_neutral(grids: Sequence[Patches], sensor: Sensor, xyz_to_camera: Matrix | None) -> Neutral | None:
    """The light's colour, from the `patch_colors` of one frame or several. None if no patch can tell.

    It is the mean colour of the patches that are brighter than their neighbours, as white things and gloss are and
    a sky or a painted wall is not, without the colours that no real light gives to grey.
    """
    colors = np.concatenate([grid.reshape(-1, 3) for grid in grids])
    noise = np.sqrt((sensor.cell("read_variance") / sensor.cell("gains") ** 2).min())
    usable = (colors.min(1) > noise) & np.isfinite(colors).all(1)
    if not usable.any():
        return None
    colors, prominence = colors[usable], np.concatenate([_prominence(grid) for grid in grids if grid.size])[usable]
    chroma = _chroma(colors)
    # The quantile keeps a few lamps from outvoting the scene.
    weight = np.sqrt(np.minimum(colors[:, 1], np.quantile(colors[:, 1], 0.95))) * (prominence + 0.02) ** 2
    if xyz_to_camera is not None and (lights := black_body(np.geomspace(*_KELVIN, 24)) @ xyz_to_camera.T).min() > 0:
        off_locus = np.linalg.norm(chroma[:, None] - _chroma(lights), axis=2).min(1)
        weight *= np.exp(-0.5 * (off_locus / _OFF_LOCUS) ** 2) + 1e-6
    red, blue = np.clip(np.exp(np.average(chroma, 0, weight)), 1 / _MOST_STATED, _MOST_STATED)
    return np.array([red, 1, blue])


def _prominence(grid: Patches) -> NDArray[np.float64]:
    """How much brighter each patch is than its four neighbours, from 0 to 2, flattened."""
    green = np.clip(grid[..., 1], 1e-9, 1)
    level = np.pad(np.log(green + 0.02 * green.mean()), 1, "edge")
    around = level[2:, 1:-1] + level[:-2, 1:-1] + level[1:-1, 2:] + level[1:-1, :-2]
    return np.clip(4 * level[1:-1, 1:-1] - around, 0, 2).ravel()


def _chroma(colors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log(colors[:, ::2] / colors[:, 1:2])
