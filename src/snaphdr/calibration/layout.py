"""From gains within each colour to one layout of exposures for all three.

A ratio between two colours is a colour cast as far as the frame can tell, so gains are only measured within a colour.
The colours are then tied together by what sensors have in common: few exposures, in a regular arrangement.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from snaphdr.calibration.ratios import group_stops, widest_ratio
from snaphdr.calibration.sampling import PERIOD, Floats, Indices
from snaphdr.calibration.windows import Windows
from snaphdr.errors import CalibrationError

# Differences in stops: under the first a frame is ordinary (green imbalance), under the second exposures are one.
_ORDINARY = 0.3
_SAME = 0.17

_ROWS, _COLUMNS = np.divmod(np.arange(PERIOD**2), PERIOD)
_REGULAR = [
    _ROWS,
    _COLUMNS,
    _ROWS % 2 * 2 + _COLUMNS % 2,
    *((_ROWS + down) // 2 % 2 * 2 + (_COLUMNS + right) // 2 % 2 for down in (0, 1) for right in (0, 1)),
]
"""Arrangements of up to four exposures: rows, columns, within quads, and 2x2 blocks at each phase."""


class UndecidedError(CalibrationError):
    """The frame cannot tell. The message is the reason alone."""

    TOO_LITTLE = ("too much of it is clipped", "it is too dark", "too little of it is well exposed at every gain")


def find_layout(windows: Windows) -> Indices:
    """The 4x4 tile that numbers each place's exposure, from 0 for the lowest. All 0 for an ordinary frame."""
    stops, error = group_stops(windows)
    known = ~np.isnan(stops)
    if error > 0.15:
        raise UndecidedError(_what_is_missing(windows))
    whole_colors = all(known[windows.colors == color].all() for color in np.unique(windows.colors[known]))
    if np.nanmax(stops) - np.nanmin(stops) < _ORDINARY and whole_colors:
        return np.zeros((PERIOD, PERIOD), np.int64)
    ratio = widest_ratio(windows, stops)
    if ratio is None or ratio.stops < _ORDINARY / 2:
        raise UndecidedError(_what_is_missing(windows))
    if ratio.equality > 0.1 and whole_colors:
        return np.zeros((PERIOD, PERIOD), np.int64)  # A gain would leave no window unmarked: this is texture.
    if ratio.agreement < 0.7:
        raise UndecidedError("its pixels differ in a pattern, but by no steady ratio (are the colours right?)")
    places, colors, stops = windows.places[known], windows.colors[known], stops[known]
    tolerance = 0.1 + 0.04 * np.ptp(stops) + 2 * error
    candidates = _regular(places, colors, stops, tolerance)
    if not candidates and len(np.unique(places)) == PERIOD**2:
        candidates = _irregular(places, colors, stops, tolerance)
    if not candidates:
        raise UndecidedError("its exposures fit no layout that repeats every 4 pixels (are the colours right?)")
    return _exposure_numbers(_least_cast(candidates, windows)).reshape(PERIOD, PERIOD)


def _what_is_missing(windows: Windows) -> str:
    bright = windows.views.level > windows.lit
    if (bright & ~windows.views.usable).mean(1).max() > 0.5:
        return UndecidedError.TOO_LITTLE[0]
    return UndecidedError.TOO_LITTLE[1]


def _fit(arrangement: Indices, places: Indices, colors: Indices, stops: Floats) -> tuple[float, Floats]:
    """The worst misfit and the stops of the 16 places, with a free cast for each colour. Infinite if undetermined."""
    design = np.hstack([np.eye(arrangement.max() + 1)[arrangement[places]], np.eye(3)[colors][:, np.unique(colors)]])
    values, _, rank, _ = np.linalg.lstsq(design, stops)
    misfit = np.abs(design @ values - stops).max() if rank == design.shape[1] - 1 else np.inf
    return float(misfit), values[arrangement]


def _regular(places: Indices, colors: Indices, stops: Floats, tolerance: float) -> list[Floats]:
    fits = [_fit(arrangement, places, colors, stops) for arrangement in _REGULAR]
    best = min(misfit for misfit, _ in fits)
    return _distinct(tile for misfit, tile in fits if misfit < min(tolerance, 2 * best + 0.05))


def _irregular(places: Indices, colors: Indices, stops: Floats, tolerance: float) -> list[Floats]:
    """The layouts with the fewest exposures, among those that match a level of each colour with one of green's."""
    misfit, tile = _fit(np.arange(PERIOD**2), places, colors, stops)
    if np.isfinite(misfit):  # The places themselves link the colours, as on X-Trans.
        return [tile] if misfit < tolerance else []
    levels = [_levels(stops[colors == color]) for color in range(3)]
    if not 0 < min(map(len, levels)) <= max(map(len, levels)) <= 6:
        return []
    tiles = []
    for red, blue in itertools.product(*(np.subtract.outer(levels[1], levels[color]).ravel() for color in (0, 2))):
        shifted = stops + np.array([red, 0, blue])[colors]
        tiles.append(np.bincount(places, shifted) / np.bincount(places))
    counts = [len(_levels(tile)) for tile in tiles]
    return _distinct(tile for tile, count in zip(tiles, counts, strict=True) if count == min(counts))


def _exposure_numbers(stops: Floats) -> Indices:
    order = np.argsort(stops)
    numbers = np.empty(len(stops), np.int64)
    numbers[order] = np.cumsum(np.diff(stops[order], prepend=stops.min()) > _SAME)
    return numbers


def _levels(stops: Floats) -> Floats:
    numbers = _exposure_numbers(stops) if len(stops) else np.zeros(0, np.int64)
    return np.bincount(numbers, stops) / np.bincount(numbers)


def _distinct(tiles: Iterator[Floats]) -> list[Floats]:
    return list({_exposure_numbers(tile).tobytes(): tile for tile in tiles}.values())


def _least_cast(candidates: list[Floats], windows: Windows) -> Floats:
    """Where a colour sees only some exposures, several layouts fit. Take one only if the others need an absurd cast."""
    if len(candidates) == 1:
        return candidates[0]
    views = windows.views[:, windows.views.usable.all(0)]  # type: ignore[index]
    if views.level.size and (brightness := views.level.mean(1)).min() > 0:
        casts = []
        for tile in candidates:
            light = np.log2(brightness) - tile[windows.places]
            casts.append(np.ptp(np.bincount(windows.colors, light) / np.bincount(windows.colors)))
        best, second = np.sort(casts)[:2]
        if best < 1.5 and second > best + 2:
            return candidates[int(np.argmin(casts))]
    raise UndecidedError("a colour has only some of the exposures, so its gain cannot be told from a colour cast")
