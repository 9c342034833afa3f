"""One calibration from those of several frames."""

from collections.abc import Sequence

import numpy as np

from snaphdr.calibration.phase import phases
from snaphdr.calibration.report import Calibration
from snaphdr.sensor import TILE_FIELDS, Sensor, reduce_tile, spread

# In stops: how far the gains of two frames may lie apart and still be those of one setting.
_SAME_GAINS = 0.35


def matching_phase(sensor: Sensor, reference: Sensor) -> Sensor | None:
    """`sensor` at the phase of `reference`, or None if their exposures are not the same."""
    shape = tuple(np.lcm(sensor.period, reference.period))
    stops = np.log2(spread(reference.gains, shape))
    candidates = [(np.abs(np.log2(spread(each.gains, shape)) - stops).max(), each) for each in phases(sensor)]
    distance, nearest = min(candidates, key=lambda candidate: candidate[0])
    return nearest if distance < _SAME_GAINS else None


def combine(calibrations: Sequence[Calibration]) -> Calibration:
    """The median of each value over the frames that measured it, and the lowest clip level. All share one phase."""
    first = calibrations[0]
    shape = tuple(np.lcm.reduce([each.sensor.period for each in calibrations]))
    tiles, sources = {name: getattr(first.sensor, name) for name in TILE_FIELDS}, dict(first.sources)
    for name in TILE_FIELDS:
        measured = [each for each in calibrations if each.sources[name] == "measured"]
        if measured:
            values = np.sort([spread(getattr(each.sensor, name), shape) for each in measured], axis=0)
            tiles[name] = reduce_tile(values[0] if name == "clip" else np.median(values, axis=0))
            sources[name] = "measured"
    # Frames word the same finding with slightly different numbers, so one note of each kind is kept.
    notes = {note[:12]: note for each in reversed(calibrations) for note in each.notes}
    return Calibration(Sensor(first.sensor.colors, **tiles), sources, tuple(notes.values()))
