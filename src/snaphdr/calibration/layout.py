"""From gains within each colour to one layout of exposures for all three.

A ratio between two colours is a colour cast as far as the frame can tell, so gains are only measured within a colour.
The colours are then tied together by what sensors have in common: few exposures, in a regular arrangement.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from snaphdr.calibration.ratios import fit_ratio, group_stops, widest_ratio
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

    CLIPPED = "too much of it is clipped"


@dataclass(frozen=True)
class _Evidence:
    """For each group that could be measured: its place, colour, gain within its colour, and that gain's error."""

    places: Indices
    colors: Indices
    stops: Floats
    errors: Floats
    drift: float = 0.0

    @property
    def tolerance(self) -> Floats:
        """How far a group may lie from its exposure. On real sensors, wide ratios differ a little between colours."""
        return 0.1 + 0.04 * np.ptp(self.stops) + 3 * self.errors + self.drift

    def same(self, error: float) -> float:
        """The gap under which two gains are one exposure."""
        return max(_SAME, min(3 * error, np.ptp(self.stops) / 5))


def find_layout(windows: Windows) -> Indices:
    """The 4x4 tile that numbers each place's exposure, from 0 for the lowest. All 0 for an ordinary frame."""
    stops, errors = group_stops(windows)
    known, ordinary = ~np.isnan(stops), np.zeros((PERIOD, PERIOD), np.int64)
    if errors.min() > 0.25:
        raise UndecidedError(_what_is_missing(windows))
    seen = _Evidence(windows.places[known], windows.colors[known], stops[known], errors[known])
    whole_colors = known[np.isin(windows.colors, seen.colors)].all()
    spreads = np.array([np.ptp(seen.stops[seen.colors == color]) for color in seen.colors])
    if (spreads < np.maximum(_ORDINARY, 4 * seen.errors)).all():
        if not (whole_colors and _equally_bright(windows)):
            raise UndecidedError(_what_is_missing(windows))
        return ordinary
    ratio = widest_ratio(windows, stops)
    if ratio is None or ratio.stops < _ORDINARY * 0.8:
        raise UndecidedError(_what_is_missing(windows))
    if ratio.equality > 0.1 and whole_colors:
        return ordinary  # A gain would leave no window unmarked, so this is texture.
    if ratio.agreement < 0.7:
        raise UndecidedError("its pixels differ in a pattern, but by no steady ratio (are the colours right?)")
    same = seen.same(seen.errors.min())
    candidates = _candidates(replace(seen, drift=ratio.drift), same, windows)
    if not candidates or (len(candidates) > 1 and not whole_colors):
        misfit = "its exposures fit no layout that repeats every 4 pixels (are the colours right?)"
        raise UndecidedError(misfit if known.all() else _what_is_missing(windows))
    layout = _exposures(_least_cast(candidates, windows), same, windows)
    if not _explains_brightness(layout[windows.places], windows):
        raise UndecidedError(_what_is_missing(windows))
    return layout.reshape(PERIOD, PERIOD)


def _candidates(seen: _Evidence, same: float, windows: Windows) -> list[Floats]:
    """The stops of the 16 places, for each distinct layout that fits.

    A regular one comes first. Filters may dim each colour differently, so one that fits only roughly still beats an
    irregular one that needs more exposures or is ambiguous.
    """

    def distinct(tiles: list[Floats]) -> list[Floats]:
        return list({_numbers(tile, same).tobytes(): tile for tile in tiles}.values())

    if regular := _regular(seen, 1):
        return distinct(regular)
    irregular = distinct(_irregular(_completed(seen, windows)))
    rough = distinct(_regular(seen, 2)) if len(seen.places) == len(windows.places) else []
    if len(rough) != 1:
        return irregular
    simpler = len(irregular) == 1 and _numbers(irregular[0], same).max() <= _numbers(rough[0], same).max()
    return irregular if simpler else rough


def _what_is_missing(windows: Windows) -> str:
    lost = ~windows.views.usable & (windows.views.level > windows.lit)
    return UndecidedError.CLIPPED if lost.mean(1).max() > 0.5 else "it is too dark"


def _completed(seen: _Evidence, windows: Windows) -> _Evidence:
    """Add the colours that could not be measured, where their brightness plainly falls into the same exposures."""
    counts = np.bincount(windows.colors)
    whole = [color for color in range(3) if (seen.colors == color).sum() == counts[color]]
    if not whole:
        return seen
    stops, errors = np.full((2, len(windows.colors)), np.nan)
    for color in whole:
        stops[windows.colors == color], errors[windows.colors == color] = (
            v[seen.colors == color] for v in (seen.stops, seen.errors)
        )
    model = stops[windows.colors == max(whole, key=counts.__getitem__)]
    numbers = _numbers(model, seen.same(np.nanmin(errors)))
    levels = np.bincount(numbers, model) / np.bincount(numbers)
    for own in (windows.colors == color for color in range(3) if color not in whole):
        brightness = windows.brightness[own]
        ranks = _numbers(brightness, max(np.ptp(brightness) / 8, 0.02))
        if not 0 < ranks.max() == len(levels) - 1:
            return seen
        stops[own], errors[own] = levels[ranks], np.nanmax(errors)
    return _Evidence(windows.places, windows.colors, stops, errors)


