"""Exposure ratios between sets of pixels that saw the same windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from snaphdr.calibration.sampling import Floats, Indices, weighted_median
from snaphdr.calibration.windows import Views, Windows

# No window counts as more precise than this part of the ratio.
_FINEST = 0.02
_FEWEST_WINDOWS = 4
_VAGUEST = 0.45
# In units of `Windows.lit`: the level under which a window counts for less where the ratio drifts.
_SHADOWS = 3
# Windows overlap, so the variance of their mean is this much larger than their number suggests.
_OVERLAP = 2


@dataclass(frozen=True)
class Ratio:
    """How much brighter one set of pixels is than another.

    Attributes:
        stops: The typical ratio.
        error: Its standard error in stops.
        drift: How far it wanders over the frame, in stops.
        agreement: The weighted share of windows that show at least half of it. A gain is everywhere; texture is not.
        equality: The weighted share of windows in which the two sets are equal instead.
        variety: The stops over which the light varies between windows.
        count: How many windows of equal weight it is worth.
    """

    stops: float
    error: float
    drift: float
    agreement: float
    equality: float
    variety: float
    count: float


def fit_ratio(dark: Views, bright: Views, windows: Windows) -> Ratio | None:
    """The ratio of `bright` to `dark`, or None where too few windows are lit and unclipped in both."""
    use = dark.usable & bright.usable & (dark.level + bright.level > windows.lit)
    slope = 1.0
    for _ in range(3 if windows.floor > 0 else 1):
        # Judged by the brighter set: choosing windows by the dark one would favour those that were rounded up.
        chosen = use & (slope * (dark.level + bright.level) > windows.floor * (1 + slope))
        sums = dark.level[chosen].sum(), bright.level[chosen].sum()
        if chosen.sum() < _FEWEST_WINDOWS or min(sums) <= 0:
            return None
        slope = sums[0] / sums[1]
    dark, bright, regions = dark[chosen], bright[chosen], windows.regions_of(dark)[chosen]
    drift = 0.0
    for turn in range(3):
        # Dividing by the sum of the two, not by the noisy dark one, keeps the residuals unbiased in deep shadow.
        light = (dark.level + bright.level) / (1 + slope)
        residual = (dark.level - slope * bright.level) / light
        variance = (dark.variance + slope**2 * bright.variance) / light**2
        if turn:
            drift = drift_of(residual / slope, variance / slope**2)
            drift = max(drift, _drift_between(regions, residual / slope, variance / slope**2))
        # Where the ratio drifts, a flat sky must not outvote the rest of the frame for being precise.
        # Nor must the shadows gain by that, where a slightly wrong black level changes the ratio.
        weight = 1 / (variance + max(_FINEST, 2 * drift) ** 2 * (slope**2 + (_SHADOWS * windows.lit / light) ** 2))
        if turn < 2:
            change = weighted_median(residual, weight)
        else:
            scale = max(1.48 * weighted_median(np.abs(residual) * np.sqrt(weight), weight), 0.3)
            robust = weight / (1 + residual**2 * weight / (2.5 * scale) ** 2)
            change = float(np.average(residual, weights=robust))
        slope = (slope + change / (1 + slope)) / max(1 - change / (1 + slope), 1e-6)
        if slope <= 1e-6:
            return None
    # Windows overlap and neighbours are alike, hence the 2. Rounding averages out only over many distinct codes.
    low, high = np.quantile(light, [0.05, 0.95])
    distinct = 1 + slope * (high - low) / windows.step
    rounding = 0.3 * windows.step / np.average(light, weights=weight) / math.sqrt(distinct)
    quiet = np.median(dark.variance) < 0.1 * windows.step**2
    error = math.hypot(2 * scale / math.sqrt(weight.sum()), rounding * quiet) / slope / math.log(2)
    stops = -math.log2(slope)
    part = np.log2(np.maximum(bright.level, 1e-9) / np.maximum(dark.level, 1e-9)) / (stops or 1)
    equal = (np.abs(part) < 0.15) & (np.sqrt(variance) < 0.15 * abs(stops) * max(slope, 0.3))
    equal &= equal.sum() >= 20
    agreement, equality = (float(np.average(chosen, weights=weight)) for chosen in (part > 0.5, equal))
    variety, count = math.log2(high / max(low, 1e-9)), float(weight.sum() ** 2 / (weight**2).sum())
    return Ratio(stops, float(error), drift / math.log(2), agreement, equality, variety, count)


def drift_of(residual: Floats, variance: Floats) -> float:
    """The part of the spread of relative residuals that their `variance` does not explain."""
    weight = 1 / (variance + 0.05**2)
    return math.sqrt(max(weighted_median(2.2 * residual**2 - variance, weight), 0))


def _drift_between(regions: Indices, residual: Floats, variance: Floats) -> float:
    """The drift of whole regions, which shows even where noise or texture hides it in single windows."""
    weight = 1 / (variance + 0.05**2)
    total = np.bincount(regions, weight)
    mean = np.bincount(regions, weight * residual)[total > 0] / total[total > 0]
    return drift_of(mean, _OVERLAP / total[total > 0])


def chain_stops(sets: Sequence[Views], windows: Windows) -> tuple[Floats, float]:
    """Gains in stops of sets that are listed from dark to bright, and the largest error among them.

    Each set is compared with the next two, which overlap with it most. Sets that no comparison links to the first
    usable one are NaN.
    """
    links = [
        (a, b, ratio)
        for a in range(len(sets))
        for b in range(a + 1, min(a + 3, len(sets)))
        if (ratio := fit_ratio(sets[a], sets[b], windows))
    ]
    stops = np.full(len(sets), np.nan)
    if not links:
        return stops, math.inf
    linked = {links[0][0]}
    for _ in sets:
        linked |= {end for a, b, _ in links if a in linked or b in linked for end in (a, b)}
    design = np.zeros((len(links), len(sets)))
    for row, (a, b, ratio) in zip(design, links, strict=True):
        row[[a, b]] = np.array([-1, 1]) / max(ratio.error, 1e-3)
    first, *others = sorted(linked)
    inverse = np.linalg.pinv(design[:, others])
    stops[first], stops[others] = 0, inverse @ [ratio.stops / max(ratio.error, 1e-3) for *_, ratio in links]
    return stops, float(np.sqrt((inverse**2).sum(1).max()))


def group_stops(windows: Windows) -> tuple[Floats, Floats]:
    """Each group's gain in stops against the darkest of its colour (NaN if unknown), and the error in its colour."""
    stops, errors = np.full((2, len(windows.colors)), np.nan)
    for color in range(3):
        own = np.flatnonzero(windows.colors == color)
        own = own[np.argsort(windows.brightness[own])]
        stops[own], errors[own] = chain_stops([windows.views[group] for group in own], windows)
    # A colour that the scene hardly holds tells nothing.
    return np.where(errors < _VAGUEST, stops, np.nan), errors


def widest_ratio(windows: Windows, stops: Floats) -> Ratio | None:
    """The ratio between the two groups of one colour whose `stops` differ most, or nearly so if those never overlap."""
    gaps = np.nan_to_num(stops - stops[:, None], nan=-1) * (windows.colors == windows.colors[:, None])
    for pair in np.argsort(-gaps, axis=None)[: (gaps > gaps.max() / 3).sum()]:
        dark, bright = divmod(int(pair), len(stops))
        ratio = fit_ratio(windows.views[dark], windows.views[bright], windows)
        gap = gaps[dark, bright]
        if ratio and ratio.error < max(ratio.stops / 6, 0.05) and abs(ratio.stops - gap) < 0.3 + 0.3 * gap:
            return ratio
    return None
