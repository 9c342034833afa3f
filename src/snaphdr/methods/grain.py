"""Put back some of the noise that a network removed, so that the picture keeps a natural grain."""

import numpy as np

from snaphdr.capture import CLIPPED, Mask
from snaphdr.methods.readout import MISSING, Floats

_BAND = 32
_MOST_SIGMAS = 3


def restore_grain(planes: Floats, x: Floats, maps: Floats, amount: float) -> None:
    """Add grain in place to (12, h, w) RGB planes, given the graph's inputs `x` (4, h, w) and `maps` (6, 4, p, w).

    Adding each pixel's residual as it is would draw the exposure pattern, since the low gains are noisier. So the
    residual is measured in units of its pixel's own noise, and returned to all three colours at the size that the
    best unclipped exposure has there.
    """
    strip, width = maps.shape[2:]
    color, (gain, shot, read) = maps[:3, :, None], maps[3:, :, None]
    slope, floor = shot / gain, read / gain**2  # The variance of irradiance is slope * irradiance + floor.
    gains, first = np.unique(gain[..., : min(width, 256)].round(1), return_index=True)
    exposures = list(zip(gains, slope[..., :256].flat[first], floor[..., :256].flat[first], strict=True))
    rgb, x = planes.reshape(3, 4, -1, strip, width), x.reshape(4, -1, strip, width)
    rows = max(1, _BAND // strip)
    for top in range(0, x.shape[1], rows):
        band, values = rgb[:, :, top : top + rows], x[:, top : top + rows]
        own = np.einsum("c...,c...->...", band, color)
        residual = (values / gain - own) / np.sqrt(slope * np.maximum(own, 0) + floor)
        usable = (values < CLIPPED) & (values > MISSING / 2)
        residual = np.clip(residual, -_MOST_SIGMAS, _MOST_SIGMAS) * usable
        # What a whole place in the pattern has in common is a slightly wrong gain, and would come back as stripes.
        count = usable.sum((1, 3), np.float32, keepdims=True)
        residual -= usable * (residual.sum((1, 3), keepdims=True) / (count + 1))
        if not usable.all():
            _borrow(residual.reshape(4, -1, width), usable.reshape(4, -1, width))

        light = np.maximum(band[:, 0] + band[:, 3], 0) / 2  # The grain's size varies slowly: one value a cell.
        variance = exposures[0][1] * light + exposures[0][2]
        for level, its_slope, its_floor in exposures[1:]:
            variance = np.where(light < 1 / level, np.minimum(variance, its_slope * light + its_floor), variance)
        band += (amount * np.sqrt(variance))[:, None] * residual


def _borrow(residual: Floats, usable: Mask) -> None:
    """Clipped pixels have no residual of their own, and would show as smooth stripes. Give them a neighbour's."""
    sources = residual.copy(), usable.copy()
    for shift in ((0, 1, 2), (0, 0, 3), (0, 1, 5), (1, 0, 2), (2, 0, 4), (3, 0, 6)):
        residual += np.roll(sources[0], shift, (0, 1, 2)) * ~usable
        usable |= np.roll(sources[1], shift, (0, 1, 2))
        if usable.all():
            return
