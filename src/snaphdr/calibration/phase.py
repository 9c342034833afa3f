"""The exposure pattern's place in a frame, which on Dual ISO cameras moves from one frame to the next."""

import itertools
from collections.abc import Iterator

import numpy as np

from snaphdr.calibration.sampling import Sample
from snaphdr.sensor import TILE_FIELDS, Sensor, reduce_tile, spread

_LARGEST_TILE = 144


def phases(sensor: Sensor) -> Iterator[Sensor]:
    """The sensor itself, then with its exposures at each other place under the same colours."""
    yield sensor
    tile, seen = reduce_tile(sensor.gains), {sensor.cell("gains").tobytes()}
    for origin in itertools.product(*map(range, tile.shape)) if tile.size <= _LARGEST_TILE else ():
        gains = spread(tile, sensor.period, (origin[0], origin[1]))
        if gains.tobytes() not in seen:
            seen.add(gains.tobytes())
            yield Sensor(sensor.colors, **{name: _follow(sensor, name, gains) for name in TILE_FIELDS})


def _follow(sensor: Sensor, name: str, gains: np.ndarray) -> np.ndarray:
    """A field for the moved `gains`: each pixel takes the value that its exposure had on its colour."""
    old, channels, values = sensor.cell("gains"), sensor.cell("channels"), sensor.cell(name)
    moved = np.empty_like(values)
    for gain, color in itertools.product(np.unique(gains), range(3)):
        source = values[(old == gain) & (channels == color)]
        moved[(gains == gain) & (channels == color)] = np.median(source if source.size else values[old == gain])
    return reduce_tile(moved)


def best_phase(sample: Sample, sensor: Sensor) -> Sensor:
    """The phase whose high gains lie on the brighter pixels of each colour; `sensor` where the frame cannot tell."""
    candidates = list(phases(sensor))
    # Above the highest black level and its noise, so that offsets between exposures cannot decide in a dark frame.
    span = sensor.white.max() - sensor.black.mean()
    floor = 2 * span * np.sqrt(sensor.read_variance.min()) + sample.step + np.ptp(sensor.black)
    light = np.log1p(np.maximum(sample.codes - sensor.black.max(), 0) / floor).reshape(len(sample.codes), -1)
    patterns = np.array([np.log(sample.map(each.gains)).ravel() for each in candidates])
    for color in np.unique(sample.channels):
        own = sample.channels.ravel() == color
        patterns[:, own] -= patterns[:, own].mean(1, keepdims=True)
    scores = np.einsum("np,cp->nc", light, patterns)
    best = int(scores.sum(0).argmax())
    lead, change = scores[:, best] - scores[:, 0], patterns[best] - patterns[0]
    error = lead.std() * np.sqrt(len(lead)) if len(lead) >= 4 else light.std() * np.linalg.norm(change) * 2
    return candidates[best if min(sample.channels.shape) >= 8 and lead.sum() > 3 * error + 1e-6 else 0]
