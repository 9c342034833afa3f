"""Where the errors are, and how many are large: Fig. 6 of Suda et al."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snaphdr.metrics.pixelwise import LARGEST, as_pair
from snaphdr.metrics.strips import Plane, from_strips, map_strips

THRESHOLDS = 10 ** np.linspace(-8, -1, 29)
"""Squared errors from a fraction of the finest code to a third of white, four to a decade."""

ERROR_COLORS = ((0, 0, 0), (48, 18, 110), (160, 40, 110), (240, 110, 40), (250, 210, 70), (255, 255, 255))
"""sRGB, growing lighter at equal steps of log error over the range of `THRESHOLDS`."""


def error_map(estimate: ArrayLike, truth: ArrayLike) -> Plane:
    """(H, W) float32: each pixel's squared error, averaged over R, G and B."""
    first, second = as_pair(estimate, truth)

    def strip(rows: slice) -> Plane:
        error = np.subtract(first[rows], second[rows], dtype=np.float64)
        return np.minimum(np.einsum("...c,...c", error, error) / 3, LARGEST)

    return from_strips(strip, first.shape[:2])


def error_curve(errors: Plane, thresholds: ArrayLike = THRESHOLDS) -> NDArray[np.float64]:
    """For each threshold, the share of an error map's pixels that lie above it."""

    def strip(rows: slice) -> NDArray[np.intp]:
        return errors[rows].size - np.searchsorted(np.sort(errors[rows], axis=None), thresholds, side="right")

    return np.sum(map_strips(strip, errors.shape), axis=0) / errors.size


def error_picture(errors: Plane) -> NDArray[np.uint8]:
    """An error map as (H, W, 3) sRGB, on one fixed scale: black at 1e-8 and below, white at 0.1 and above."""
    steps = np.linspace(0, 255, len(ERROR_COLORS))
    palette = np.stack([np.interp(np.arange(256), steps, channel) for channel in np.transpose(ERROR_COLORS)], axis=1)
    low, high = THRESHOLDS[0], THRESHOLDS[-1]

    def strip(rows: slice) -> NDArray[np.float64]:
        level = np.log(errors[rows].clip(low, high) / low) * (255 / np.log(high / low))
        return palette.take(np.rint(level).astype(np.intp), axis=0)

    return from_strips(strip, (*errors.shape, 3), np.uint8)