def _explains_brightness(numbers: Indices, windows: Windows) -> bool:
    """Whether each colour's groups are alike within an exposure and brighter in a higher one, measured or not."""
    brightness, kinds = windows.brightness, 3 * numbers + windows.colors
    widest = max(np.ptp(brightness[windows.colors == color]) for color in range(3))
    higher = (numbers[:, None] > numbers) & (windows.colors[:, None] == windows.colors)
    if not numbers.any() or (higher & (brightness[:, None] < brightness - 0.4 * widest)).any():
        return False
    return all(np.ptp(brightness[kinds == kind]) < 0.4 * widest for kind in np.unique(kinds))


def _equally_bright(windows: Windows) -> bool:
    """A last look at all windows, clipped and faint ones too, before a frame is called ordinary."""
    brightness = windows.brightness
    unlit = ~(windows.views.usable & (windows.views.level > windows.lit)).any(1)
    return all(np.ptp(brightness[windows.colors == color]) < _ORDINARY for color in windows.colors[unlit])


def _fit(arrangement: Indices, seen: _Evidence) -> tuple[float, Floats]:
    """The worst misfit over its tolerance, and the stops of the 16 places, with a free cast for each colour."""
    casts = np.eye(3)[seen.colors][:, np.unique(seen.colors)]
    design = np.hstack([np.eye(arrangement.max() + 1)[arrangement[seen.places]], casts])
    weights = 1 / (seen.errors + 0.02)
    values, _, rank, _ = np.linalg.lstsq(design * weights[:, None], seen.stops * weights)
    misfit = np.abs(design @ values - seen.stops) / seen.tolerance
    return float(misfit.max()) if rank == design.shape[1] - 1 else np.inf, values[arrangement].astype(float)


def _regular(seen: _Evidence, limit: float) -> list[Floats]:
    fits = [_fit(arrangement, seen) for arrangement in _REGULAR]
    best = min(misfit for misfit, _ in fits)
    return [tile for misfit, tile in fits if misfit < min(limit, best + 0.3)]


def _irregular(seen: _Evidence) -> list[Floats]:
    """The layouts with the fewest exposures, among those that match a level of each colour with one of green's."""
    if len(np.unique(seen.places)) < PERIOD**2:
        return []
    misfit, tile = _fit(np.arange(PERIOD**2), seen)
    if np.isfinite(misfit):  # The places themselves link the colours, as on X-Trans.
        return [tile] if misfit < 1 else []
    if len(seen.places) > PERIOD**2:
        return []
    stops = np.empty(PERIOD**2)
    for own in (seen.colors == color for color in range(3)):
        numbers = _numbers(seen.stops[own], seen.same(seen.errors[own].max()))
        stops[own] = (np.bincount(numbers, seen.stops[own]) / np.bincount(numbers))[numbers]
    green, choices = np.unique(stops[seen.colors == 1]), []
    for own in (seen.colors == 0, seen.colors == 2):
        reach = 0.1 + 0.04 * np.ptp(stops) + 3 * (seen.errors[own].max() + seen.errors[seen.colors == 1].max())
        moved = stops[own] + np.unique(np.subtract.outer(green, stops[own]))[:, None]
        nearest = green[np.abs(moved[..., None] - green).argmin(2)]
        # Matching must not merge levels that this colour tells apart.
        apart = np.array([len(np.unique(row)) == len(np.unique(stops[own])) for row in nearest])
        choices.append(np.where((np.abs(moved - nearest) < reach) & apart[:, None], nearest, moved))
    tiles = []
    for red, blue in itertools.product(*choices):
        stops[seen.colors == 0], stops[seen.colors == 2] = red, blue
        tiles.append(stops.copy())
    counts = [_numbers(tile, _SAME).max() for tile in tiles]
    return [tile for tile, count in zip(tiles, counts, strict=True) if count == min(counts)]


def _numbers(stops: Floats, same: float) -> Indices:
    """Exposure numbers from 0, with a new one wherever the sorted `stops` leave a gap."""
    order = np.argsort(stops)
    numbers = np.empty(len(stops), np.int64)
    numbers[order] = np.cumsum(np.diff(stops[order], prepend=stops.min()) > same)
    return numbers


def _exposures(stops: Floats, same: float, windows: Windows) -> Indices:
    """Exposure numbers for the 16 places. A gap under `same` counts if all pixels on its two sides, pooled, confirm it.

    `same` follows the least certain gain, and two close exposures are often known much better against each other.
    """
    fine, coarse = _numbers(stops, _SAME), _numbers(stops, same)
    apart = [False]
    for number in range(fine.max()):
        if coarse[fine == number][0] != coarse[fine == number + 1][0]:
            apart.append(True)
        else:
            dark, bright = (windows.pooled(fine[windows.places] == each) for each in (number, number + 1))
            ratio = fit_ratio(dark, bright, windows)
            apart.append(ratio is not None and ratio.stops > max(_SAME, 4 * ratio.error))
    return np.cumsum(apart)[fine]


def _least_cast(candidates: list[Floats], windows: Windows) -> Floats:
    """Where a colour sees only some exposures, several layouts fit. Take one only if the others need an absurd cast."""
    if len(candidates) == 1:
        return candidates[0]
    views = windows.views[:, windows.views.usable.all(0)]
    if views.level.size and (brightness := views.level.mean(1)).min() > 0:
        casts = []
        for tile in candidates:
            light = np.log2(brightness) - tile[windows.places]
            casts.append(np.ptp(np.bincount(windows.colors, light) / np.bincount(windows.colors)))
        best, second = np.sort(casts)[:2]
        if best < 1.5 and second > best + 2:
            return candidates[int(np.argmin(casts))]
    raise UndecidedError("a colour has only some of the exposures, so its gain cannot be told from a colour cast")
