"""Which pixels may be clipped, judged before the exposures and their clip levels are known."""

from collections.abc import Iterator

import numpy as np

from snaphdr.calibration.sampling import PERIOD, Floats, Sample
from snaphdr.calibration.windows import Survey


def surveys(sample: Sample, clip: Floats, span: float) -> Iterator[Survey]:
    """Ways to look at a frame whose clip levels are at most the tile `clip`, to try in this order."""
    middle, high, top = _group_quantiles(sample, [0.5, 0.9, 0.999])
    floor, clip = np.quantile(sample.codes[:, ::3, ::3], 0.001), sample.map(clip)
    # Leaving out the top tenth of each bright group costs little, and is safe from any kind of clipping.
    cautious = np.where(top - floor >= (top.max() - floor) / 2, top - 0.1 * (top - floor), np.inf)
    yield Survey(sample, np.minimum(cautious, clip), span)
    dense = len(np.unique(sample.groups)) == PERIOD**2  # Else a group has only some of the pixels at its place.
    yield Survey(sample, np.minimum(cautious, clip), span, taps=2 if dense else 3)

    # But in a flat field it leaves nothing. There the clipped groups are those that have lost their noise.
    scatter = high - middle
    quiet = scatter < 0.7 * scatter.flat[middle.argmin()] - sample.step / 2
    stuck = (scatter == 0) & ((middle > clip - 0.3 * span) | np.isin(middle + sample.step, 2.0 ** np.arange(8, 33)))
    yield Survey(sample, np.minimum(np.where((middle < cautious) | quiet | stuck, cautious, np.inf), clip), span)


def _group_quantiles(sample: Sample, quantiles: list[float]) -> Floats:
    """(quantiles, h, w): for each pixel of a patch, those of all codes of its group."""
    result = np.zeros((len(quantiles), *sample.groups.shape))
    for own in (sample.groups == number for number in np.unique(sample.groups)):
        result[:, own] = np.quantile(sample.codes[:, own], quantiles)[:, None]
    return result
