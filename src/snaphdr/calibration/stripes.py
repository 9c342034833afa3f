"""Removing the offsets that the readout adds to whole rows or columns."""

import numpy as np
from numpy.typing import NDArray

from snaphdr.calibration.black import masked_levels
from snaphdr.calibration.lines import line_offsets
from snaphdr.calibration.sampling import Floats, Indices, take_sample
from snaphdr.capture import CLIPPED, Capture, Mask, Mosaic, is_quantised
from snaphdr.parallel import bands, thread_map
from snaphdr.sensor import Sensor, spread


def correct_stripes(capture: Capture, sensor: Sensor) -> Mosaic:
    """The mosaic without row and column offsets: `capture.mosaic` itself if it has none, else a copy of its type.

    The offsets of each exposure sum to zero, so the level of the frame stays. Clipped pixels are left as they are.
    """
    mosaic = capture.mosaic
    exposures = np.unique(sensor.cell("gains"), return_inverse=True)[1]
    if exposures.max() >= 8 or not (sensor.read_variance.any() or sensor.shot_variance.any()):
        return mosaic
    rows, columns = (np.zeros((exposures.max() + 1, size), np.float32) for size in mosaic.shape)
    for number in range(len(rows)):
        masked = _masked_offsets(capture, sensor, exposures == number)
        rows[number] = line_offsets(mosaic, sensor, exposures == number, axis=0) if masked is None else masked
        columns[number] = line_offsets(mosaic, sensor, exposures == number, axis=1)
    whole = is_quantised(mosaic, sensor)
    if np.abs(rows).max() + np.abs(columns).max() <= 0.5 * whole:
        return mosaic
    return _subtract(mosaic, sensor, exposures, rows, columns, whole)


def _masked_offsets(capture: Capture, sensor: Sensor, own: Mask) -> Floats | None:
    """Row offsets of one exposure from the masked pixels, or None if these are too few or show none."""
    if capture.masked is None or capture.masked.shape[1] < 32 or len(capture.masked) < 64:
        return None
    if masked_levels(capture, take_sample(capture.mosaic, sensor.channels, sensor.period, count=16)) is None:
        return None
    codes = capture.masked[:, :256].astype(np.float32)
    mine = spread(own, codes.shape)
    codes -= spread(sensor.black.astype(np.float32), codes.shape)
    codes -= np.median(codes[mine])
    limit = 6 * np.median(np.abs(codes[mine])) + 1e-9
    lines, codes = np.flatnonzero(mine.any(1)), np.clip(codes, -limit, limit)
    count, means = mine[lines].sum(1), codes[lines].mean(1, where=mine[lines])
    chance = np.mean(codes[lines].var(1, ddof=1, where=mine[lines]) / count)
    if not means.var() > chance * (1.2 + 8 / np.sqrt(len(means))):
        return None
    offsets = np.zeros(len(codes))
    offsets[lines] = (means - means.mean()) * (1 - chance / means.var())
    return offsets


def _subtract(
    mosaic: Mosaic,
    sensor: Sensor,
    exposures: Indices,
    rows: NDArray[np.float32],
    columns: NDArray[np.float32],
    whole: bool,
) -> Mosaic:
    result, (period, along), width = np.empty(mosaic.shape, mosaic.dtype), exposures.shape, mosaic.shape[1]
    parts = bands(mosaic.shape, period)
    height = parts[0].stop
    real = np.result_type(mosaic.dtype, np.float32)
    by_column = columns[spread(exposures, (height, width)), np.arange(width)].astype(real)
    by_row = rows[spread(exposures, (len(mosaic), along)), np.arange(len(mosaic))[:, None]].astype(real)
    black, clip = (spread(getattr(sensor, name).astype(real), (height, width)) for name in ("black", "clip"))
    clip = black + real.type(CLIPPED) * (clip - black)

    def band(part: slice) -> None:
        codes = mosaic[part]
        offsets = np.tile(by_row[part], (1, -(-width // along)))[:, :width] + by_column[: len(codes)]
        corrected = codes - offsets * (codes < clip[: len(codes)])
        if whole:
            np.rint(corrected, out=corrected)
        if mosaic.dtype.kind != "f":
            np.clip(corrected, np.iinfo(mosaic.dtype).min, np.iinfo(mosaic.dtype).max, out=corrected)
        result[part] = corrected

    thread_map(band, parts)
    return result
