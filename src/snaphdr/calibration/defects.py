"""Hot and dead pixels.

A defect stands out from the nearest pixels of its own colour and exposure, while the pixels that touch it look as if
nothing had happened. Light cannot do that: a lens spreads even a star over its neighbours.
"""

import itertools
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from snaphdr.calibration.sampling import Indices
from snaphdr.capture import Mask, Mosaic
from snaphdr.parallel import bands, thread_map
from snaphdr.sensor import Sensor, spread

_PEERS = 8
_SIGMAS = 6.0
_TOUCHING = np.array([step for step in itertools.product((-1, 0, 1), repeat=2) if any(step)])
_SIDES = np.abs(_TOUCHING).sum(1) == 1

Singles = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class _Cell:
    """One period of a sensor, in codes. `peers` is (h, w, 8, 2): steps to the nearest pixels of the same kind."""

    peers: Indices
    gain: Singles
    black: Singles
    top: Singles
    shot: Singles
    read: Singles


def find_defects(mosaic: Mosaic, sensor: Sensor) -> Mask:
    """(H, W) mask of the pixels that are much brighter or darker than light can explain."""
    cell, (height, width) = _describe(sensor), mosaic.shape
    defects = np.zeros(mosaic.shape, bool)
    if height < 2 * sensor.period[0] or width < 2 * sensor.period[1]:
        return defects
    rows = bands(mosaic.shape, sensor.period[0], least=4 * sensor.period[0])[0].stop
    black = spread(cell.black, (rows, width))
    margin = spread(_SIGMAS * 0.7 * np.sqrt(cell.read), (rows, width))

    def search(tops: np.ndarray) -> None:
        found = np.concatenate([top * width + _suspects(mosaic, top, sensor.period, black, margin) for top in tops])
        for part in np.array_split(found, 1 + len(found) // 20_000):
            y, x = np.divmod(part, width)
            defects.flat[part[_is_defect(mosaic, cell, y, x)]] = True

    tops = np.arange(0, height, rows)
    thread_map(search, np.array_split(tops, 1 + len(tops) // 16))
    return defects


@lru_cache(maxsize=8)
def _describe(sensor: Sensor) -> _Cell:
    gain, black, period = sensor.cell("gains"), sensor.cell("black"), sensor.period
    span, kinds = sensor.cell("white") - black, np.unique(gain, return_inverse=True)[1] * 3 + sensor.cell("channels")
    steps = sorted(itertools.product(range(-12, 13), repeat=2), key=lambda step: math.hypot(*step))[1:]
    peers, count = np.zeros((*period, _PEERS, 2), np.int64), np.zeros(period, np.int64)
    for step in [*steps, *(_TOUCHING * period)]:
        if (take := (spread(kinds, period, (step[0], step[1])) == kinds) & (count < _PEERS)).any():
            peers[take, count[take]] = step
            count += take
        if count.min() == _PEERS:
            break
    step_size = 1 if sensor.white.max() > 1 else span / 4095
    read = sensor.cell("read_variance") * span**2 + step_size**2 / 2
    tiles = gain, black, 0.99 * (sensor.cell("clip") - black), sensor.cell("shot_variance") * span, read
    return _Cell(peers, *(np.asarray(tile, np.float32) for tile in tiles))


def _suspects(mosaic: Mosaic, top: int, period: tuple[int, int], black: Singles, margin: Singles) -> Indices:
    """Flat indices, within the band at `top`, of pixels far outside the range of those one period away."""
    (down, right), band = period, mosaic[top : top + len(black)]
    if down <= top <= len(mosaic) - len(band) - down:
        above, below = mosaic[top - down : top - down + len(band)], mosaic[top + down : top + down + len(band)]
    else:
        rows = np.arange(top, top + len(band))
        above = mosaic[np.where(rows >= down, rows - down, rows + down)]
        below = mosaic[np.where(rows + down < len(mosaic), rows + down, rows - down)]
    padded = np.concatenate([band[:, right : 2 * right], band, band[:, -2 * right : -right]], axis=1)
    before, after = padded[:, : -2 * right], padded[:, 2 * right :]
    highest = np.maximum(np.maximum(above, below), np.maximum(before, after))
    lowest = np.minimum(np.minimum(above, below), np.minimum(before, after))
    black, margin = black[: len(band)], margin[: len(band)]
    level = np.subtract(band, black, dtype=np.float32)
    hot = level - margin > np.subtract(highest, black, dtype=np.float32) * np.float32(1.5)
    dead = level * np.float32(3) + margin < np.subtract(lowest, black, dtype=np.float32)
    return np.flatnonzero(hot | dead)


def _with_peers(
    mosaic: Mosaic, cell: _Cell, y: Indices, x: Indices
) -> tuple[Singles, Singles, tuple[Indices, Indices]]:
    """Levels above black of some pixels (...) and of their peers (..., 8, rising), and their places in the period."""
    place = y % cell.gain.shape[0], x % cell.gain.shape[1]
    steps = cell.peers[place]
    rows, columns = y[..., None] + steps[..., 0], x[..., None] + steps[..., 1]
    peers = _levels(mosaic, cell, rows, columns)
    return _levels(mosaic, cell, y, x), np.sort(peers, axis=-1), place


def _levels(mosaic: Mosaic, cell: _Cell, y: Indices, x: Indices) -> Singles:
    """Levels above black. Past the border, a pixel of the same kind further inside stands in."""
    inside = []
    for index, size, period in zip((y, x), mosaic.shape, cell.gain.shape, strict=True):
        jump = period * -(-13 // period) * 2
        moved = np.where(index < 0, index + jump, np.where(index >= size, index - jump, index))
        inside.append(np.where((moved < 0) | (moved >= size), index % period, moved))
    return mosaic[inside[0], inside[1]].astype(np.float32) - cell.black[y % cell.gain.shape[0], x % cell.gain.shape[1]]


def _is_defect(mosaic: Mosaic, cell: _Cell, y: Indices, x: Indices) -> Indices:
    """Which of the suspects at rows `y` and columns `x` are defects, as indices into them."""
    level, peers, place = _with_peers(mosaic, cell, y, x)
    usual = np.maximum(peers[:, 3:5].mean(1), 0)
    noise, change = np.sqrt(cell.shot[place] * usual + cell.read[place]), level - usual
    # One peer may be a defect too, or lie across an edge.
    hot = (
        (change > _SIGMAS * noise)
        & (level > 1.5 * peers[:, -1])
        & (level - peers[:, -1] > 1.5 * (peers[:, -2] - peers[:, 1]))
    )
    dead = (-change > _SIGMAS * noise) & (level < 0.2 * peers[:, 0]) & (peers[:, 0] > 0.5 * usual)
    kept = np.flatnonzero(hot | dead)
    y, x, hot, usual, change = y[kept], x[kept], hot[kept], usual[kept], change[kept]
    light = change / cell.gain[place][kept]

    level, peers, around = _with_peers(mosaic, cell, y[:, None] + _TOUCHING[:, 0], x[:, None] + _TOUCHING[:, 1])
    theirs, gain = np.maximum(peers[..., 3:5].mean(-1), 0), cell.gain[around]
    noise = np.sqrt(cell.shot[around] * theirs + cell.read[around])
    rise, unclipped = (level - theirs) / gain, level < cell.top[around]
    noise, doubt = noise / gain, 2.5 * noise / gain
    one_rose = (rise > doubt + np.where(unclipped, 0.05 * light[:, None], 0)).any(1)
    # The sharpest star adds about a tenth of its peak to each side. Together the sides show less than each alone.
    weight = _SIDES * unclipped / noise**2 + 1e-30
    mean_rise, error = (weight * rise).sum(1) / weight.sum(1), weight.sum(1) ** -0.5
    alone = ~one_rose & (mean_rise < 0.02 * light + 2 * error) & (0.08 * light > 3 * error)
    intact = (-rise < doubt + 0.3 * theirs / gain).all(1) & (unclipped.sum(1) >= 2)
    return kept[np.where(hot, alone, intact)]
