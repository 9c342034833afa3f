"""The unlearned steps of Suda et al. (2020), for NumPy and torch alike. Arrays are (..., channels, H, W)."""

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from snaphdr.capture import CLIPPED
from snaphdr.methods.layout import Layout
from snaphdr.methods.readout import Floats

UNDER_EXPOSED = 0.005

type Tent[Array] = Callable[[Array], Array]
"""Blurs with a tent as wide as two periods, taking zeros outside. The weights need not be normalised."""


def numpy_tent(period: tuple[int, ...]) -> Tent[Floats]:
    def blur(image: Floats) -> Floats:
        image = np.pad(image, [(0, 0)] * (image.ndim - 2) + [(size - 1, size - 1) for size in period])
        for size in period:
            for _ in range(2):  # A tent is a box applied twice.
                rows = image.shape[-2] + 1 - size
                image = reduce(np.add, (image[..., i : i + rows, :] for i in range(size)))
            image = image.swapaxes(-1, -2)
        return image

    return blur


def interpolate[Array: Any](values: Array, masks: Array, tent: Tent[Array]) -> Array:
    """The paper's h(): for each mask, the linear interpolation of the values that it selects."""
    return tent(values * masks) / (tent(masks) + 1e-12)


def correct_pixels[Array: Any](
    x: Array,
    gain: Array,
    color: Array,
    level: Array,
    layout: Layout,
    tent: Tent[Array],
    *,
    over: float = CLIPPED,
    under: float = UNDER_EXPOSED,
) -> Array:
    """Equations 4 and 5: irradiance, with over- and under-exposed pixels taken from the neighbouring exposure.

    `x`, `gain` and `level` (each pixel's index of exposure) have one channel, and the one-hot `color` has three.
    Where a colour skips an exposure, its next one serves.
    """
    xp = array_namespace(x)
    irradiance = x / gain
    ladders = [sorted(set(layout.levels[layout.channels == c].tolist())) for c in range(3)]
    for wrong, order in ((x > over, 1), (x < under, -1)):
        for c, ladder in enumerate(ladders):
            masks = [(color[..., c : c + 1, :, :] > 0) & (level == k) for k in ladder[::order]]
            for source, target in pairwise(masks):
                estimate = interpolate(irradiance, xp.astype(source, x.dtype), tent)
                irradiance = xp.where(wrong & target, estimate, irradiance)
    return irradiance


def merge[Array: Any](exposures: Sequence[Array], gains: Sequence[float]) -> Array:
    """Debevec and Malik's (1997) merge of linear images from 0 to 1, given in order of rising gain.

    It is their mean of logarithms under hat weights. Where every weight is zero, the lowest gain serves if it is
    bright and the highest if it is dark.
    """
    xp = array_namespace(exposures[0])
    images = [xp.clip(image, 0.0, 1.0) for image in exposures]
    weights = [xp.minimum(image, 1 - image) for image in images]
    total: Any = sum(weights)
    logs: Any = sum(w * xp.log((image + 1e-9) / g) for w, image, g in zip(weights, images, gains, strict=True))
    fallback = xp.where(images[0] > 0.5, images[0] / gains[0], images[-1] / gains[-1])
    return xp.where(total > 1e-6, xp.exp(logs / (total + 1e-12)), fallback)
