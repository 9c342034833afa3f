"""Scores that compare two images one pixel at a time. They work in bands, so they need no memory of their own."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.capture import Image
from snaphdr.color import mu_law
from snaphdr.errors import InputError
from snaphdr.parallel import thread_map
from snaphdr.simulation import as_scene

MAX_DB = 200.0
"""What identical images score, since JSON has no infinity."""


def as_pair(estimate: ArrayLike, truth: ArrayLike) -> tuple[Image, Image]:
    estimate, truth = as_scene(estimate, "estimate"), as_scene(truth, "truth")
    if estimate.shape != truth.shape:
        raise InputError("the estimate and the truth differ in size. Crop them to the same area.")
    return estimate, truth


def _psnr(estimate: ArrayLike, truth: ArrayLike, curve: Callable[[Image], Image]) -> float:
    first, second = as_pair(estimate, truth)
    rows = max(1, (1 << 15) // first.shape[1])

    def band(top: int) -> float:
        return float(np.square(curve(first[top : top + rows]) - curve(second[top : top + rows]), dtype=float).sum())

    error = math.fsum(thread_map(band, range(0, len(first), rows))) / first.size
    return -10 * math.log10(max(error, 10 ** (-MAX_DB / 10)))


def cpsnr(estimate: ArrayLike, truth: ArrayLike) -> float:
    """Colour PSNR in dB of two (H, W, 3) linear images, for a peak of 1. Nothing is clipped."""
    return _psnr(estimate, truth, lambda x: x)


def g_cpsnr(estimate: ArrayLike, truth: ArrayLike) -> float:
    """CPSNR after the global tone curve `log(1 + 5000 x) / log(5001)`. Negative values count as 0."""
    return _psnr(estimate, truth, lambda x: mu_law(np.maximum(x, 0)))
