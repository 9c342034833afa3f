"""The code at which each exposure stops following the light.

Clipped pixels pile up at the top of the histogram, but so does a bright flat surface. A pile counts as a clip level
when a less exposed pixel shows that there was more light, or when it is narrower than the noise at that level.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from snaphdr.calibration.sampling import Floats, Mask, Sample
from snaphdr.calibration.windows import Survey
from snaphdr.sensor import Sensor

_WIDTHS = (0.0, 0.001, 0.002, 0.004, 0.008, 0.016, 0.032, 0.064)
_CELL = 12


def surveys(sample: Sample, clip: Floats, span: float) -> Iterator[Survey]:
    """Ways to look at a frame whose clip levels are at most `clip`, to try in this order."""
    ceiling = np.minimum(_cautious_ceiling(sample), sample.map(clip))
    yield Survey(sample, ceiling, span)
    yield Survey(sample, ceiling, span, taps=2)
    yield Survey(sample, np.minimum(_flat_field_ceiling(sample), sample.map(clip)), span)


def _cautious_ceiling(sample: Sample) -> Floats:
    """(h, w) codes under which no pixel is clipped, for use before the exposures are known."""
    floor = np.quantile(sample.codes[:, ::3, ::3], 0.001)
    tops = _per_group(sample, lambda codes: np.quantile(codes, 0.999))
    near_top = tops - floor >= (tops.max() - floor) / 2
    return np.where(near_top, tops - 0.1 * (tops - floor), np.inf)


def _flat_field_ceiling(sample: Sample) -> Floats:
    """The same for a frame so even that all of it lies near its top: clipped groups are those that lost their noise."""
    middle, scatter = (
        _per_group(sample, np.median),
        _per_group(sample, lambda codes: np.ptp(np.quantile(codes, [0.3, 0.9]))),
    )
    quiet = scatter < 0.7 * scatter.flat[middle.argmin()] - sample.step
    full = np.isin(middle + sample.step, 2.0 ** np.arange(8, 33))
    return np.where(quiet | full, -np.inf, np.inf)


def _per_group(sample: Sample, statistic: Callable[[Floats], float]) -> Floats:
    result = np.zeros(sample.groups.shape)
    for own in (sample.groups == number for number in np.unique(sample.groups)):
        result[own] = statistic(sample.codes[:, own])
    return result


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
            if mask.any() and not _top(sample.codes[:, mask]) >= level:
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
    """The clip level of the pixels `own` of each patch, which share one gain, or NaN."""
    if not own.any():
        return math.nan
    black, white, shot, read = (
        float(sample.map(getattr(sensor, name))[own].mean())
        for name in ("black", "white", "shot_variance", "read_variance")
    )
    codes, span = sample.codes[:, own].ravel(), white - black
    codes = np.sort(codes[codes > black + (_top(codes) - black) / 2])[::-1]
    if len(codes) < 3:
        return math.nan
    # Hot pixels can lie above the clip level, so look beneath the few highest codes first.
    for top in dict.fromkeys([_top(sample.codes[:, own]), float(codes[0])]):
        if top - black < 32 * sample.step:
            continue
        pile = _find_pile(codes, top, black, sample.step)
        level = pile.middle if pile else top
        noise = span * math.sqrt(shot * (level - black) / span + read)
        if top - black < 12 * noise or (codes > level + 0.07 * (level - black)).sum() > 2 + 1e-3 * own.sum() * len(
            sample.codes
        ):
            continue
        overexposed = _overexposed(sample, sensor, own, level - black)
        if len(overexposed) and (pile is None or pile.width > 0):
            return _soft_edge(overexposed, pile, black, sample.step)
        if pile is None or (top < codes[0] - 4 * pile.width - 0.02 * (top - black) and pile.count < 50):
            continue
        narrow = pile.width < 0.4 * noise and noise > 0.7 * sample.step
        shared = bool((np.abs(found - pile.edge) < 0.015 * (level - black)).any())
        if len(overexposed) or narrow or shared or level >= white:
            return pile.edge
        if not only_sure and _looks_clipped(sample, codes, own, pile, black, white):
            return pile.edge
    return math.nan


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
    if np.mean(best == best[0]) > 0.5:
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


def _soft_edge(overexposed: Floats, pile: _Pile | None, black: float, step: float) -> float:
    """A code under nearly all pixels that are known to be clipped."""
    lowest, low, middle = np.quantile(overexposed, [0.002, 0.1, 0.5], method="lower")
    edge = min(middle - 3.5 * (middle - low) / 1.28, max(lowest, black + 0.9 * (middle - black)))
    return float(min(edge, pile.edge) if pile else edge)


def _looks_clipped(sample: Sample, codes: Floats, own: Mask, pile: _Pile, black: float, white: float) -> bool:
    """Whether a pile is near full scale, in several colours, and reached through the codes beneath it."""
    span = pile.middle - black
    full = min(white, 2.0 ** math.ceil(math.log2(max(pile.middle, 1))))
    colors = np.broadcast_to(sample.channels, sample.codes.shape)[own & (sample.codes >= pile.edge)]
    beneath = codes[(codes < pile.edge - 0.02 * span) & (codes > pile.edge - 0.2 * span)]
    return bool(
        span > 0.7 * (full - black)
        and pile.width < 0.02 * span
        and (np.bincount(colors) >= 0.02 * pile.count + 2).sum() >= 2
        and len(beneath) > 0.02 * pile.count
        and len(np.unique(np.round(beneath / span * 50))) >= 7
    )
