"""The code at which each exposure stops following the light.

Clipped pixels pile up at the top of the histogram, but so does a bright flat surface. A pile counts as a clip level
when a less exposed pixel shows that there was more light, or when it is narrower than the noise at that level.
"""

import math
from dataclasses import dataclass

import numpy as np

from snaphdr.calibration.sampling import Floats, Sample
from snaphdr.capture import Mask
from snaphdr.sensor import Sensor

_WIDTHS = (0.0, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064)
_CELL = 12


@dataclass(frozen=True)
class _Pile:
    """Pixels crowded at the top of a histogram. `edge` is its lower end, and `width` its standard deviation."""

    edge: float
    middle: float
    width: float
    count: int


def measure_clip(sample: Sample, sensor: Sensor, *, only_sure: bool = False) -> Floats | None:
    """Clip levels over one period of the sensor, or None where the frame shows none.

    An exposure or colour that never clips gets the lowest level of the others that it does not exceed, else white.

    Args:
        sample: Patches, with the frame's highlights among them.
        sensor: All but its clip level.
        only_sure: Leave out piles that are merely likely, which a scene with clipped highlights of its own also makes.
    """
    gains, channels = sensor.cell("gains"), sensor.cell("channels")
    found = np.full(gains.shape, np.nan)
    for gain in np.unique(gains)[::-1]:
        exposure = gains == gain
        level = _clip_level(sample, sensor, sample.map(exposure), found, only_sure)
        for own in (exposure & (channels == color) for color in np.unique(channels[exposure])):
            mask = sample.map(own)
            found[own] = level
            if mask.any() and 0.7 * level < _top(sample.codes[:, mask]) < 0.99 * level:
                # Some cameras scale the colours after clipping.
                found[own] = np.fmin(level, _clip_level(sample, sensor, mask, found, only_sure=True))
    if np.isnan(found).all():
        return None
    levels, clip = np.unique(found[~np.isnan(found)]), found.copy()
    for gain in np.unique(gains[np.isnan(found)]):
        own = (gains == gain) & np.isnan(found)
        top = _top(sample.codes[:, sample.map(own)]) if sample.map(own).any() else 0
        clip[own] = next(iter(levels[levels >= 0.98 * top]), sensor.white.max())
    return clip


def _top(codes: Floats) -> float:
    """The highest code, leaving out as many as may be hot pixels."""
    rank = min(2 + int(3e-4 * codes.size), codes.size)
    return float(np.partition(codes, -rank, axis=None)[-rank])


def _clip_level(sample: Sample, sensor: Sensor, own: Mask, found: Floats, only_sure: bool) -> float:
    """The clip level of the pixels `own` of each patch, which share one gain, or NaN. `found` holds the others'."""
    if not own.any():
        return math.nan
    names = "black", "white", "shot_variance", "read_variance"
    black, white, shot, read = (float(sample.map(getattr(sensor, name))[own].mean()) for name in names)
    every, span = sample.codes[:, own], white - black
    usual_top = _top(every)
    codes = np.sort(every[every > (black + usual_top) / 2])[::-1]
    # Hot pixels can lie above the clip level, so look beneath the few highest codes first.
    for top in dict.fromkeys([usual_top, float(codes[0])]) if len(codes) >= 3 else ():
        pile = _find_pile(codes, top, black, sample.step)
        height = (pile.middle if pile else top) - black
        noise = span * math.sqrt(shot * max(height, 0) / span + read)
        if height < max(32 * sample.step, 12 * noise) or (codes > black + 1.07 * height).sum() > 2 + every.size / 1000:
            continue
        overexposed = _overexposed(sample, sensor, own, height)
        if len(overexposed):
            return pile.edge if pile and pile.width == 0 else _soft_edge(overexposed, pile)
        if pile is None or (top < codes[0] - 4 * pile.width - 0.02 * height and pile.count < 50):
            continue
        if pile.middle >= white:
            return max(pile.edge, white) if pile.count < 100 else pile.edge
        # A white level of 16 bits may be only that of the type, around data of fewer bits.
        full = white if white < 65535 else 2.0 ** max(10, math.ceil(math.log2(black + height)))
        near_full, reached = height > 0.7 * (full - black), _reached(codes, pile, height)
        narrow = 0.7 * sample.step < noise and pile.width < 0.3 * noise and (pile.width == 0 or pile.count >= 30)
        if narrow and (reached or (near_full and pile.width == 0)):
            return pile.edge
        if len(shared := found[np.abs(found - pile.edge) < 0.015 * height]):
            return pile.edge if pile.width == 0 and pile.edge > shared.min() else float(shared.min())
        colors = np.bincount(np.broadcast_to(sample.channels[own], every.shape)[every >= pile.edge])
        likely = near_full and reached and pile.width < 0.02 * height and (colors >= 0.02 * pile.count + 2).sum() >= 2
        if likely and not only_sure:
            return pile.edge
    return math.nan


