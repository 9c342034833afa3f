"""HDR-VDP's model of early vision: glare, receptors, contrast sensitivity and the bands of the cortex."""

import json
import math
from functools import cache
from importlib.resources import files

import numpy as np

from snaphdr.capture import Image
from snaphdr.metrics.strips import Plane, from_strips, map_strips
from snaphdr.metrics.vdp.filters import RadialFilter, correlate

CONSTANTS = json.loads(files("snaphdr.metrics.vdp").joinpath("constants.json").read_text(encoding="utf-8"))

SMALLEST_SIDE = 17
DARKEST = 1e-5
LOG_RANGE = 5
"""Tables run over log10 of luminance in cd/m2, from minus this to plus this."""

Pyramid = list[list[Plane]]
"""Bands from the finest to the base, each a list of orientations."""


def look_up(table: Plane, log_luminance: Plane) -> Plane:
    """Interpolate a table over `LOG_RANGE`. Its equal steps spare the search that makes `np.interp` slow."""
    place = ((log_luminance + LOG_RANGE) * ((len(table) - 1) / (2 * LOG_RANGE))).clip(0, len(table) - 1)
    below = np.floor(place)
    index = below.astype(np.intp)
    return table.take(index) + (place - below) * np.diff(table, append=table[-1]).take(index)


def optical_transfer(frequency: Plane) -> Plane:
    """The eye's modulation transfer at cycles per degree. The cap keeps `exp` from its slow underflow."""
    terms = zip(CONSTANTS["mtf"]["a"], CONSTANTS["mtf"]["b"], strict=True)
    return np.asarray(sum(a * np.exp(-np.minimum(b * frequency, 50)) for a, b in terms))


def neural_sensitivity(frequency: Plane | float, log_luminance: Plane | float) -> Plane:
    """The neural contrast sensitivity function, at cycles per degree and log10 of cd/m2."""
    fit = CONSTANTS["ncsf"]
    c = [np.interp(log_luminance, np.log10(fit["luminance"]), column) for column in np.transpose(fit["parameters"])]
    return c[3] * np.sqrt((1 - np.exp(-((frequency / 7) ** 2))) ** c[2] / (1 + (c[0] * frequency) ** c[1]))


@cache
def _response_tables() -> tuple[Plane, Plane]:
    """The responses of cones and of rods, in just-noticeable differences."""
    levels, step = np.linspace(-LOG_RANGE, LOG_RANGE, 2048, retstep=True)
    y, j, r = 10**levels, CONSTANTS["joint_sensitivity"], CONSTANTS["rod_sensitivity"]
    joint = j[0] * ((j[1] / y) ** j[2] + 1) ** -j[3]
    distance = np.abs(np.log10(y / r[0]))
    rods = 10 ** r[5] * np.exp(-np.where(y <= r[0], distance ** r[2] / r[1], distance ** r[4] / r[3]))
    cones = 0.5 * np.interp(2 * y, y, np.maximum(joint - rods, 0.001))

    def integral(sensitivity: Plane) -> Plane:
        areas = np.cumulative_sum(sensitivity[1:] + sensitivity[:-1], include_initial=True) * step / 2
        return CONSTANTS["response_gain"] * math.log(10) * areas

    return integral(cones), integral(rods)


def retina(image: Image, peak: float, optics: RadialFilter) -> tuple[Plane, Plane]:
    """The (H, W) achromatic response, with a mean of zero, and the adapting luminance in cd/m2."""

    def with_glare(channel: Plane) -> Plane:
        blurred = optics(lambda rows: np.multiply(channel[rows], peak, dtype=np.float64), DARKEST)
        return from_strips(lambda rows: blurred(rows).clip(DARKEST, 1e10), channel.shape)

    red, green, blue = (with_glare(image[..., channel]) for channel in range(3))
    cones, rods = _response_tables()
    response, adaptation = red, green  # Each strip is read before it is written, so the planes can be reused.

    def strip(rows: slice) -> None:
        rgb = np.stack([red[rows], green[rows], blue[rows]], dtype=np.float64)
        lmr = np.einsum("ij,jyx->iyx", CONSTANTS["rgb_to_lmr"], rgb)
        long, medium, rod = np.log10(lmr)
        response[rows] = look_up(cones, long) + look_up(cones, medium) + look_up(rods, rod)
        adaptation[rows] = lmr[0] + lmr[1]

    map_strips(strip, red.shape)
    response -= np.float32(response.mean(dtype=np.float64))
    return response, adaptation


def steerable_pyramid(response: Plane) -> Pyramid:
    """A high-pass band, levels of four orientations, and the low-pass base."""
    taps = {name: np.array(kernel, np.float32) for name, kernel in CONSTANTS["filters"].items()}
    high, low = correlate(response, [taps["highpass0"], taps["lowpass0"]], [1, 1])
    bands = [[high]]
    for _ in range((min(response.shape) // SMALLEST_SIDE).bit_length()):
        *oriented, low = correlate(low, [*taps["oriented"], taps["lowpass"]], [1, 1, 1, 1, 2])
        bands.append(oriented)
    return [*bands, [low]]
