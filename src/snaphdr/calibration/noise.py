"""Shot and read noise from the flattest parts of a frame.

Texture only ever adds variance, so the noise is the lower edge of variance against level, not its average.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from snaphdr.calibration.noise_model import fit_noise
from snaphdr.calibration.sampling import Floats, Indices, Sample, product
from snaphdr.capture import Mask

_BLOCK = 16
_REACH = 12
_BINS = 14


@dataclass(frozen=True)
class _Blocks:
    """Each array is (patches, sets); a set is the pixels of one colour and exposure in one block of a patch.

    `likeness` is the correlation of its differences with those of the touching pixels, which is 0 for noise.
    """

    level: Floats
    variance: Floats
    likeness: Floats
    usable: Mask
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
    roughness = _roughness_around(blocks, sample.step)
    edges = [_lower_edge(blocks, roughness, number, sample.step) for number in range(len(gains))]
    if not any(edge.size for edge in edges):
        return None
    return fit_noise(edges, gains, sample.step, float(np.ptp(sample.codes)), dark)


def _rectangles(kinds: Indices) -> tuple[Indices, Indices, Indices, Indices]:
    """For each pixel, the flat indices of the smallest rectangle that starts there and has its kind at all corners."""
    height, width = kinds.shape
    down, right = np.zeros((2, height, width), np.int64)
    for dy, dx in sorted(itertools.product(range(2, _REACH + 1), repeat=2), key=lambda step: -math.hypot(*step)):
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
    above = np.where(sample.codes < ceiling, sample.codes - sample.map(black), np.nan)
    pixels = np.ascontiguousarray(above.reshape(len(above), -1).T, np.float32)
    a, b, c, d = (pixels[corner[order]] for corner in corners)
    zero = (sample.codes == 0).reshape(len(above), -1).T[corners[0][order]] * np.float32(4)
    around = _surroundings(pixels, kinds, sample.step)
    own, echo = (
        a - b - c + d,
        sum(sign * around[corner[order]] for sign, corner in zip((1, -1, -1, 1), corners, strict=True)),
    )
    parts = a + b + c + d, own**2, zero, own * echo, echo**2
    level, variance, zeros, shared, other = (np.add.reduceat(part, starts).T / (4 * counts) for part in parts)
    likeness = shared / np.sqrt(variance * other + 1e-30)
    # Noise that is cut off at code 0 has lost up to two thirds of its variance.
    variance += np.maximum(variance - sample.step**2 / 4, 0) * 3.8 * zeros
    block, kind = np.divmod(keys, kinds.max() + 1)
    usable = ~np.isnan(level) & (zeros < 0.6) & (counts >= 4)
    # Rectangles share corners, so there are fewer degrees of freedom than rectangles.
    return _Blocks(level, variance, likeness, usable, kind // 3, block, counts / 2.25 + 1)


def _surroundings(pixels: np.ndarray, kinds: Indices, step: float) -> np.ndarray:
    """For (pixels, patches) levels, the relative brightness of the four pixels that touch each, whatever their kind."""
    logs = np.log(np.maximum(pixels, 0) + np.float32(4 * step))
    known = ~np.isnan(logs)
    logs[~known] = 0
    for own in (kinds.ravel() == kind for kind in np.unique(kinds)):
        logs[own] -= logs[own].sum(0) / np.maximum(known[own].sum(0), 1)
    logs = np.pad((logs * known).reshape(*kinds.shape, -1), ((1, 1), (1, 1), (0, 0)))
    return (logs[:-2, 1:-1] + logs[2:, 1:-1] + logs[1:-1, :-2] + logs[1:-1, 2:]).reshape(pixels.shape)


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
    return product(own, others) / np.maximum(product(blocks.usable, others), 1)


def _lower_edge(blocks: _Blocks, roughness: Floats, number: int, step: float) -> Floats:
    """(bins, 4) for one exposure: level, variance of the flattest blocks, its relative error, and its texture.

    Texture is the log of the factor by which the scene has probably raised that variance. It shows in two ways: the
    pixels follow those that touch them, and the blocks scatter more than chi-squared allows.
    """
    use = blocks.usable & (blocks.exposure == number)
    if not use.any():
        return np.zeros((0, 4))
    level, rough, rounding = blocks.level[use], roughness[use], step**2 / 12
    freedom = np.broadcast_to(blocks.freedom, use.shape)[use]
    logs = np.log(np.maximum(blocks.variance[use], rounding / 2) / (1 - 2 / (9 * freedom)) ** 3)
    bins, points = _level_bins(level, step), []
    for chosen in (np.flatnonzero(bins == index) for index in np.flatnonzero(np.bincount(bins) >= 8)):
        flat = chosen[np.argsort(rough[chosen])[: int(np.clip(len(chosen) // 8, 12, 80))]]
        alike = max(np.mean(blocks.likeness[use][flat]), 0)
        low, middle, high = np.quantile(logs[flat], [0.16, 0.5, 0.84])
        chance = np.mean(2 / (freedom[flat] - 1))
        scatter = max(((high - low) / 2) ** 2 - chance * (1 - 1.5 / np.sqrt(len(flat))), 0)
        variance = np.exp(min(middle, low + 1.3 * np.sqrt(chance)))
        error = np.hypot(0.08, 1.3 * np.sqrt(chance / len(flat)))
        points.append((max(np.median(level[flat]), 0), variance, error, 11 * alike**2 + 1.5 * scatter))
    return np.reshape(points, (-1, 4))
