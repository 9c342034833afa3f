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
_KELVIN = 2300, 9000
_OFF_LOCUS = 0.15  # Distances between colours, in natural logarithms of R/G and B/G.
_SAME_GREY = 0.2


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
    def of(cls, neutral: Neutral, source: Source) -> "WhiteBalance":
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
    except (TypeError, ValueError):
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


def patch_colors(mosaic: Mosaic, sensor: Sensor) -> NDArray[np.float64]:
    """(n, 3) irradiance of small patches spread over the frame. It is infinite where every exposure clips."""
    places = []
    for size, period in zip(mosaic.shape, sensor.period, strict=True):
        side = period * -(-_PATCH_SIDE // period)
        if size < side:
            return np.empty((0, 3))
        count = min(size // side, _PATCHES * _PATCH_SIDE // side)
        starts = np.linspace(0, (size - side) // period, count).astype(int) * period
        places.append((starts[:, None] + np.arange(side)).reshape(count, -1, period))
    rows, columns = places
    # Axes: patch, cell and place in the cell, for rows and then for columns.
    codes = mosaic[np.ix_(rows.ravel(), columns.ravel())].reshape(rows.shape + columns.shape)
    mean, peak = (a.transpose(0, 2, 1, 3).reshape(-1, *sensor.period) for a in (codes.mean((1, 4)), codes.max((1, 4))))
    black, gains = sensor.cell("black"), sensor.cell("gains")
    x = (mean - black) / (sensor.cell("white") - black)
    holds = peak < black + 0.98 * (sensor.cell("clip") - black)
    of_color = sensor.cell("channels")[..., None] == np.arange(3)
    exposure = np.tensordot(holds * gains, of_color, 2)
    total = np.tensordot(holds * x, of_color, 2)
    return np.divide(total, exposure, out=np.full_like(total, np.inf), where=exposure > 0)


def estimate_neutral(patches: NDArray[np.float64], sensor: Sensor, xyz_to_camera: Matrix | None) -> Neutral | None:
    """The commonest bright colour of `patch_colors` that a real light could give grey. None if no patch can tell."""
    noise = np.sqrt((sensor.cell("read_variance") / sensor.cell("gains") ** 2).min())
    colors = patches[(patches.min(1) > noise) & np.isfinite(patches).all(1)]
    if not len(colors):
        return None
    chroma = _chroma(colors)
    # Bright patches are more often white, but a few lamps must not outvote the scene.
    weight = np.minimum(colors[:, 1], np.quantile(colors[:, 1], 0.95))
    if xyz_to_camera is not None and (lights := black_body(np.geomspace(*_KELVIN, 32)) @ xyz_to_camera.T).min() > 0:
        off_locus = np.linalg.norm(chroma[:, None] - _chroma(lights), axis=2).min(1)
        weight = weight * (np.exp(-0.5 * (off_locus / _OFF_LOCUS) ** 2) + 1e-6)
    centre = np.average(chroma, 0, weight)
    for _ in range(20):
        near = np.exp(-0.5 * ((chroma - centre) ** 2).sum(1) / _SAME_GREY**2) + 1e-12
        centre = np.average(chroma, 0, weight * near)
    red, blue = np.clip(np.exp(centre), 1 / _MOST_STATED, _MOST_STATED)
    return np.array([red, 1, blue])


def _chroma(colors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.log(colors[:, ::2] / colors[:, 1:2])