def _reached(codes: Floats, pile: _Pile, height: float) -> bool:
    """Whether the codes beneath a pile are filled, as when light rises into clipping, and not as on a chart."""
    beneath = codes[(codes < pile.edge - 0.02 * height) & (codes > pile.edge - 0.2 * height)]
    return len(beneath) > 0.005 * pile.count and len(np.unique(np.round(beneath / height * 50))) >= 8


def _find_pile(codes: Floats, top: float, black: float, step: float) -> _Pile | None:
    """The crowd at `top` of `codes`, which are in falling order, if it is much denser than the codes beneath it."""
    span, best, densest = top - black, None, 0.0
    for width in (max(part * span, step / 2) for part in _WIDTHS):
        below = max(2 * width, 0.05 * span, 4 * step)
        start, end, last = np.searchsorted(-codes, [-top - width, width - top, width + below - top], "right")
        count, expected = end - start, (last - end + 1) * (width + step / 2) / below
        # A wider pile must hold more pixels than the slope of the histogram accounts for.
        if count > 4 * expected + 3 * math.sqrt(expected) + 2 and count - 4 * expected > 1.25 * densest:
            best, densest = codes[start:end], count - expected
    if best is None:
        return None
    low, middle = np.quantile(best, [0.1, 0.5], method="higher")
    if (best == best[0]).sum() > min(max(0.5 * len(best), 3), 8 + 0.3 * len(best), len(best) - 1):
        return _Pile(float(best[0]), float(best[0]), 0.0, len(best))
    width = max((middle - low) / 1.28, step / 2)
    return _Pile(float(middle - 3.5 * width), float(middle), float(width), len(best))


def _overexposed(sample: Sample, sensor: Sensor, own: Mask, level: float) -> Floats:
    """Codes of the pixels `own` in those cells where all less exposed pixels of their colour call for over `level`."""
    gains, above = sample.map(sensor.gains), sample.codes - sample.map(sensor.black)
    height, width = (n // _CELL * _CELL for n in own.shape)
    gain, chosen = gains[own].min(), []

    def cells(array: np.ndarray) -> np.ndarray:
        parts = array[..., :height, :width].reshape(-1, height // _CELL, _CELL, width // _CELL, _CELL)
        return parts.swapaxes(2, 3).reshape(len(parts), -1, _CELL**2)

    bright = (above[:, own] > 0.9 * level).mean(1) > 0.02
    if gain == gains.min() or not height or not width or not bright.any():
        return np.zeros(0)
    light, codes = cells(above[bright] * (gain / gains)), cells(sample.codes[bright])
    for color in np.unique(sample.channels[own]):
        lower, mine = (cells((sample.channels == color) & mask) for mask in (gains < gain, own))
        least = np.min(light, axis=2, where=lower, initial=np.inf)
        sure = np.isfinite(least) & (least > 1.15 * level + gain / gains.min() * sample.step)
        chosen.append(codes[sure[..., None] & mine])
    result = np.concatenate([np.zeros(0), *chosen])
    black = sample.map(sensor.black)[own].mean()
    # A fine pattern in the scene, or a wrong gain, would leave these pixels anywhere. Clipping leaves them at the top.
    return result if len(result) >= 24 and np.quantile(result, 0.1) > black + 0.88 * level else np.zeros(0)


def _soft_edge(overexposed: Floats, pile: _Pile | None) -> float:
    """A code under nearly all pixels that are known to be clipped."""
    if np.mean(overexposed == overexposed.max()) > 0.5:
        return float(overexposed.max())
    low, middle = np.quantile(overexposed, [0.1, 0.5], method="lower")
    return float(min(middle - 3.5 * (middle - low) / 1.28, pile.edge if pile else np.inf))
