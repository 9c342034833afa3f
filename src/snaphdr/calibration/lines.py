"""Row and column offsets from the picture itself.

A stripe is the same few codes along a whole line, in light and shadow alike, and unrelated to the next line. A line in
the scene ends somewhere, scales with the light and covers its neighbours too. Nothing is found unless the lines carry
offsets of the first kind all over the frame.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snaphdr.calibration.sampling import Floats, Indices
from snaphdr.capture import Mask, Mosaic
from snaphdr.parallel import thread_map
from snaphdr.sensor import Sensor

_PARTS = 4
_PAIRS = np.triu_indices(_PARTS, 1)
_STRETCHES = 5
_STRETCH_LINES = 72
_PIXELS = 640


@dataclass(frozen=True, eq=False)
class _Lines:
    """A frame turned so that its lines are rows, and one period of its sensor in codes. `own` marks one exposure."""

    frame: Mosaic
    own: NDArray[Any]
    black: NDArray[Any]
    clip: NDArray[Any]
    shot: NDArray[Any]
    read: NDArray[Any]

    def bulges(self, lines: Indices, side: int = 0) -> Floats:
        """(lines, 4): how far each quarter of each line lies above the mean of the lines a period to either side.

        With `side` -1 or 1, only the darker or the brighter pixels of each line count.
        """
        (period, along), places = self.own.shape, np.flatnonzero(self.own.any(0))
        total = self.frame.shape[1] // along
        cells = min(total, max(_PIXELS // len(places), _PARTS)) // _PARTS * _PARTS
        columns = (np.linspace(0, total - 1, cells).astype(int)[:, None] * along + places).ravel()
        tiles = self.own, self.black, self.clip, self.shot, self.read
        own, black, clip, shot, read = (tile[:, columns % along][lines % period] for tile in tiles)
        first = lines[0] - period
        codes = self.frame[first : lines[-1] + period + 1][:, columns].astype(np.float32)
        before, middle, after = three = [codes[lines - first + shift] for shift in (-period, 0, period)]
        level = np.maximum((before + middle + after) / 3 - black, 0)
        counts = (own > 0) & (np.maximum.reduce(three) < clip) & (np.minimum.reduce(three) != 0)
        if side:
            root = np.sqrt(level) * counts
            counts &= side * (root * counts.sum(1, keepdims=True) - root.sum(1, keepdims=True)) >= 0
        bulge, noise = middle - (before + after) / 2, 1.5 * (shot * level + read)
        # Changes along the line are blind to its offset, and show where texture would hide it.
        changes = np.pad(np.diff(bulge) ** 2 + np.diff(before - after) ** 2, ((0, 0), (3, 3)), "edge")
        rough = sum(changes[:, shift : shift + len(columns)] for shift in range(6)) / 28
        variance = noise + 3 * np.maximum(rough - noise, 0)
        bulge, variance, trust = (part.reshape(len(lines), _PARTS, -1) for part in (bulge, variance, counts / variance))
        centre = np.zeros((len(lines), _PARTS, 1), np.float32)
        for width in (64, 12, 8):
            weight = trust / (1 + (bulge - centre) ** 2 / (width * variance))
            centre = (weight * bulge).sum(2, keepdims=True) / (weight.sum(2, keepdims=True) + 1e-30)
        return centre[..., 0].astype(np.float64)


def line_offsets(mosaic: Mosaic, sensor: Sensor, own: Mask, axis: int) -> Floats:
    """The offset of each row (`axis` 0) or column (1) in the exposure that the tile `own` marks. They sum to 0."""
    frame, offsets = mosaic.T if axis else mosaic, np.zeros(mosaic.shape[axis])
    period, along = sensor.period[axis], sensor.period[1 - axis]
    if len(frame) < max(96, 12 * period) or frame.shape[1] < max(96, 4 * _PARTS * along):
        return offsets
    black, span = sensor.cell("black"), sensor.cell("white") - sensor.cell("black")
    read = sensor.cell("read_variance") * span**2 + (1 if sensor.white.max() > 1 else span / 65535) ** 2 / 4
    tiles = own, black, sensor.cell("clip"), sensor.cell("shot_variance") * span, read
    view = _Lines(frame, *((tile.T if axis else tile).astype(np.float32) for tile in tiles))
    lines = np.arange(period, len(frame) - period)
    lines = lines[view.own[lines % period].any(1)]
    if len(lines) < 60 or not _striped(view, lines, max(6 * np.sqrt(read.max()), 0.004 * span.mean())):
        return offsets
    parts = np.concatenate(thread_map(view.bulges, np.array_split(lines, 1 + len(lines) // 200)))
    bulge, error = np.median(parts, axis=1), (parts[:, :2].mean(1) - parts[:, 2:].mean(1)) / 2
    size, chance = _size(bulge), _size(error)
    bulge[np.abs(bulge) > 4.5 * size] = 0  # A line in the scene.
    for phase in np.unique(lines % period):
        chosen = lines % period == phase
        found = _undo_bulge(bulge[chosen], error[chosen].clip(-4 * size, 4 * size), (size**2 - chance**2) / 1.5)
        offsets[lines[chosen]] = found - found.mean()
    return offsets


def _size(values: Floats) -> float:
    """A standard deviation that ignores outliers."""
    return 1.48 * float(np.median(np.abs(values)))


def _striped(view: _Lines, lines: Indices, largest: float) -> bool:
    """Whether some stretches of lines, from all over the frame, show offsets of at most `largest` codes."""
    stretches, found = [part[:_STRETCH_LINES] for part in np.array_split(lines, _STRETCHES)], []
    for stretch in stretches:
        found.append(view.bulges(stretch))
        if found[-1].any() and _agreement(found[-1]).mean() < 0.3:
            return False
    parts = np.concatenate(found)
    if (told := np.count_nonzero(parts, axis=1) > 2).sum() < 50:
        return False
    agreement, bulge = _agreement(parts), np.median(parts[told], axis=1)
    size = _size(bulge)
    if agreement.mean() < 0.45 or agreement.min() < 0.6 * agreement.mean() or size > largest:
        return False
    # Random offsets spread in a bell curve of one width everywhere. Lines in a scene are sparse, or local.
    sizes = [_size(np.median(part, axis=1)) for part in found if part.all(1).mean() > 0.5]
    low, high = np.quantile(np.abs(bulge), [0.3, 0.85])
    if high > 5.5 * low or max(sizes, default=0) > 2.2 * min(sizes, default=0):
        return False
    power = np.abs(np.fft.rfft(bulge.clip(-3 * size, 3 * size))) ** 2
    if np.sort(power)[-4:].sum() > 0.45 * power.sum():  # A grating.
        return False
    return _additive(view, stretches, size) and not _blurred(view, stretches)


def _agreement(parts: Floats) -> Floats:
    """For each pair of quarters, from -1 to 1, how often they bulge the same way. Clipped quarters do not count."""
    signs = np.sign(parts[:, _PAIRS[0]] * parts[:, _PAIRS[1]])
    return signs.sum(0) / np.maximum(np.abs(signs).sum(0), 1)


def _additive(view: _Lines, stretches: list[Indices], size: float) -> bool:
    """Whether the offsets are as large in the brighter pixels of a line as in the darker ones."""
    variances = []
    for side in (-1, 1):
        parts = np.concatenate([view.bulges(stretch, side) for stretch in stretches]).clip(-4 * size, 4 * size)
        products = parts[:, _PAIRS[0]] * parts[:, _PAIRS[1]]
        variances.append(products.sum(1) / np.maximum(np.count_nonzero(products, axis=1), 1))
    error = np.std(variances[1] - variances[0]) / np.sqrt(len(variances[0]))
    dark, bright = np.mean(variances, axis=1)
    return bool(abs(bright - dark) < 0.4 * min(dark, bright) + 2 * error)


def _blurred(view: _Lines, stretches: list[Indices]) -> bool:
    """Whether each line follows the next, whatever its exposure, as lines do that came through a lens."""
    every, alike = replace(view, own=np.ones_like(view.own)), []
    for stretch in stretches:
        signs = np.sign(np.median(every.bulges(np.arange(stretch[0], stretch[-1] + 1)), axis=1))
        alike.append(signs[1:] * signs[:-1])
    count, means = sum(map(len, alike)), np.array([part.mean() for part in alike])
    return bool(abs(means.mean()) > max(0.12, 2.5 / np.sqrt(count)) or np.abs(means).mean() > 0.1 + 3 / np.sqrt(count))


def _undo_bulge(bulge: Floats, error: Floats, variance: float) -> Floats:
    """Wiener's estimate of offsets of `variance` from their second difference, given a sample of its `error`."""
    if variance <= 0:
        return np.zeros(len(bulge))
    size = 2 * len(bulge) + 2
    signal, noise = (np.fft.rfft(np.r_[0, values, 0, -values[::-1]]) for values in (bulge, error))
    angle = 2 * np.pi * np.fft.rfftfreq(size)
    power = np.convolve(np.pad(np.abs(noise) ** 2 / size, 4, "reflect"), np.ones(9) / 9, "valid")
    # Besides that error: the unknown offsets of the two end lines, and what both halves get wrong alike.
    power += variance * (2 * np.sin(angle) ** 2 / size + 0.002)
    response = 1 - np.cos(angle)
    return np.fft.irfft(signal * response * variance / (response**2 * variance + power), size)[1 : len(bulge) + 1]
