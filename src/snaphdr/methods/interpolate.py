"""The paper's LDR-interpolation-based framework: fill in each exposure on its own, then merge them."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.capture import Image
from snaphdr.errors import InputError
from snaphdr.methods.exposures import interpolate, merge, numpy_tent
from snaphdr.methods.frame import Frame, Planes
from snaphdr.methods.layout import Layout
from snaphdr.methods.plugins import checked_image
from snaphdr.methods.readout import Floats
from snaphdr.methods.tiling import split_cells
from snaphdr.parallel import Progress
from snaphdr.sensor import Sensor, spread

Upscaler = Callable[[Floats, int], ArrayLike]
"""From (h, w, 3) linear values in [0, 1] and a factor to (factor h, factor w, 3), with pixel areas aligned."""


def check_exposures(sensor: Sensor) -> None:
    layout = Layout.of(sensor)
    if len(np.unique(3 * layout.levels + layout.channels)) < 3 * len(layout.gains):
        raise InputError("an exposure of this sensor lacks a colour, so it makes no image alone. Use another method.")


def interpolate_and_merge(frame: Frame, upscaler: Upscaler | None, progress: Progress | None) -> Image:
    """With no `upscaler`, each exposure is interpolated linearly."""
    layout = frame.layout
    factor = math.lcm(*layout.period)
    unit, halo = (2, max(layout.period)) if upscaler is None else (math.lcm(2, factor), 16 * factor)
    grid = frame.grid(max(384, 16 * halo), halo, (unit, unit))
    gains = [
        float(spread(frame.response.gain, layout.period)[layout.levels == k].mean()) for k in range(len(layout.gains))
    ]

    def solve(origin: tuple[int, int]) -> Planes:
        x = frame.read(origin, grid.shape).clip(0, 1)
        images = []
        for level in range(len(gains)):
            masks = [(layout.channels == c) & (layout.levels == level) for c in range(3)]
            if upscaler is None:
                selected = np.array([spread(mask, x.shape, origin) for mask in masks], x.dtype)
                images.append(interpolate(x, selected, numpy_tent(layout.period)))
            else:
                images.append(_upscale(x, [np.argwhere(spread(m, (factor, factor))) for m in masks], factor, upscaler))
        return split_cells(merge(images, gains))

    return frame.assemble(solve, grid, progress, workers=None if upscaler is None else 1)


def _upscale(x: Floats, sites: list[np.ndarray], factor: int, upscaler: Upscaler) -> Floats:
    """(3, H, W) from the sub-mosaics at each colour's sites.

    The upscaler gets one RGB image after another until every sub-mosaic has been in one. It takes each sample for
    the centre of its block, so each channel is moved back to where its samples lie.
    """
    from scipy.ndimage import shift

    total = np.zeros((3, *x.shape), np.float32)
    for turn in range(max(map(len, sites))):
        places = [own[turn % len(own)] for own in sites]
        small = np.stack([x[row::factor, column::factor] for row, column in places], axis=-1)
        large = checked_image(upscaler(small, factor), (*x.shape, 3), upscaler)
        for c, place in enumerate(places):
            if turn < len(sites[c]):
                total[c] += shift(large[..., c], place - (factor - 1) / 2, order=3, mode="nearest") / len(sites[c])
    return total
