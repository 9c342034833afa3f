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
_FEWEST_WINDOWS = 30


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
        own = (windows.colors == color) & (windows.views.usable.sum(1) >= _FEWEST_WINDOWS)
        while own.any():  # The less exposed half may hold several exposures, which still tell where the others clip.
            upper = own & (brightness > (brightness[own].min() + brightness[own].max()) / 2)
            own = own & ~upper
            if line := _fit_line(windows.views[own].pooled(), windows.views[upper].pooled(), windows):
                slope, intercept, error = line
                found.append((intercept / (1 - slope), error / (1 - slope)))
            if not upper.any() or np.ptp(windows.brightness[own]) < 0.5:
                break
    if not found:
        return None
    offsets, errors = np.array(found).T
    offset = float(np.average(offsets, weights=errors**-2))
    darkest = np.quantile(windows.views.level, 0.01, axis=1).min()
    possible = offset < darkest + windows.lit / 2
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

    Each region may have a slope of its own, so that a ratio that drifts from a dark part of the frame to a bright one
    does not pass for an offset. None unless `bright` is plainly the more exposed and the light varies enough to draw a
    line.
    """
    use = dark.usable & bright.usable
    if windows.floor > 0 and (faint := use & (dark.level < windows.floor)).any():
        use &= bright.level > np.quantile(bright.level[faint], 0.95)
    if use.sum() < _FEWEST_WINDOWS:
        return None
    dark, bright, regions = dark[use], bright[use], windows.regions_of(dark)[use]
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
    local = np.zeros(regions.max() + 1)  # What each region adds to the slope.
    for _ in range(6):
        if not 1e-4 < slope < 0.8:
            return None
        black, slopes = intercept / (1 - slope), slope + local[regions]
        variance = dark.variance + slope**2 * bright.variance
        residual, left = y - black - slope * (x - black), y - black - slopes * (x - black)
        # Both sets are noisy. The light that suits both best keeps that from flattening the line.
        light = x - black + slope * bright.variance * left / variance
        signal = slope * np.maximum(x - min(black, low), windows.step)
        drift, unevenness = (max(0.01, drift_of(each / signal, variance / signal**2)) for each in (residual, left))
        weight = 1 / (variance + (unevenness * signal) ** 2 + left**2 / 6)
        # The drift is smooth, so regions are no independent samples of it, and get more room than it has.
        (turn, lift), local, chance = _line_with_free_slopes(light, residual, weight, regions, 3 * drift * slope)
        slope, intercept = slope + turn, intercept + lift - turn * black
    # Beyond chance: a ratio that changes by object, noise in `bright` itself, and rounding where there is no noise.
    rounding = 0.6 if np.median(dark.variance) < 0.1 * windows.step**2 else 0.15
    systematic = 4 * unevenness * np.quantile(signal, 0.1) + rounding * windows.step
    systematic += 0.4 * slope * math.sqrt(np.median(bright.variance[near]))
    error = 6 * chance + systematic
    return (float(slope), float(intercept), float(error)) if slope < 0.8 else None


def _line_with_free_slopes(
    x: Floats, y: Floats, weight: Floats, regions: Indices, scatter: float
) -> tuple[Floats, Floats, float]:
    """Weighted least squares in which each region adds to the slope, with a standard deviation of `scatter`.

    Returns:
        The common slope and intercept, each region's addition, and the standard error of the intercept.
    """
    design = np.array([x, np.ones(len(x)), y])
    shared = np.array([np.bincount(regions, weight * x * row) for row in design])
    firmness = shared[0] + 1 / scatter**2
    normal = np.einsum("in,jn->ij", design * weight, design) - np.einsum("in,jn->ij", shared / firmness, shared)
    covariance = np.linalg.inv(normal[:2, :2])
    line = covariance @ normal[:2, 2]
    return line, (shared[2] - line @ shared[:2]) / firmness, math.sqrt(abs(covariance[1, 1]))
