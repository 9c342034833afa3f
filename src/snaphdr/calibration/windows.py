"""The same small windows of the scene, as each group of pixels saw them.

A group is the pixels of one colour at one place of the 4x4 period, so it has one exposure. Two groups of a colour see
the same light, and the ratio of their means over a window is the ratio of their gains.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.calibration.sampling import PERIOD, Floats, Indices, Mask, Sample

_TAPS = 4
SMALLEST_FRAME = PERIOD * _TAPS


@dataclass(frozen=True, eq=False)
class Views:
    """What a set of pixels saw in each window. The arrays are (windows,), or (sets, windows) for several.

    Attributes:
        level: Mean code above black.
        variance: Of that mean, from noise, texture and quantisation together.
        usable: False where pixels are clipped, at the top or at code 0.
    """

    level: Floats
    variance: Floats
    usable: Mask

    def __getitem__(self, index: "int | Mask | Indices") -> "Views":
        return Views(self.level[index], self.variance[index], self.usable[index])

    def pooled(self) -> "Views":
        """The mean of the sets. Texture and quantisation are shared, so the variance is not divided by their number."""
        count = max(len(self.level), 1)
        usable = self.usable.all(0) & bool(len(self.level))
        return Views(self.level.sum(0) / count, self.variance.sum(0) / count, usable)


@dataclass(frozen=True, eq=False)
class Windows:
    """The views of all groups.

    Attributes:
        views: (groups, windows).
        places: (groups,) place in the 4x4 period, row by row.
        colors: (groups,) channel numbers.
        step: The distance between neighbouring codes.
        lit: The level from which a window counts as holding light.
    """

    views: Views
    places: Indices
    colors: Indices
    step: float
    lit: float

    def pooled(self, chosen: Mask) -> Views:
        """The chosen groups as one set: the windows of red, then those of green, then those of blue."""
        parts = [self.views[chosen & (self.colors == color)].pooled() for color in range(3)]
        return Views(*(np.concatenate([getattr(p, name) for p in parts]) for name in ("level", "variance", "usable")))


def look(sample: Sample, black: ArrayLike, ceiling: Floats, span: float, scale: Floats | float = 1.0) -> Windows:
    """Average each group over windows of 16 by 16 pixels.

    Args:
        sample: Patches of at least `SMALLEST_FRAME` pixels each way.
        black: A number or a tile of codes.
        ceiling: (h, w) codes from which a pixel may be clipped.
        span: White minus black.
        scale: A factor, or (h, w) factors, for the codes above black.
    """
    above, numbers = (sample.codes - sample.map(black)) * scale, np.unique(sample.groups)
    clipped, floored = sample.codes >= ceiling, sample.codes == 0
    levels, variances, usable = [], [], []
    for number in numbers:
        row, column = divmod(number // 3, PERIOD)
        lattice = np.s_[..., row::PERIOD, column::PERIOD]
        own = sample.groups[lattice] == number
        weights = np.kron(_taps(row, own.shape[0]), _taps(column, own.shape[1])) * own.reshape(-1, 1)
        present = weights.any(0)
        weights /= np.where(present, weights.sum(0), 1)
        values, high, low = (array[lattice].reshape(len(above), -1) for array in (above, clipped, floored))
        level, share = values @ weights, (weights**2).sum(0)
        scatter = np.maximum(values**2 @ weights - level**2, 0) / np.maximum(1 - share, 0.25)
        levels.append(level.ravel())
        # Without noise, all pixels of a flat window round the same way, and their mean is no finer than one of them.
        variances.append((scatter * share + sample.step**2 / 12).ravel())
        usable.append((present & (high @ weights == 0) & (low @ weights < 0.25)).ravel())
    views = Views(np.array(levels), np.array(variances), np.array(usable))
    noise = float(np.sqrt(np.quantile(views.variance, 0.1, axis=1).max()))
    return Windows(views, numbers // 3, numbers % 3, sample.step, max(2 * sample.step, min(5 * noise, 0.005 * span)))


def _taps(place: int, length: int) -> Floats:
    """(length, windows) weights along one axis. All places share a centre, so a slope in the scene is no ratio."""
    part = (place + 0.5) / PERIOD
    starts = range(0, length - _TAPS + 1, 2)
    return np.array([np.pad([part, 1, 1, 1 - part], (start, length - _TAPS - start)) for start in starts]).T
