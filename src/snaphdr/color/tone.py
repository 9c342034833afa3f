"""Tone curves: for scores, and for pictures to look at."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import ArrayLike, NDArray

from snaphdr.color.spaces import LUMINANCE
from snaphdr.parallel import bands, thread_map

MU = 5000

_MIDDLE_GREY = 0.18
_SAMPLES = 1 << 16
_DROPPED_BITS = 14  # Of a float32's 23. The 9 that are left place a value to a quarter of an 8-bit step.


def mu_law[Array: Any](x: Array) -> Array:
    """`log(1 + 5000 x) / log(5001)`, the global tone curve of G-CPSNR. Takes NumPy or torch arrays, from 0 up."""
    return array_namespace(x).log1p(MU * x) / math.log1p(MU)


def srgb_encode[Array: Any](linear: Array) -> Array:
    """sRGB's transfer function (IEC 61966-2-1), from 0 to 1. Takes NumPy or torch arrays."""
    xp = array_namespace(linear)
    return xp.where(linear <= 0.0031308, 12.92 * linear, 1.055 * xp.clip(linear, min=0.0031308) ** (1 / 2.4) - 0.055)


@dataclass(frozen=True)
class ToneCurve:
    """The global curve of Reinhard et al. (2002, equation 4), on each channel so that highlights fade to white.

    Attributes:
        gain: What linear values are multiplied by first.
        white: The linear value, before `gain`, that becomes the display's white.
        contrast: A power about middle grey, applied before the curve.
    """

    gain: float = 1.0
    white: float = 1.0
    contrast: float = 1.0

    @classmethod
    def fit(cls, linear_srgb: NDArray[Any]) -> ToneCurve:
        """The curve that takes an (H, W, 3) image's geometric mean to middle grey, and its brightest parts to white."""
        # An odd step does not lock on to a sensor's pattern.
        step = math.isqrt(linear_srgb.size // (3 * _SAMPLES)) | 1
        pixels = linear_srgb[::step, ::step].reshape(-1, 3).astype(np.float64)
        white = np.quantile(pixels.max(1), 0.998)
        if not white > 0:
            return cls()
        luminance = np.clip(pixels @ LUMINANCE, 0, white)
        # The offset keeps black borders and noise around zero from dragging the mean down.
        levels = np.log(luminance + 0.05 * luminance.mean() + 1e-6 * white)
        gain = _MIDDLE_GREY / np.exp(levels.mean())
        # An ordinary scene gets the contrast of a camera's JPEG, and a deep one is flattened a little to fit.
        contrast = np.interp(levels.std(), (0.8, 1.8), (1.25, 0.85))
        return cls(float(gain), float(max(white, 1 / gain)), float(contrast))

    def brightened(self, stops: float) -> ToneCurve:
        """The curve for a picture that is `stops` brighter, or darker below 0."""
        return ToneCurve(self.gain * 2**stops, self.white / 2**stops, self.contrast)

    def __call__(self, linear: NDArray[Any]) -> NDArray[Any]:
        """Linear display values, from 0 to 1."""
        x, top = (
            _MIDDLE_GREY * (value * self.gain / _MIDDLE_GREY) ** self.contrast
            for value in (np.clip(linear, 0, self.white), self.white)
        )
        return x * (1 + x / top**2) / (1 + x)


def tone_map(linear_srgb: ArrayLike, curve: ToneCurve | None = None) -> NDArray[np.uint8]:
    """An (H, W, 3) linear image as an 8-bit sRGB picture. Without a curve, one is fitted to the image."""
    image = np.asarray(linear_srgb)
    curve = curve or ToneCurve.fit(image)
    # A table over the leading bits of a float32 is several times as fast as the curve and the power in sRGB.
    last = int(np.float32(curve.white).view(np.int32)) >> _DROPPED_BITS
    centres = (np.arange(last + 2, dtype=np.int32) << _DROPPED_BITS) + (1 << _DROPPED_BITS - 1)
    table = np.rint(255 * srgb_encode(curve(centres.view(np.float32).astype(np.float64)))).astype(np.uint8)
    picture = np.empty(image.shape, np.uint8)

    def band(rows: slice) -> None:
        bits = image[rows].astype(np.float32, copy=False).view(np.int32)
        table.take(bits >> _DROPPED_BITS, mode="clip", out=picture[rows])  # Negative values come first.

    thread_map(band, bands(image.shape))
    return picture
