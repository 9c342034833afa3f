"""Black levels, from masked pixels or from the point where two exposures meet."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.calibration.ratios import drift_of
from snaphdr.calibration.sampling import PERIOD, Floats, Indices, Sample
from snaphdr.calibration.windows import Views, Windows
from snaphdr.capture import Capture
from snaphdr.sensor import spread

_MASKED_ROWS = 1024


@dataclass(frozen=True, eq=False)
class Masked:
    """4x4 tiles of the mean and the variance of the masked pixels, from `count` pixels at each place."""

    mean: Floats
    variance: Floats
    count: int


def masked_levels(capture: Capture, sample: Sample) -> Masked | None:
    """What the masked pixels show, or None where they are absent or not really dark."""
    if capture.masked is None or min(capture.masked.shape) < PERIOD or capture.masked.size < 1024:
        return None
    rows, columns = (n // PERIOD for n in capture.masked.shape)
    cells = capture.masked[: rows * PERIOD, : columns * PERIOD].reshape(rows, PERIOD, columns, PERIOD)
    codes = cells[:: 1 + rows * PERIOD // _MASKED_ROWS, :, :64].transpose(1, 3, 0, 2).reshape(PERIOD, PERIOD, -1)
    low, middle, high = np.quantile(codes.astype(np.float64), [0.16, 0.5, 0.84], axis=2, keepdims=True)
    inside = np.abs(codes - middle) <= 2.5 * (high - low) + sample.step
    mean, variance = codes.mean(2, np.float64, where=inside), codes.var(2, np.float64, where=inside)
    # Margins may also be padding, cut off at code 0, or lit like the picture.
    darkest = np.quantile(sample.codes[::4] - sample.map(mean), 0.02)
    noise = math.sqrt(variance.max())
    if low.min() <= 0 or darkest < -4 * noise - 2 * sample.step or noise > 0.03 * capture.white:
        return None
    if noise == 0 and capture.black is not None and np.ptp(sample.codes) > 0:
        return None
    return Masked(mean, variance, codes.shape[2])


def per_exposure(tile: Floats, layout: Indices) -> Floats:
    """The mean of a 4x4 tile over each exposure."""
    return np.bincount(layout.ravel(), tile.ravel()) / np.bincount(layout.ravel())


def pooled_black(masked: Masked, layout: Indices) -> Floats:
    """One black level for all, or else one for each exposure, unless the places within it really differ."""
    mean, variance = masked.mean, masked.variance
    error = np.sqrt(variance / masked.count)
    for_all = np.full(mean.shape, np.average(mean, weights=1 / (variance + 1e-12)))
    for pooled in (for_all, per_exposure(mean, layout)[layout]):
        if (np.abs(mean - pooled) <= np.maximum(4 * error, 0.15 * np.sqrt(variance))).all():
            return pooled
    return mean


def common_offset(windows: Windows) -> float | None:
    """How far the true black level lies above the one that `windows` assumed, or 0 where that is not sure.

    It needs no layout: any more exposed half of a colour's pixels and the other half agree only in the dark.
    None if the frame has no such halves, or too narrow a range of light.
    """
    brightness, found = windows.views.level.mean(1), []
    for color in range(3):
        own = windows.colors == color
        upper = brightness > (brightness[own].min() + brightness[own].max()) / 2
        if line := _fit_line(windows.views[own & ~upper].pooled(), windows.views[own & upper].pooled(), windows):
            slope, intercept, error = line
            found.append((intercept / (1 - slope), error / (1 - slope)))
    if not found:
        return None
    offsets, errors = np.array(found).T
    offset = float(np.average(offsets, weights=errors**-2))
    darkest = np.quantile(windows.views.level, 0.01, axis=1).min()
    possible = offset < darkest + windows.lit
    return offset if possible and abs(offset) > errors.min() and (np.abs(offsets - offset) < 2 * errors).all() else 0.0


def exposure_offsets(windows: Windows, layout: Indices) -> Floats:
    """Black offsets of the exposures against the lowest that would make them agree in the dark, where that is sure."""
    sets = [windows.pooled(layout.ravel()[windows.places] == number) for number in range(layout.max() + 1)]
    offsets = np.zeros(len(sets))
    for number in range(1, len(sets)):
        if line := _fit_line(sets[number - 1], sets[number], windows):
            slope, intercept, error = line
            if abs(missing := offsets[number - 1] - intercept) > error:
                offsets[number] = missing / slope
    return offsets


def add_tiles(first: ArrayLike, second: ArrayLike) -> Floats:
    tiles = np.atleast_2d(first), np.atleast_2d(second)
    shape = tuple(np.lcm(tiles[0].shape, tiles[1].shape))
    return spread(tiles[0], shape) + spread(tiles[1], shape)


def _fit_line(dark: Views, bright: Views, windows: Windows) -> tuple[float, float, float] | None:
    """Slope and intercept of `dark` against `bright`, and a bound on the intercept's error.

    None unless `bright` is plainly the more exposed and the light varies enough to draw a line.
    """
    use = dark.usable & bright.usable
    if windows.floor > 0 and (faint := use & (dark.level < windows.floor)).any():
        use &= bright.level > np.quantile(bright.level[faint], 0.95)
    if use.sum() < 30:
        return None
    dark, bright = dark[use], bright[use]
    x, y = bright.level, dark.level
    low, high = np.quantile(x, [0.02, 0.98])
    if high - low < 12 * math.sqrt(np.quantile(bright.variance, 0.25)):
        return None
    far = x > (low + high) / 2
    near = x <= np.quantile(x, 0.2)
    if (far & near).any():
        return None
    slope = (np.median(y[far]) - np.median(y[near])) / (np.median(x[far]) - np.median(x[near]))
    intercept = np.median(y[near] - slope * x[near])
    for _ in range(6):
        if not 1e-4 < slope < 0.8:
            return None
        signal = slope * np.maximum(x - min(intercept / (1 - slope), low), windows.step)
        residual, variance = y - slope * x - intercept, dark.variance + slope**2 * bright.variance
        drift = max(0.01, drift_of(residual / signal, variance / signal**2))
        variance = variance + (drift * signal) ** 2
        weight = 1 / (variance + residual**2 / 6)
        centre = np.average(x, weights=weight)
        leverage = (weight * (x - centre) ** 2).sum()
        slope = (weight * (x - centre) * y).sum() / leverage
        intercept = np.average(y, weights=weight) - slope * centre
    # Beyond chance: a ratio that drifts with the light, noise in `bright` itself, and rounding where there is no noise.
    rounding = 0.6 if np.median(dark.variance) < 0.15 * windows.step**2 else 0.15
    systematic = (
        4 * drift * max(np.quantile(signal, 0.1), np.quantile(y, 0.1) * (drift > 0.04)) + rounding * windows.step
    )
    systematic += 0.4 * slope * math.sqrt(np.median(bright.variance[near]))
    error = 6 * math.sqrt(1 / weight.sum() + centre**2 / leverage) + systematic
    return (float(slope), float(intercept), float(error)) if slope < 0.8 else None
