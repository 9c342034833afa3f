"""The local tone mapper behind L-CPSNR.

It is the local Laplacian filter of Paris, Hasinoff and Kautz (2011) on log luminance, keeping detail (alpha = 1) and
flattening edges (beta = 0), sampled at fixed intensities as Aubry et al. (2014) propose.
"""

import math
from dataclasses import dataclass

import numpy as np

from snaphdr.capture import Image
from snaphdr.color import LUMINANCE
from snaphdr.metrics.pixelwise import LARGEST, LUMINANCE_FLOOR
from snaphdr.metrics.strips import Plane, from_strips, map_strips, widened

EDGE = math.log(2.5)
"""Steps in log luminance up to this size are detail, and larger ones are edges."""

_DISPLAY_RANGE = math.log(100)
_OUTLIERS = 0.005
_GAMMA = 2.2

Bounds = tuple[float, float]
_UNBOUNDED = (-math.inf, math.inf)


def _reduce(plane: Plane, bounds: Bounds = _UNBOUNDED) -> Plane:
    """Clip to `bounds`, blur with [1, 4, 6, 4, 1] / 16 and keep every second row and column."""

    def strip(rows: slice) -> Plane:
        source, missing = widened(slice(2 * rows.start, 2 * rows.stop - 1), 2, len(plane))
        x = np.pad(plane[source].clip(*bounds), (missing, (2, 2)), mode="edge")
        x = x[:-4:2] + x[4::2] + 4 * (x[1:-3:2] + x[3:-1:2]) + 6 * x[2:-2:2]
        return (x[:, :-4:2] + x[:, 4::2] + 4 * (x[:, 1:-3:2] + x[:, 3:-1:2]) + 6 * x[:, 2:-2:2]) / 256

    return from_strips(strip, tuple((n + 1) // 2 for n in plane.shape), least=8)


def _expand(coarse: Plane, rows: slice, width: int) -> Plane:
    """`rows` of the next finer level, interpolated with the kernel of `_reduce`."""
    source, missing = widened(slice(rows.start // 2, (rows.stop + 1) // 2), 1, len(coarse))
    x = np.pad(coarse[source] / 64, (missing, (1, 1)), mode="edge")
    wide = np.empty((len(x), 2 * coarse.shape[1]), np.float32)
    wide[:, ::2], wide[:, 1::2] = x[:, :-2] + 6 * x[:, 1:-1] + x[:, 2:], 4 * (x[:, 1:-1] + x[:, 2:])
    fine = np.empty((2 * len(x) - 4, wide.shape[1]), np.float32)
    fine[::2], fine[1::2] = wide[:-2] + 6 * wide[1:-1] + wide[2:], 4 * (wide[1:-1] + wide[2:])
    return fine[: rows.stop - rows.start, :width]


def _add_detail(total: Plane, guide: Plane, fine: Plane, centre: float, bounds: Bounds) -> Plane:
    """Add a Laplacian level of `fine` to `total` where `guide` is near `centre`. Returns the next coarser level."""
    coarse = _reduce(fine, bounds)

    def strip(rows: slice) -> None:
        weight = (1 - np.abs(guide[rows] - centre) / EDGE).clip(0, 1)
        total[rows] += weight * (fine[rows].clip(*bounds) - _expand(coarse, rows, fine.shape[1]))

    map_strips(strip, fine.shape, least=16)
    return coarse


def _add_coarser(fine: Plane, coarse: Plane) -> Plane:
    map_strips(lambda rows: np.add(fine[rows], _expand(coarse, rows, fine.shape[1]), out=fine[rows]), fine.shape)
    return fine


def flatten_edges(log_luminance: Plane) -> Plane:
    """The local Laplacian filter: (H, W) float32 in which large steps have shrunk and small ones have not."""
    guides = [log_luminance]
    while guides[-1].size > 1:
        guides.append(_reduce(guides[-1]))
    details = [np.zeros_like(guide) for guide in guides[:-1]]
    # The intensities lie on one grid for all images, so two images that agree in a region are filtered alike there.
    for step in range(math.floor(log_luminance.min() / EDGE), math.ceil(log_luminance.max() / EDGE) + 1):
        centre = step * EDGE
        level, bounds = log_luminance, (centre - EDGE, centre + EDGE)
        for total, guide in zip(details, guides, strict=False):
            level, bounds = _add_detail(total, guide, level, centre, bounds), _UNBOUNDED
    flattened = guides[-1]
    for total in reversed(details):
        flattened = _add_coarser(total, flattened)
    return flattened


def _lifted(image: Image) -> Image:
    return image.clip(0, LARGEST) + np.float32(LUMINANCE_FLOOR)


@dataclass(frozen=True)
class Display:
    """How flattened log luminance is fitted to a display.

    Attributes:
        white: The flattened log luminance that is shown as 1.
        contrast: What log contrast is multiplied by, at most 1.
    """

    white: float
    contrast: float

    @classmethod
    def fit(cls, flattened: Plane) -> Display:
        low, high = map(float, np.quantile(flattened, (_OUTLIERS, 1 - _OUTLIERS)))
        return cls(high, _DISPLAY_RANGE / max(high - low, _DISPLAY_RANGE))


def local_tone_map(image: Image, display: Display | None = None) -> tuple[Image, Display]:
    """An (H, W, 3) linear image as gamma-encoded values from 0 to 1, and the display fit, made here if not given."""
    log_luminance = from_strips(lambda rows: np.log(_lifted(image[rows]) @ LUMINANCE), image.shape[:2])
    flattened = flatten_edges(log_luminance)
    fit = display or Display.fit(flattened)

    def strip(rows: slice) -> Image:
        log_gain = (flattened[rows] - fit.white) * fit.contrast - log_luminance[rows]
        return np.exp((np.log(_lifted(image[rows])) + log_gain[..., None]).clip(None, 0) / _GAMMA)

    return from_strips(strip, image.shape), fit
