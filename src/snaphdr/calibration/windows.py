"""The same small windows of the scene, as each group of pixels saw them.

A group is the pixels of one colour at one place of the 4x4 period, so it has one exposure. Two groups of a colour see
the same light, and the ratio of their means over a window is the ratio of their gains.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.calibration.sampling import PERIOD, Floats, Indices, Sample, product
from snaphdr.capture import Mask

SMALLEST_FRAME = 4 * PERIOD

_STRATA = 6
# Ranks undo most of the rounding, and carry the rest in their variance.
_FINER_BY_RANK = 10
_RANKS = (1 - np.cos(np.linspace(0.1, np.pi - 0.1, 81))) / 2
"""Edges of the bins of rank, finest at the ends: there lies all that a very bright or very dark frame can tell."""


@dataclass(frozen=True, eq=False)
class Views:
    """What a set of pixels saw in each window. The arrays are (windows,), or (sets, windows) for several.

    Attributes:
        level: Mean code above black.
        variance: Of that mean, from noise, texture and quantisation together.
        usable: False where pixels are clipped.
    """

    level: Floats
    variance: Floats
    usable: Mask

    def __getitem__(self, index: Any) -> Views:
        return Views(self.level[index], self.variance[index], self.usable[index])

    def pooled(self) -> Views:
        """The mean of the sets. Texture and quantisation are shared, so the variance is not divided by their number."""
        count = max(len(self.level), 1)
        usable = np.asarray(self.usable.all(0) & bool(len(self.level)))
        return Views(self.level.sum(0) / count, self.variance.sum(0) / count, usable)


@dataclass(frozen=True, eq=False)
class Windows:
    """The views of all groups.

    Attributes:
        views: (groups, windows).
        places: (groups,) place in the 4x4 period, row by row.
        colors: (groups,) channel numbers.
        regions: (windows,) numbers of the small parts of the frame that they lie in.
        step: The distance between neighbouring codes, or less where the levels are finer than that.
        lit: The level from which a window counts as holding light.
        floor: The level under which rounding, or noise cut off at code 0, biases a mean. Minus infinity if none does.
    """

    views: Views
    places: Indices
    colors: Indices
    regions: Indices
    step: float
    lit: float
    floor: float

    @cached_property
    def brightness(self) -> Floats:
        """For each group, a figure in stops that rises with its gain even where it is clipped or faint."""
        return np.log2(np.maximum(self.views.level, 0) + self.lit).mean(1)

    def regions_of(self, views: Views) -> Indices:
        """The region of each window of one set. In a `pooled` set, each colour has regions of its own."""
        colors = np.arange(len(views.level) // len(self.regions))
        return (self.regions + (self.regions[-1] + 1) * colors[:, None]).ravel()

    def pooled(self, chosen: Mask) -> Views:
        """The chosen groups as one set: the windows of red, then those of green, then those of blue."""
        parts = [self.views[chosen & (self.colors == color)].pooled() for color in range(3)]
        return Views(*(np.concatenate([getattr(p, name) for p in parts]) for name in ("level", "variance", "usable")))


@dataclass(frozen=True, eq=False)
class Survey:
    """How to look at a sample.

    Attributes:
        sample: Patches of at least `SMALLEST_FRAME` pixels each way.
        ceiling: (h, w) codes from which a pixel may be clipped.
        span: White minus black.
        taps: Periods that a window spans. 4 averages noise well; 2 fits between the highlights of a harsh scene.
            With 0, pixels are matched by their rank in brightness, which needs no unclipped area at all, and sees
            light that is under one code.
    """

    sample: Sample
    ceiling: Floats
    span: float
    taps: int = 4

    def windows(self, black: ArrayLike, scale: Floats | float = 1.0) -> Windows:
        """Each group's mean of `(code - black) * scale` over each window."""
        sample, step = self.sample, self.sample.step
        above, numbers = (sample.codes - sample.map(black)) * scale, np.unique(sample.groups)
        clipped, look = sample.codes >= self.ceiling, self._by_place if self.taps else self._by_rank
        parts = [look(above, clipped, number) for number in numbers]
        level, variance, usable = (np.array(part).reshape(len(numbers), -1) for part in zip(*parts, strict=True))
        if not self.taps:
            step /= _FINER_BY_RANK
        # Without noise, all pixels of a flat window round the same way, and their mean is no finer than one of them.
        views = Views(level, variance + step**2 / 12, usable)
        noise = float(np.sqrt(np.quantile(views.variance, 0.1, axis=1).max()))
        floor = -np.inf
        if not self.taps:  # Levels under black are noise, which also spreads the ranks above it.
            floor = max(sample.step / 2, -3 * level.min())
        elif np.mean(sample.codes == 0) > 1e-3:
            faint = variance[(level > step) & (level < np.maximum(4 * step, 0.003 * self.span))]
            floor = step + (self.taps * np.sqrt(np.quantile(faint, 0.2)) if faint.size else 0) - np.asarray(black).min()
        lit = max(2 * sample.step, min(5 * noise, 0.005 * self.span))
        count = len(above) if self.taps else min(_STRATA, len(above))
        regions = np.arange(count).repeat(level.shape[1] // count)
        return Windows(views, numbers // 3, numbers % 3, regions, step, lit, float(floor))

    def _by_place(self, above: Floats, clipped: Mask, number: int) -> tuple[Floats, Floats, Mask]:
        row, column = divmod(number // 3, PERIOD)
        lattice = np.s_[..., row::PERIOD, column::PERIOD]
        own = self.sample.groups[lattice] == number
        weights = np.kron(self._taps(row, own.shape[0]), self._taps(column, own.shape[1])) * own.reshape(-1, 1)
        counts = (weights > 0).sum(0)
        weights /= np.where(counts, weights.sum(0), 1)
        values, high = (array[lattice].reshape(len(above), -1) for array in (above, clipped))
        level, share = product(values, weights), (weights**2).sum(0)
        scatter = np.maximum(product(values**2, weights) - level**2, 0) / np.maximum(1 - share, 0.25)
        # Too few pixels cannot show the texture between them, so some is assumed.
        scatter += (0.3 * level) ** 2 * (counts < 4)
        return level, scatter * share, (counts > 0) & (product(high, weights) == 0)

    def _by_rank(self, above: Floats, clipped: Mask, number: int) -> tuple[Floats, Floats, Mask]:
        """The k-th darkest pixels of two groups in one part of the frame saw about the same light."""
        own, means, usable = self.sample.groups == number, [], []
        for part in np.array_split(np.arange(len(above)), min(_STRATA, len(above))):
            light, doubt = _unrounded(np.sort(above[part][:, own], axis=None), self.sample.step)
            ranks = _RANKS * len(light)
            totals = (np.interp(ranks, np.arange(len(light) + 1), np.r_[0, each.cumsum()]) for each in (light, doubt))
            means.append([np.diff(total) / np.diff(ranks) for total in totals])
            usable.append(_RANKS[1:] <= 1 - clipped[part][:, own].mean())
        levels, doubts = np.swapaxes(means, 0, 1)
        # Chance decides which pixels a group happens to hold, and moves a level most where the levels climb fastest.
        return levels, (0.7 * np.gradient(levels, axis=1)) ** 2 + doubts**2, np.array(usable)

    def _taps(self, place: int, length: int) -> Floats:
        """(length, windows) weights on one axis. All places share a centre, so a slope in the scene is no ratio."""
        part = (place + 0.5) / PERIOD
        taps, starts = [part, *[1] * (self.taps - 2), 1 - part], range(0, length - self.taps + 1, 2)
        return np.array([np.pad(taps, (start, length - self.taps - start)) for start in starts]).T


def _unrounded(codes: Floats, step: float) -> tuple[Floats, Floats]:
    """The light behind sorted codes above black, and how far off it may be.

    Where the code changes, the light lies halfway between the two codes, however coarse they are. Between such places
    it is interpolated as a power of the number of brighter pixels.
    """
    light, doubt = codes.copy(), np.full(len(codes), step)
    if len(changes := np.flatnonzero(np.diff(codes)) + 1):
        inside, soft = np.arange(changes[0], changes[-1]), step / 4
        halfway = np.arcsinh((codes[changes - 1] + codes[changes]) / 2 / soft)
        rarity = -np.log(len(codes) - inside - 0.5), -np.log(len(codes) - changes)
        light[inside] = soft * np.sinh(np.interp(*rarity, halfway))
        doubt[inside] = np.maximum(step / 2 - np.abs(light - codes)[inside], 0)
    return light, doubt
