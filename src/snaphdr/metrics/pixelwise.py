"""Scores that compare two images one pixel at a time."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snaphdr.capture import Image, as_scene
from snaphdr.color import mu_law
from snaphdr.errors import InputError
from snaphdr.metrics.strips import map_strips

MAX_DB = 200.0
"""What identical images score, since JSON has no infinity."""

LUMINANCE_FLOOR = 1 / 4080
"""One 8-bit code at a gain of 16: the darkest light that the paper's sensor records."""

DEFAULT_PEAK = 1000.0

# The "banding_glare" fit of Mantiuk and Azimi (2021), with its range in cd/m2 and the peak signal for PSNR,
# as in pu21_encoder.m and pu21_metric.m of github.com/gfxdisp/pu21.
_PU21 = (0.353487901, 0.3734658629, 8.277049286e-05, 0.9062562627, 0.09150303166, 0.9099517204, 596.3148142)
_PU21_RANGE = (0.005, 10000.0)
_PU21_SIGNAL = 256

LARGEST = 1e30
"""Tone curves stop here, short of float32's overflow."""


def as_pair(estimate: ArrayLike, truth: ArrayLike) -> tuple[Image, Image]:
    """Check that both are finite (H, W, 3) images of one size."""
    estimate, truth = as_scene(estimate, "estimate"), as_scene(truth, "truth")
    if estimate.shape != truth.shape:
        raise InputError(
            f"the estimate is {estimate.shape[1]} x {estimate.shape[0]} and the truth is {truth.shape[1]} x "
            f"{truth.shape[0]}. Give images of the same size and orientation."
        )
    return estimate, truth


def check_peak(peak: float) -> None:
    if not 1e-6 <= peak <= 1e9:
        raise InputError(f"peak is {peak:g}. Give the luminance of 1.0 in cd/m2, from 1e-6 to 1e9, such as 1000.")


def _mean_square(estimate: ArrayLike, truth: ArrayLike, error: Callable[[Image, Image], NDArray[Any]]) -> float:
    first, second = as_pair(estimate, truth)

    def strip(rows: slice) -> float:
        errors = error(first[rows], second[rows]).astype(np.float64, copy=False).ravel()
        return np.einsum("i,i", errors, errors)

    return math.fsum(map_strips(strip, first.shape)) / first.size


def _psnr(estimate: ArrayLike, truth: ArrayLike, curve: Callable[[Image], NDArray[Any]]) -> float:
    error = _mean_square(estimate, truth, lambda a, b: np.subtract(curve(a), curve(b), dtype=np.float64))
    return -10 * math.log10(max(error, 10 ** (-MAX_DB / 10)))


def cpsnr(estimate: ArrayLike, truth: ArrayLike) -> float:
    """Colour PSNR in dB of two (H, W, 3) linear images, for a peak signal of 1. Nothing is clipped."""
    return _psnr(estimate, truth, lambda x: x)


def g_cpsnr(estimate: ArrayLike, truth: ArrayLike) -> float:
    """CPSNR after the global tone curve `log(1 + 5000 x) / log(5001)`. Negative values count as 0."""
    return _psnr(estimate, truth, lambda x: mu_law(x.clip(0, LARGEST)))


def ln_mse(estimate: ArrayLike, truth: ArrayLike) -> float:
    """The mean of `((estimate - truth) / L)^2`, with L the truth's largest channel and at least 1/4080."""

    def error(first: Image, second: Image) -> NDArray[Any]:
        brightest = np.maximum(np.maximum(second[..., 0], second[..., 1]), np.maximum(second[..., 2], LUMINANCE_FLOOR))
        return np.subtract(first, second, dtype=np.float64) / brightest[..., None]

    return _mean_square(estimate, truth, error)


def pu21_encode(luminance: NDArray[Any]) -> NDArray[Any]:
    """Perceptually uniform values for cd/m2: 0 at 0.005 and below, 256 near 100, and 595 at 10,000 and above."""
    p = _PU21
    y = luminance.clip(*_PU21_RANGE) ** p[3]
    return p[6] * (((p[0] + p[1] * y) / (1 + p[2] * y)) ** p[4] - p[5])


def pu21_psnr(estimate: ArrayLike, truth: ArrayLike, peak: float = DEFAULT_PEAK) -> float:
    """PSNR in dB of the PU21-encoded channels, with 1.0 shown at `peak` cd/m2."""
    check_peak(peak)
    return _psnr(estimate, truth, lambda x: pu21_encode(x.clip(0, _PU21_RANGE[1] / peak) * peak) / _PU21_SIGNAL)
