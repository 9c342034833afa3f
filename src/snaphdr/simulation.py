"""The forward model: what a sensor records of a scene."""

from typing import Any, Literal

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import ArrayLike

from snaphdr.capture import Image, Mosaic, as_scene
from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.parallel import thread_map
from snaphdr.sensor import TILE_FIELDS, Sensor, spread

Scaling = Literal["percentile", "max", "none"]

_BAND_ROWS = 64


def expose[Array: Any](
    light: Array,
    noise: Array,
    *,
    gains: Array,
    black: Array,
    white: Array,
    clip: Array,
    shot_variance: Array,
    read_variance: Array,
    quantise: bool = True,
) -> Array:
    """Codes for each pixel's own colour of `light`, given unit Gaussian `noise`. Takes NumPy or torch arrays."""
    xp = array_namespace(light)
    zero = xp.zeros_like(light)
    x = xp.maximum(light, zero) * gains
    codes = black + (white - black) * (x + xp.sqrt(shot_variance * x + read_variance) * noise)
    if quantise:
        codes, clip = xp.round(codes), xp.ceil(clip)
    return xp.minimum(xp.maximum(codes, zero), clip)


def scale_scene(scene: Image, scaling: Scaling = "percentile", name: object = "scene") -> Image:
    """Bring a scene to the sensor's range, with negative values at 0.

    "percentile" takes the 99.9th percentile of each pixel's brightest channel to 1, unless it is within 1% of that
    already. "max" takes the largest value to 1, as Suda et al. do. "none" keeps the values.
    """
    if scaling not in ("percentile", "max", "none"):
        raise InputError(f"scaling {scaling!r} is not known. Give percentile, max or none.")
    scene = np.maximum(as_scene(scene, name), 0)
    if scaling == "none":
        return scene
    brightest = np.maximum(np.maximum(scene[..., 0], scene[..., 1]), scene[..., 2])
    top = (scaling == "percentile" and np.quantile(brightest, 0.999)) or brightest.max()
    if top == 0:
        raise InputError(f"{name}: the scene is black, so it cannot be scaled. Give a scene with light in it.")
    if scaling == "max" or abs(top - 1) > 0.01:
        scene /= top
    return scene


def simulate(scene: ArrayLike, sensor: Sensor | PathLike, seed: int = 0) -> Mosaic:
    """Photograph a scene.

    Args:
        scene: (H, W, 3) linear RGB, in which 1.0 reaches `white` at the lowest gain. It is not scaled.
        sensor: A sensor, a preset's name or a sensor file.
        seed: The same seed gives the same noise.

    Returns:
        (H, W) codes: uint16, or uint32 past 16 bits. A sensor whose white is 1 or less gives unrounded float32.
    """
    image, sensor = as_scene(scene), Sensor.load(sensor)
    if seed < 0:
        raise InputError(f"seed is {seed}; it must be 0 or more.")
    quantise = bool(sensor.white.max() > 1)
    dtype = np.float32 if not quantise else np.uint16 if sensor.clip.max() <= 65535 else np.uint32
    real = np.float64 if dtype == np.uint32 else np.float32
    mosaic = np.empty(image.shape[:2], dtype)
    rows = sensor.period[0] * max(1, _BAND_ROWS // sensor.period[0])
    shape = min(rows, len(image)), image.shape[1]
    maps = {name: spread(getattr(sensor, name).astype(real), shape) for name in TILE_FIELDS}
    own_color = 3 * np.arange(shape[0] * shape[1]).reshape(shape) + spread(sensor.channels, shape)

    def band(top: int) -> None:
        height = min(rows, len(image) - top)
        light = np.minimum(image[top : top + rows].take(own_color[:height]), 1e12)
        noise = np.random.default_rng([seed, top]).standard_normal(light.shape, np.float32)
        mosaic[top : top + rows] = expose(light, noise, quantise=quantise, **{k: v[:height] for k, v in maps.items()})

    thread_map(band, range(0, len(image), rows))
    return mosaic
