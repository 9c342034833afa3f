"""The unlearned steps of Suda et al. (2020), for NumPy and torch alike. Arrays are (..., channels, H, W)."""

from collections.abc import Sequence
from typing import Any

from array_api_compat import array_namespace

from snaphdr.methods.layout import Layout
from snaphdr.methods.readout import CLIPPED
from snaphdr.simulation import Array

UNDER_EXPOSED = 0.005


def tent(image: Array, period: tuple[int, int]) -> Array:
    """Blur with a tent as wide as two periods, taking zeros outside. The weights are not normalised."""
    xp = array_namespace(image)
    for axis, size in zip((-2, -1), period, strict=True):

        def part(array: Any, start: int, stop: int, axis: int = axis) -> Any:
            return array[..., start : stop or None, :] if axis == -2 else array[..., start : stop or None]

        rim = [xp.zeros_like(part(image, 0, 1))] * (size - 1)
        image = xp.concat([*rim, image, *rim], axis=axis)
        for _ in range(2):  # A tent is a box applied twice.
            image = sum((part(image, i, i + 1 - size) for i in range(1, size)), part(image, 0, 1 - size))
    return image


def interpolate(values: Array, masks: Array, period: tuple[int, int]) -> Array:
    """The paper's h(): for each mask, the linear interpolation of the values that it selects."""
    return tent(values * masks, period) / (tent(masks, period) + 1e-12)


def correct_pixels(
    x: Array,
    gain: Array,
    color: Array,
    level: Array,
    layout: Layout,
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
            for source, target in zip(masks, masks[1:], strict=False):
                estimate = interpolate(irradiance, xp.astype(source, x.dtype), layout.period)
                irradiance = xp.where(wrong & target, estimate, irradiance)
    return irradiance


def merge(exposures: Sequence[Array], gains: Sequence[float]) -> Array:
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
