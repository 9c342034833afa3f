"""Masking and pooling: from the bands of two images to Q."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from snaphdr.capture import Image
from snaphdr.errors import InputError
from snaphdr.metrics.strips import Plane, from_strips, map_strips, widened
from snaphdr.metrics.vdp import eye
from snaphdr.metrics.vdp.eye import CONSTANTS, LOG_RANGE, Pyramid
from snaphdr.metrics.vdp.filters import RadialFilter, resizer

_P, _Q, _K_SELF, _K_ORIENT, _K_BAND = (
    10 ** CONSTANTS["masking_log10"][name] for name in ("p", "q", "k_self", "k_orient", "k_band")
)
_INVISIBLE = 1e-12
_SAME = 0.001


@dataclass(frozen=True)
class _Pair:
    """Two images as the cortex sees them.

    Attributes:
        truth: The truth's bands.
        change: The estimate's bands less the truth's. Filtering the difference keeps it exact in float32.
        log_adaptation: (H, W) log10 of the two images' mean adapting luminance.
        differs: (H, W), 1 where a channel differs by more than 0.1% and else 0.
    """

    truth: Pyramid
    change: Pyramid
    log_adaptation: Plane
    differs: Plane

    def activity(self, band: int, orientation: int, rows: slice) -> Plane:
        """The contrast that both images have, over 3 x 3 pixels. It masks their differences."""
        truth, change = self.truth[band][orientation], self.change[band][orientation]
        source, (above, _) = widened(rows, 1, len(truth))
        x = np.zeros((rows.stop - rows.start + 2, truth.shape[1] + 2), np.float32)
        inside = x[above : above + source.stop - source.start, 1:-1]
        np.minimum(np.abs(truth[source]), np.abs(truth[source] + change[source]), out=inside)
        x = x[:-2] + x[1:-1] + x[2:]
        return (x[:, :-2] + x[:, 1:-1] + x[:, 2:]) / 9

    def neighbours(self, band: int, rows: slice) -> list[Plane]:
        """For each orientation, the activity of the next finer and next coarser bands. The base masks no other."""
        shape = self.truth[band][0].shape
        totals = [np.zeros((rows.stop - rows.start, shape[1]), np.float32) for _ in self.truth[band]]
        for other in (band - 1, band + 1):
            if 0 <= other < len(self.truth) - 1:
                resize = resizer(self.truth[other][0].shape, shape, rows)
                count = min(len(totals), len(self.truth[other]))
                planes = [resize(partial(self.activity, other, o)).clip(0, None) / 2**other for o in range(count)]
                for orientation, total in enumerate(totals):
                    total += planes[orientation % count]
        return totals

    def energies(self, band: int, sensitivities: Plane, rows: slice) -> list[float]:
        """For each orientation, the sum of squares of the visible difference in `rows`."""
        scale = 2**band
        resize = resizer(self.differs.shape, self.truth[band][0].shape, rows)
        s = eye.look_up(sensitivities, resize(self.log_adaptation.__getitem__))
        gain = s**_P
        weight = scale * gain * resize(self.differs.__getitem__)
        activities = [self.activity(band, o, rows) / scale for o in range(len(self.truth[band]))]
        total = sum(activities)
        sums = []
        for change, own, near in zip(self.change[band], activities, self.neighbours(band, rows), strict=True):
            masking = _K_SELF * _power(s * own, _Q) + _K_BAND * _power(s * near, _Q)
            if len(activities) > 1:
                masking += _K_ORIENT * _power(s * (total - own), _Q)
            visible = weight * _power(np.abs(change[rows]) / scale, _P) / np.sqrt(1 + (scale * gain * masking) ** 2)
            sums.append(np.einsum("yx,yx", visible, visible, dtype=np.float64))
        return sums


def _power(x: Plane, exponent: float) -> Plane:
    """Zeros and subnormal results leave NumPy's fast path. The floor is far under anything that Q can see."""
    return np.maximum(x, 1e-7) ** exponent


class Observer:
    """Someone who has seen the truth, and judges estimates against it."""

    def __init__(self, truth: Image, peak: float, ppd: float) -> None:
        """1.0 is shown at `peak` cd/m2, with `ppd` pixels to a degree of view."""
        if min(truth.shape[:2]) < eye.SMALLEST_SIDE:
            raise InputError(
                f"the scored area is {truth.shape[1]} x {truth.shape[0]}, and HDR-VDP needs {eye.SMALLEST_SIDE} pixels "
                "on each side. Give larger images, or choose other metrics with --metric."
            )
        self._truth, self._peak, self._ppd = truth, peak, ppd
        self._optics = RadialFilter(truth.shape[:2], eye.optical_transfer, ppd)
        self._response, self._adaptation = eye.retina(truth, peak, self._optics)
        self._bands: Pyramid = []

    def quality(self, estimate: Image) -> float:
        """Q: 100 for identical images, and lower, even below 0, as they differ more."""
        pair = self._compare(estimate)
        weights, loss = CONSTANTS["band_weights"], 0.0
        for band, planes in enumerate(pair.truth):
            frequency = self._frequency(band)
            table = eye.neural_sensitivity(frequency, np.linspace(-LOG_RANGE, LOG_RANGE, 256)).astype(np.float32)
            if band == len(pair.truth) - 1:
                table[:] = 1  # The base has been filtered by the sensitivity instead.
            energies = np.sum(map_strips(partial(pair.energies, band, table), planes[0].shape, least=16), axis=0)
            visibility = np.log1p(np.sqrt(energies) / planes[0].size / _INVISIBLE).sum()
            loss += np.interp(frequency, weights["frequency"], weights["weight"]) * visibility
        return float(100 - loss)

    def _frequency(self, band: int) -> float:
        return self._ppd / 2 ** (band + 1)

    def _compare(self, estimate: Image) -> _Pair:
        response, adaptation = eye.retina(estimate, self._peak, self._optics)
        response -= self._response
        change = eye.steerable_pyramid(response)
        del response
        # The truth's bands are made only now, so that they and the optics' spectrum are not in memory together.
        self._bands = self._bands or eye.steerable_pyramid(self._response)
        base = self._bands[-1][0].astype(np.float64)
        seen = self._filter_base(base, self._adaptation, base.mean())
        seen_change = self._filter_base(base + change[-1][0], adaptation, base.mean()) - seen

        def log_mean(rows: slice) -> Plane:
            mean = np.log10((adaptation[rows] + self._adaptation[rows]) / 2)
            return mean.clip(-LOG_RANGE, LOG_RANGE, out=adaptation[rows])

        def differs(rows: slice) -> Plane:
            truth = self._truth[rows].astype(np.float64)
            with np.errstate(divide="ignore", invalid="ignore"):
                channels = np.abs(estimate[rows] - truth) / truth > _SAME
            return channels[..., 0] | channels[..., 1] | channels[..., 2]

        map_strips(log_mean, adaptation.shape)
        return _Pair(
            [*self._bands[:-1], [seen.astype(np.float32)]],
            [*change[:-1], [seen_change.astype(np.float32)]],
            adaptation,
            from_strips(differs, adaptation.shape),
        )

    def _filter_base(self, base: Plane, adaptation: Plane, surround: float) -> Plane:
        sensitivity = partial(eye.neural_sensitivity, log_luminance=math.log10(adaptation.mean(dtype=np.float64)))
        sampling = 2 * math.sqrt(2) * self._frequency(len(self._bands) - 1)
        return RadialFilter(base.shape, sensitivity, sampling)(base.__getitem__, surround)(slice(None))
