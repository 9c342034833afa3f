"""Shot and read noise from the flattest parts of a frame.

Texture only ever adds variance, so the noise is the lower edge of variance against level, not its average.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from snaphdr.calibration.sampling import Floats, Indices, Sample

_BLOCK = 16
_REACH = 12
_BINS = 14
_QUANTILE_Z = -0.524  # The 30th percentile of a normal distribution.


@dataclass(frozen=True)
class _Blocks:
    """Each array is (patches, sets); a set is the pixels of one colour and exposure in one block of a patch."""

    level: Floats
    variance: Floats
    usable: np.ndarray
    exposure: Indices
    block: Indices
    freedom: Floats


def measure_noise(
    sample: Sample, black: Floats, ceiling: Floats, layout: Indices, gains: Floats, dark: Floats | None = None
) -> tuple[Floats, Floats] | None:
    """For each exposure, the variance added by each code of signal and the variance in the dark, in codes.

    Args:
        sample: The patches.
        black: Tile of codes.
        ceiling: (h, w) codes from which a pixel may be clipped.
        layout: Tile of exposure numbers.
        gains: (exposures,) in rising order.
        dark: (exposures,) variance of the masked pixels, where there are any.

    Returns:
        Two (exposures,) arrays, without the variance of rounding to `sample.step`; None if nothing can be measured.
    """
    blocks = _measure_blocks(sample, black, ceiling, sample.map(layout))
    rounding, roughness = sample.step**2 / 12, _roughness_around(blocks, sample.step)
    curves = [_lower_edge(blocks, roughness, number, sample.step) for number in range(len(gains))]
    if not any(len(levels) for levels, _, _ in curves):
        return None
    # Candidates in steps of 19%. The first of each stands for no noise at all.
    top = max(float(np.ptp(sample.codes)), 64 * sample.step)
    shots = np.r_[0, np.geomspace(top * 2e-7, top * 5e-2, 72)]
    reads = np.r_[0, np.geomspace(rounding / 8, (top / 10) ** 2, 96)]
    costs = np.array([_misfit(*curve, shots, reads, rounding) for curve in curves])
    if dark is not None:
        costs += 30 * np.log((reads + rounding) / np.maximum(dark, rounding)[:, None, None]) ** 2
    shot, read = _agree(costs, shots, reads, gains, rounding)
    return shots[shot], reads[read] if dark is None else np.maximum(dark - rounding, 0)


def _rectangles(kinds: Indices) -> tuple[Indices, Indices, Indices, Indices]:
    """For each pixel, the flat indices of the smallest rectangle that starts there and has its kind at all corners."""
    height, width = kinds.shape
    down, right = np.zeros((2, height, width), np.int64)
    for dy, dx in sorted(itertools.product(range(1, _REACH + 1), repeat=2), key=lambda step: -np.hypot(*step)):
        own = kinds[:-dy, :-dx]
        fits = (own == kinds[dy:, :-dx]) & (own == kinds[:-dy, dx:]) & (own == kinds[dy:, dx:])
        down[:-dy, :-dx][fits], right[:-dy, :-dx][fits] = dy * width, dx
    start = np.flatnonzero(down)
    return start, start + right.flat[start], start + down.flat[start], start + down.flat[start] + right.flat[start]


def _measure_blocks(sample: Sample, black: Floats, ceiling: Floats, exposures: Indices) -> _Blocks:
    """Variance from a - b - c + d over rectangles, which cancels slopes, level edges, and row and column offsets."""
    kinds = 3 * exposures + sample.channels
    corners = _rectangles(kinds)
    rows, columns = np.divmod(corners[0], kinds.shape[1])
    keys = (rows // _BLOCK * 8 + columns // _BLOCK) * (kinds.max() + 1) + kinds.flat[corners[0]]
    order = np.argsort(keys, kind="stable")
    keys, starts, counts = np.unique(keys[order], return_index=True, return_counts=True)
    # Clipped pixels become NaN, which then marks their whole set.
    above = np.where((sample.codes < ceiling) & (sample.codes != 0), sample.codes - sample.map(black), np.nan)
    pixels = np.ascontiguousarray(above.reshape(len(above), -1).T, np.float32)
    a, b, c, d = (pixels[corner[order]] for corner in corners)
    level, variance = (np.add.reduceat(part, starts).T / (4 * counts) for part in (a + b + c + d, (a - b - c + d) ** 2))
    block, kind = np.divmod(keys, kinds.max() + 1)
    return _Blocks(level, variance, ~np.isnan(level) & (counts >= 4), kind // 3, block, counts / 2.25 + 1)


def _level_bins(level: Floats, step: float) -> Indices:
    """Bins of equal width in stops, with everything near black in the first."""
    stops = np.log2(np.maximum(level, 0) + max(step, level.max() / 2000))
    return np.minimum((stops - stops.min()) / (np.ptp(stops) + 0.5) * _BINS, _BINS - 1).astype(int)


def _roughness_around(blocks: _Blocks, step: float) -> Floats:
    """How much texture the other sets of each block show. Choosing by it does not favour sets with lucky noise."""
    own = np.zeros(blocks.level.shape)
    for number in np.unique(blocks.exposure):
        if (use := blocks.usable & (blocks.exposure == number)).any():
            bins, logs = _level_bins(blocks.level[use], step), np.log(blocks.variance[use] + step**2 / 12)
            own[use] = logs - (np.bincount(bins, logs) / np.maximum(np.bincount(bins), 1))[bins]
    others = (blocks.block == blocks.block[:, None]) & ~np.eye(len(blocks.block), dtype=bool)
    return (own @ others) / np.maximum(blocks.usable @ others.astype(float), 1)


def _lower_edge(blocks: _Blocks, roughness: Floats, number: int, step: float) -> tuple[Floats, Floats, Floats]:
    """Level, variance of the flattest blocks and the error of its logarithm, for each bin of level of one exposure."""
    use = blocks.usable & (blocks.exposure == number)
    points = []
    if use.any():
        level, rough = blocks.level[use], roughness[use]
        freedom = np.broadcast_to(blocks.freedom, use.shape)[use]
        # Wilson and Hilferty's approximation of the chi-squared quantile that pure noise would give.
        variance = blocks.variance[use] / (1 - 2 / (9 * freedom) + _QUANTILE_Z * np.sqrt(2 / (9 * freedom))) ** 3
        bins = _level_bins(level, step)
        for chosen in (np.flatnonzero(bins == index) for index in np.flatnonzero(np.bincount(bins) >= 6)):
            flat = chosen[np.argsort(rough[chosen])[: max(6, len(chosen) // 6)]]
            error = np.hypot(0.12, 2 / np.sqrt(freedom[flat].sum()))
            points.append((max(np.median(level[flat]), 0), np.quantile(variance[flat], 0.3), error))
    levels, variances, errors = np.reshape(points, (-1, 3)).T
    return levels, variances, errors


def _misfit(levels: Floats, variances: Floats, errors: Floats, shots: Floats, reads: Floats, rounding: float) -> Floats:
    """(shots, reads) cost. A point above the model may be texture and costs little; one below it costs much."""
    model = shots[:, None, None] * levels + reads[:, None] + rounding
    excess = np.log(np.maximum(variances, rounding) / model) / errors
    return np.where(excess > 0, 0.5 * np.log1p(excess**2), 4 * np.log1p(excess**2 / 4)).sum(2)


def _agree(costs: Floats, shots: Floats, reads: Floats, gains: Floats, rounding: float) -> tuple[Indices, Indices]:
    """The cheapest noise for each exposure, among those that one sensor can have.

    From one exposure to the next, shot noise stays (a longer exposure) or grows with the ratio (amplification), and
    read noise grows by at most the ratio squared. This lets the exposure that shows its noise best bound the others.
    """
    # Where the frame shows no dark areas, read noise near 4 electrons is likelier than none or a lot.
    costs = costs + 0.01 * np.abs(np.log((reads + rounding) / (16 * shots[:, None] ** 2 + rounding)))
    totals, ratios = [costs[0]], gains[1:] / gains[:-1]
    for cost, ratio in zip(costs[1:], ratios, strict=True):
        best = np.where(_follows(shots, ratio)[:, :, None], totals[-1], np.inf).min(1)
        totals.append(cost + np.where(_follows(reads + rounding, ratio**2), best[:, None], np.inf).min(2))
    chosen = [np.unravel_index(totals[-1].argmin(), totals[-1].shape)]
    for total, ratio in zip(totals[-2::-1], ratios[::-1], strict=True):
        shot, read = chosen[-1]
        allowed = _follows(shots, ratio)[shot][:, None] & _follows(reads + rounding, ratio**2)[read]
        chosen.append(np.unravel_index(np.where(allowed, total, np.inf).argmin(), total.shape))
    shot_indices, read_indices = np.array(chosen[::-1]).T
    return shot_indices, read_indices


def _follows(values: Floats, most: float) -> np.ndarray:
    """(higher, lower) whether a higher exposure can have one value when the one below it has another."""
    return (values[:, None] >= values) & (values[:, None] <= 1.2 * most * values)
