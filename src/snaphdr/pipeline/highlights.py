"""Highlights that are clipped in every exposure: where they are, and how they roll off to neutral."""

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import CLIPPED, Mosaic
from snaphdr.sensor import Sensor, spread

Planes = NDArray[np.float32]
"""(3, n): R, G and B of n pixels."""

CLIPPED_BIT = 8

_MOST_REACH = 8
_PEERS = 0.9  # Pixels whose range is within this of their colour's widest count as its lowest exposure.
_SATURATED = 0.88, 0.98  # A channel counts as clipped more and more between these parts of its ceiling.
_WHITENING = 0.6, 0.95  # The same for the last channel, whose rise takes the colour to white.


class Clipping:
    """Finds the places in a frame where a colour's lowest exposure clipped.

    Attributes:
        ceiling: (3,) the highest irradiance that each colour can record.
    """

    def __init__(self, mosaic: Mosaic, sensor: Sensor, *, gradual: bool) -> None:
        """With `gradual`, highlights start a little under the clip level, so that what they change leaves no edge."""
        channels, black, clip = (sensor.cell(name) for name in ("channels", "black", "clip"))
        reach = (clip - black) / (sensor.cell("white") - black) / sensor.cell("gains")
        widest = np.array([reach[channels == channel].max() for channel in range(3)])
        lowest_exposure = reach >= _PEERS * widest[channels]
        self.ceiling = widest.astype(np.float32)
        self._mosaic = mosaic
        self._reach = min(max(sensor.period) - 1, _MOST_REACH)
        shape = sensor.period[0], mosaic.shape[1]
        self._onset, self._clip = (
            spread(np.where(lowest_exposure, black + part * (clip - black), np.inf).astype(np.float32), shape)
            for part in (_SATURATED[0] if gradual else CLIPPED, CLIPPED)
        )
        self._bit = spread(np.where(lowest_exposure, 1 << channels, 0).astype(np.uint8), shape)

    def near(self, rows: slice) -> NDArray[np.uint8] | None:
        """Bits for the pixels of `rows`, or None if all are 0: k beside a highlight of colour k, and `CLIPPED_BIT`
        beside a sample that is truly clipped."""
        first, last = max(rows.start - self._reach, 0), min(rows.stop + self._reach, len(self._mosaic))
        bits = np.zeros((last - first, self._mosaic.shape[1]), np.uint8)
        period = len(self._bit)
        for phase in np.flatnonzero(self._bit.any(1)):
            start = (phase - first) % period
            codes = self._mosaic[first + start : last : period]
            if (bright := codes >= self._onset[phase]).any():
                bits[start::period] = bright * self._bit[phase] | (codes >= self._clip[phase]) * np.uint8(CLIPPED_BIT)
        if not bits.any():
            return None
        for lines in bits, bits.T:
            for _ in range(self._reach):
                lines[1:] |= lines[:-1]
                lines[:-1] |= lines[1:]
        return bits[rows.start - first : rows.stop - first]

    def degree(self, pixels: Planes, bits: NDArray[np.uint8]) -> Planes:
        """How surely each channel of reconstructed `pixels` is clipped, from 0 to 1, given their (n,) `near` bits."""
        beside = (bits & np.array([[1], [2], [4]], np.uint8)) > 0
        return _ramp(pixels / self.ceiling[:, None], *_SATURATED) * beside


def roll_off(pixels: Planes, clipped: Planes, ceiling: Planes) -> Planes:
    """White-balanced pixels with their clipped channels raised, so that they fade to white as the light grows.

    A clipped channel is only a lower bound. Left as it is, green, which clips first, would turn highlights magenta.

    Args:
        pixels: White-balanced values.
        clipped: From `Clipping.degree`.
        ceiling: (3, n) or (3, 1): the white-balanced value at which each channel clips.
    """
    brightest = pixels.max(0)
    # Red and blue rise to the dimmest channel that still holds. Green rises to their geometric mean, which is
    # where daylight, sky and lamps put it. A red or blue lamp needs neither and keeps its colour.
    dimmest = (pixels + clipped * (brightest - pixels)).min(0)
    raised = pixels + clipped * np.maximum(dimmest - pixels, 0)
    raised[1] += clipped[1] * np.maximum(np.sqrt(np.maximum(raised[0] * raised[2], 0)) - raised[1], 0)
    # As the last channel nears its own ceiling, the ceilings are drawn level, so that no edge shows where it clips.
    whitening = _ramp((pixels / ceiling).min(0), *_WHITENING) * clipped.max(0)
    raised = np.maximum(raised, np.minimum(pixels + whitening * (ceiling.max(0) - ceiling), brightest))
    raised[1] += clipped[1] * whitening * (brightest - raised[1])  # A lagging green would show as a pink ring.
    return raised + clipped.min(0) * (brightest - raised)


def _ramp(x: Planes, low: float, high: float) -> Planes:
    return np.clip((x - low) / (high - low), 0, 1)
