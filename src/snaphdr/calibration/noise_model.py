"""The noise of a sensor that lies under the variances seen at each level of each exposure."""

from collections.abc import Sequence

import numpy as np

from snaphdr.calibration.sampling import Floats

# The weights in this file were fitted on simulated frames of the training scenes. A cost of 1 is about one level at
# which the model misses the measurement by its standard error.
_GROWTHS = ((0.0, 0.0, 3.0), (0.5, 3.4, 0.6), (1.0, 2.0, 0.5))
"""How noise in codes may grow with gain: the power for shot noise (0 for a longer exposure, 1 for amplification), the
cost of that choice, and the cost for each log unit by which read noise grows."""


def fit_noise(
    edges: Sequence[Floats], gains: Floats, step: float, reach: float, dark: Floats | None
) -> tuple[Floats, Floats]:
    """The shot and read variance of each exposure in codes, by search over a grid.

    All exposures are fitted together, so that the one that shows its noise best bounds the others.

    Args:
        edges: For each exposure, (n, 4) level, variance, its relative error, and the log of the factor by which
            texture has probably raised it.
        gains: (exposures,) in rising order.
        step: The distance between neighbouring codes.
        reach: The range of the codes, which sets the scale of the grid.
        dark: (exposures,) variance of the masked pixels, where there are any.
    """
    rounding, reach = step**2 / 12, max(reach, 64 * step)
    reads = np.r_[0, np.geomspace(rounding / 4, (reach / 10) ** 2, 96)]
    fits = []
    for power, penalty, slope in _GROWTHS if len(gains) > 1 else _GROWTHS[:1]:
        lowest = np.geomspace(reach * 2e-7, reach * 5e-2, 80)
        shots = gains[:, None] ** power * (lowest if power else np.r_[0, lowest])
        costs = np.array([_misfit(edge, shot, reads, rounding) for edge, shot in zip(edges, shots, strict=True)])
        if dark is not None:
            costs += 30 * np.log((reads + rounding) / np.maximum(dark, rounding)[:, None, None]) ** 2
        # What the frame leaves open stays low, but read noise not far under an electron.
        surplus = np.log((reads + rounding) / (0.3 * shots[..., None] ** 2 + rounding))
        costs += 0.6 * np.maximum(-surplus, 0)
        costs[0] += 0.3 * np.log(reads + rounding) + 0.03 * np.log(shots[0] + lowest[0])[:, None]
        cost, shot, read = _cheapest(costs, reads, gains, rounding, slope)
        fits.append((cost + penalty, shots[:, shot], reads[read]))
    _, shot_variance, read_variance = min(fits, key=lambda fit: fit[0])
    trust = np.array([_trust(*each, rounding) for each in zip(edges, shot_variance, read_variance, strict=True)])
    # What a lower exposure shows for certain, a higher one has at least.
    shot_variance, read_variance = (np.maximum.accumulate(trust * each) for each in (shot_variance, read_variance))
    return shot_variance, read_variance if dark is None else np.maximum(dark - rounding, 0)


def _trust(edge: Floats, shot: float, read: float, rounding: float) -> float:
    """The part of an exposure's fitted variance to keep: all where some levels show bare noise, and down to half
    where texture covers them all and the fit is only an upper bound.

    Reconstruction loses much from a variance that is too high, and next to nothing from half the true one.
    """
    levels, variances, _, texture = edge.T
    excess = np.log(np.maximum(variances / (shot * levels + read + rounding), 1))
    doubt = np.sort(excess + texture)[:3].mean() if len(edge) else np.inf
    return float(np.clip(np.exp(0.3 - doubt), 0.5, 1))


def _misfit(edge: Floats, shots: Floats, reads: Floats, rounding: float) -> Floats:
    """(shots, reads) cost. A variance under the model costs much; one above it costs less, the more texture it has."""
    levels, variances, errors, texture = edge.T
    variances = np.maximum(variances, rounding)
    excess = np.log(variances / (shots[:, None, None] * levels + reads[:, None] + rounding))
    texture = np.minimum(texture, np.log(variances / rounding))
    near = np.log1p(((excess - texture) / (errors + 0.4 * texture + 0.05)) ** 2) / (1 + texture)
    return (near + 4 * np.log1p((np.minimum(excess, 0) / errors) ** 2 / 4)).sum(2)


def _cheapest(
    costs: Floats, reads: Floats, gains: Floats, rounding: float, slope: float
) -> tuple[float, int, list[int]]:
    """The least total of (exposures, shots, reads) costs with one shot index, and its indices.

    Read noise never falls from one exposure to the next, and its variance grows by at most their ratio squared.
    """
    growth = np.log((reads[:, None] + rounding) / (reads + rounding))
    total, choices = costs[0], []
    for cost, ratio in zip(costs[1:], gains[1:] / gains[:-1], strict=True):
        possible = (growth >= 0) & (reads[:, None] <= 1.2 * ratio**2 * reads)
        paths = total[:, None] + np.where(possible, slope * growth, np.inf)
        total = cost + paths.min(2)
        choices.append(paths.argmin(2))
    shot, read = divmod(int(total.argmin()), len(reads))
    indices = [read]
    for choice in reversed(choices):
        indices.insert(0, int(choice[shot, indices[0]]))
    return float(total.min()), shot, indices
