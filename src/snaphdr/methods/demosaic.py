"""The paper's demosaicking-based framework: pixel correction, then any Bayer demosaicker."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.capture import Image
from snaphdr.errors import InputError, MissingExtraError
from snaphdr.methods.exposures import correct_pixels, interpolate, numpy_tent
from snaphdr.methods.frame import Frame, Planes
from snaphdr.methods.plugins import checked_image
from snaphdr.methods.readout import Floats
from snaphdr.methods.tiling import split_cells
from snaphdr.parallel import Progress
from snaphdr.sensor import Sensor, reduce_tile, spread

Demosaicker = Callable[[Floats], ArrayLike]
"""From a gamma-encoded (H, W) RGGB mosaic in [0, 1], with H and W even, to (H, W, 3) in the same encoding."""

_GAMMA = 2.2
_RGGB = np.array([[0, 1], [1, 2]])


def menon(mosaic: Floats) -> ArrayLike:
    """Menon, Andriani and Calvagno (2007), from colour-demosaicing."""
    return _menon()(mosaic, "RGGB")


def _menon() -> Callable[[Floats, str], ArrayLike]:
    try:
        with warnings.catch_warnings(action="ignore"):  # It lists the plotting libraries that it could use.
            from colour_demosaicing import demosaicing_CFA_Bayer_Menon2007
    except ImportError:
        raise MissingExtraError.of("Menon's demosaicker", "menon") from None
    return demosaicing_CFA_Bayer_Menon2007


def check_demosaicker(demosaicker: str | Demosaicker, sensor: Sensor | None) -> None:
    if demosaicker == "menon":
        _menon()
    if demosaicker != "bilinear" and sensor is not None:
        tile = reduce_tile(sensor.channels)
        if not any(np.array_equal(tile, spread(_RGGB, (2, 2), (y, x))) for y, x in np.ndindex(2, 2)):
            raise InputError(
                f"a Bayer demosaicker cannot take the colours {'/'.join(sensor.colors)}. "
                "Use the model 'bilinear', or another method."
            )


def irradiance(frame: Frame, origin: tuple[int, int], shape: tuple[int, int], correction: bool) -> Floats:
    """A window's (H, W) irradiance mosaic (Fig. 3)."""
    x, maps = frame.read(origin, shape)[None], frame.response.maps(shape, origin)
    if not correction:
        return x[0] / maps[3]
    level, tent = spread(frame.layout.levels.astype(np.int16), shape, origin), numpy_tent(frame.layout.period)
    return correct_pixels(x, maps[3:4], maps[:3], level, frame.layout, tent)[0]


def correction_reach(frame: Frame) -> int:
    """How far a corrected pixel's value can come from: a period for each step up the exposures and down again."""
    return max(frame.layout.period) * 2 * (len(frame.layout.gains) - 1)


def demosaic(frame: Frame, demosaicker: str | Demosaicker, correction: bool, progress: Progress | None) -> Image:
    """`demosaicker` is "bilinear", which takes any colour pattern, "menon", or a function."""
    channels = reduce_tile(frame.layout.channels)
    reach = 64 if callable(demosaicker) else 8 + max(channels.shape)
    halo = min(reach + correction_reach(frame), 128)
    grid = frame.grid(max(384, 12 * halo), halo, (8, 8))

    def solve(origin: tuple[int, int]) -> Planes:
        mosaic = irradiance(frame, origin, grid.shape, correction).clip(0, 1) ** (1 / _GAMMA)
        if demosaicker == "bilinear":
            rgb = _bilinear(mosaic, spread(channels, grid.shape, origin), channels.shape)
        else:
            function = demosaicker if callable(demosaicker) else menon
            rgb = checked_image(function(mosaic), (*grid.shape, 3), function).transpose(2, 0, 1)
        return split_cells(np.maximum(rgb, 0) ** _GAMMA)

    return frame.assemble(solve, grid, progress, workers=1 if callable(demosaicker) else None)


def _bilinear(mosaic: Floats, channels: np.ndarray, period: tuple[int, ...]) -> Floats:
    masks = channels == np.arange(3)[:, None, None]
    return np.where(masks, mosaic, interpolate(mosaic, masks.astype(np.float32), numpy_tent(period)))
