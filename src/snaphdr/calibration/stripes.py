"""Offsets that the readout adds to whole rows or columns.

A stripe is the same few codes along the whole line, and unrelated to the next line. A line in the scene ends somewhere,
scales with the light and covers its neighbours too. Nothing is changed unless most lines carry an offset of their own.
"""

import numpy as np

from snaphdr.calibration.black import masked_levels
from snaphdr.calibration.sampling import Floats, Indices, take_sample
from snaphdr.capture import Capture, Mosaic
from snaphdr.parallel import thread_map
from snaphdr.sensor import Sensor, spread

_PARTS = 4
_TRIAL_LINES = 480
_TRIAL_PIXELS = 320
_PIXELS = 640
_BAND_PIXELS = 1 << 17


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
        rows[number] = _line_offsets(mosaic, sensor, exposures == number, axis=0) if masked is None else masked
        columns[number] = _line_offsets(mosaic, sensor, exposures == number, axis=1)
    some = mosaic[:: 1 + len(mosaic) // 61]
    whole = mosaic.dtype.kind != "f" or bool(sensor.white.min() > 1 and np.array_equal(some, some.round()))
    if np.abs(rows).max() + np.abs(columns).max() <= 0.5 * whole:
        return mosaic
    return _subtract(mosaic, sensor, exposures, rows, columns, whole)


def _masked_offsets(capture: Capture, sensor: Sensor, own: np.ndarray) -> Floats | None:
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
    lines, codes = mine.any(1), np.clip(codes, -limit, limit)
    count, means = mine[lines].sum(1), codes[lines].mean(1, where=mine[lines])
    chance = np.mean(codes[lines].var(1, ddof=1, where=mine[lines]) / count)
    if not means.var() > chance * (1.2 + 8 / np.sqrt(len(means))):
        return None
    offsets = np.zeros(len(codes))
    offsets[lines] = (means - means.mean()) * (1 - chance / means.var())
    return offsets


def _line_offsets(mosaic: Mosaic, sensor: Sensor, own: np.ndarray, axis: int) -> Floats:
    """The offset of each row (`axis` 0) or column (1) in one exposure, from the picture."""
    frame, offsets = mosaic.T if axis else mosaic, np.zeros(mosaic.shape[axis])
    period, along = sensor.period[axis], sensor.period[1 - axis]
    if len(frame) < max(96, 12 * period) or frame.shape[1] < max(96, 4 * _PARTS * along):
        return offsets
    span = sensor.cell("white") - sensor.cell("black")
    step = 1 if sensor.white.max() > 1 else span / 65535
    tiles = [own, sensor.cell("black"), sensor.cell("clip"), sensor.cell("shot_variance") * span]
    tiles = [
        (tile.T if axis else tile).astype(np.float32)
        for tile in (*tiles, sensor.cell("read_variance") * span**2 + step**2 / 4)
    ]
    lines = np.flatnonzero(tiles[0].any(1)[np.arange(len(frame)) % period])
    lines = lines[(lines >= period) & (lines < len(frame) - period)]
    start = max(0, len(lines) - _TRIAL_LINES) // 2
    trial = lines[start : start + _TRIAL_LINES]
    if not _striped(_bulges(frame, tiles, trial, _TRIAL_PIXELS), tiles, span.mean()):
        return offsets
    if _blurred(_bulges(frame, [np.ones_like(tiles[0]), *tiles[1:]], np.arange(trial[0], trial[-1]), _TRIAL_PIXELS)):
        return offsets
    bands = np.array_split(lines, 1 + len(lines) // 200)
    parts = np.concatenate(thread_map(lambda band: _bulges(frame, tiles, band, _PIXELS), bands))
    bulge, error = np.median(parts, axis=1), (parts[:, :2].mean(1) - parts[:, 2:].mean(1)) / 2
    size, chance = (1.48 * np.median(np.abs(values)) for values in (bulge, error))
    bulge[np.abs(bulge) > 4.5 * size] = 0  # A line in the scene.
    for phase in np.unique(lines % period):
        chosen = lines % period == phase
        found = _undo_bulge(bulge[chosen], error[chosen].clip(-4 * size, 4 * size), (size**2 - chance**2) / 1.5)
        offsets[lines[chosen]] = found - found.mean()
    return offsets


def _bulges(frame: Mosaic, tiles: list[np.ndarray], lines: Indices, pixels: int) -> Floats:
    """(lines, 4): for each quarter of each line, how far it lies above the mean of the lines a period to either side."""
    period, along = tiles[0].shape
    places = np.flatnonzero(tiles[0].any(0))
    cells = min(frame.shape[1] // along, max(pixels // len(places), _PARTS)) // _PARTS * _PARTS
    columns = (np.linspace(0, frame.shape[1] // along - 1, cells).astype(int)[:, None] * along + places).ravel()
    own, black, clip, shot, read = (tile[:, columns % along][lines % period] for tile in tiles)
    first = lines[0] - period
    codes = frame[first : lines[-1] + period + 1][:, columns].astype(np.float32)
    before, middle, after = (codes[lines - first + shift] for shift in (-period, 0, period))
    level = np.maximum((before + middle + after) / 3 - black, 0)
    free = (np.maximum(np.maximum(before, after), middle) < clip) & (np.minimum(np.minimum(before, after), middle) != 0)
    shape = len(lines), _PARTS, -1
    bulge, noise = middle - (before + after) / 2, 1.5 * (shot * level + read)
    # Changes along the line are blind to its offset, and show where texture would hide it.
    rough = np.pad(sum(np.diff(part) ** 2 for part in (bulge, before - after)), ((0, 0), (3, 3)), "edge")
    rough = sum(rough[:, shift : shift + len(columns)] for shift in range(6)) / 28
    bulge, variance = bulge.reshape(shape), (noise + 3 * np.maximum(rough - noise, 0)).reshape(shape)
    trust = (own * free).reshape(shape) / variance
    centre = np.zeros((len(lines), _PARTS, 1), np.float32)
    for width in (64, 16, 8, 8):
        weight = trust / (1 + (bulge - centre) ** 2 / (width * variance))
        centre = (weight * bulge).sum(2, keepdims=True) / (weight.sum(2, keepdims=True) + 1e-30)
    return centre[..., 0].astype(np.float64)


def _striped(parts: Floats, tiles: list[np.ndarray], span: float) -> bool:
    """Whether far quarters of the lines agree, line by line, in a way that no scene explains."""
    if len(parts) < 40:
        return False
    signs = np.sign(parts)
    agreement = (signs.T @ signs / len(signs))[np.triu_indices(_PARTS, 1)]
    bulge = np.median(parts, axis=1)
    size = 1.48 * np.median(np.abs(bulge))
    if agreement.min() < 0.05 or agreement.mean() < max(0.15, 2.5 / np.sqrt(len(signs))):
        return False
    # Random offsets are about as large as the read noise, and have a flat spectrum, unlike a grating.
    power = np.abs(np.fft.rfft(np.clip(bulge, -3 * size, 3 * size))) ** 2
    small = size < max(6 * np.sqrt(tiles[4].max()), 0.004 * span)
    return bool(small and np.sort(power)[-4:].sum() < 0.45 * power.sum())


def _blurred(parts: Floats) -> bool:
    """Whether each line follows the next, as lines do that came through a lens."""
    signs = np.sign(np.median(parts, axis=1))
    alike = signs[1:] * signs[:-1]
    runs = alike[: len(alike) // 32 * 32].reshape(-1, 32).mean(1)
    return bool(abs(alike.mean()) > max(0.12, 2.5 / np.sqrt(len(alike))) or np.abs(runs).mean() > 0.28)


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


def _subtract(mosaic: Mosaic, sensor: Sensor, exposures: Indices, rows: Floats, columns: Floats, whole: bool) -> Mosaic:
    result, (period, along), width = np.empty(mosaic.shape, mosaic.dtype), exposures.shape, mosaic.shape[1]
    height = period * max(1, _BAND_PIXELS // (width * period))
    real = np.result_type(mosaic.dtype, np.float32)
    by_column = columns[spread(exposures, (height, width)), np.arange(width)].astype(real)
    by_row = rows[spread(exposures, (len(mosaic), along)), np.arange(len(mosaic))[:, None]].astype(real)
    black, clip = (spread(getattr(sensor, name).astype(real), (height, width)) for name in ("black", "clip"))
    clip = black + real.type(0.995) * (clip - black)

    def band(top: int) -> None:
        codes = mosaic[top : top + height]
        offsets = np.tile(by_row[top : top + height], (1, -(-width // along)))[:, :width] + by_column[: len(codes)]
        corrected = codes - offsets * (codes < clip[: len(codes)])
        if whole:
            np.rint(corrected, out=corrected)
        if mosaic.dtype.kind != "f":
            np.clip(corrected, np.iinfo(mosaic.dtype).min, np.iinfo(mosaic.dtype).max, out=corrected)
        result[top : top + height] = corrected

    thread_map(band, range(0, len(mosaic), height))
    return result
