"""Frames that would yield a layout, but a wrong one."""

import numpy as np

from snaphdr.calibration.layout import UndecidedError
from snaphdr.calibration.report import Calibration
from snaphdr.calibration.sampling import PERIOD, Floats, Indices, Sample
from snaphdr.calibration.windows import Windows
from snaphdr.capture import Mosaic
from snaphdr.sensor import Sensor

_STRIP = 52


def check_not_blank(sample: Sample, stated: Calibration) -> None:
    """Refuse a frame of one level. It may be grey, but also clipped below white, or dark above an unstated black."""
    patch_means = sample.codes.mean((1, 2))
    means = np.bincount(sample.groups.ravel(), sample.codes.mean(0).ravel()) / np.maximum(
        np.bincount(sample.groups.ravel()), 1
    )
    noise = float(np.median(sample.codes.std((1, 2))))
    if max(np.ptp(means[np.unique(sample.groups)]), np.ptp(np.quantile(patch_means, [0, 1]))) > noise + sample.step / 2:
        return
    if np.abs(np.diff(sample.codes, axis=1)).std() < 0.5 * noise:  # What varies is a scene, not noise.
        return
    black, white = stated.sensor.black.mean(), stated.sensor.white.max()
    part = (patch_means.mean() - black) / (white - black)
    if part > 0.7:
        raise UndecidedError(UndecidedError.CLIPPED)
    if stated.sources["black"] == "assumed" and noise < 0.1 * (patch_means.mean() - black):
        raise UndecidedError("it is all dark or all clipped")


def check_no_pedestal(sample: Sample, windows: Windows, layout: Indices) -> None:
    """With no black level stated or measured, refuse a patterned frame whose darkest codes are far from 0."""
    lowest, middle, top = np.quantile(sample.codes[::2], [0.001, 0.5, 0.999])
    medians = np.median(windows.views.level, axis=1)
    uneven = all(np.ptp(medians[windows.colors == color]) > 0.03 * middle for color in range(3))
    if lowest > (0.02 * top + 2 * sample.step if layout.any() else 0.5 * middle if uneven else np.inf):
        raise UndecidedError("its ratios depend on a black level that it does not show (--black gives one)")


def is_quad_taken_for_bayer(windows: Windows, sensor: Sensor) -> bool:
    """Whether `sensor` has a 2x2 pattern but the frame is quad-Bayer, so that its colours would pass for exposures.

    In such a frame the pixels of a 2x2 block keep their ratios from window to window, and those two apart do not.
    """
    views = windows.views
    use = views.usable.all(0) & (views.level > 2 * windows.lit).all(0)
    if sensor.channels.shape != (2, 2) or use.sum() < 100:
        return False
    logs = np.log(views.level[:, use]).reshape(PERIOD, PERIOD, -1)
    variance = (views.variance[:, use] / views.level[:, use] ** 2).reshape(logs.shape) + 0.01**2

    def unsteadiness(shift: int, axis: int) -> Floats:
        change = logs - np.roll(logs, -shift, axis)
        change -= np.median(change, axis=2, keepdims=True)
        return np.quantile(change**2 / (variance + np.roll(variance, -shift, axis)), 0.75, axis=2).mean(1 - axis)

    for axis in (0, 1):
        adjacent = unsteadiness(1, axis).reshape(2, 2).mean(0).min()
        if unsteadiness(2, axis).mean() < max(4 * adjacent, 2):
            return False
    return True


def check_other_periods(mosaic: Mosaic, sample: Sample, sensor: Sensor) -> None:
    """Refuse exposures that repeat, but not every 4 pixels, which would be left in the picture as stripes."""
    light = (sample.codes - sample.map(sensor.black)) / sample.map(sensor.gains)
    low, high = np.quantile(light.mean((1, 2)), [0.05, 0.95])
    if len(light) < 12 or high < 1.3 * low:  # A pattern on an even ground is a test chart.
        return
    black, top = float(sensor.black.mean()), float(np.quantile(sample.codes[::4], 0.999))
    limits = max(8 * sample.step, 0.003 * (sensor.white.max() - black)), 0.9 * (top - black)
    for frame, distance in zip((mosaic, mosaic.T), sensor.period, strict=True):
        starts = np.linspace(0, max(len(frame) - _STRIP, 0), 4).astype(int)
        shares = [_stepped_share(frame[start : start + _STRIP], distance, black, limits) for start in starts]
        if (told := [share for share in shares if share is not None]) and len(told) > 1 and min(told) > 0.1:
            raise UndecidedError("its exposures seem to repeat, but not every 4 pixels")


def _stepped_share(strip: Mosaic, distance: int, black: float, limits: tuple[float, float]) -> float | None:
    """The share of a strip's rows that differ from the row `distance` below all the way across; None if it is unlit.

    Columns are taken 24 apart, so that patterns with a period of 3, 6, 8 or 12 both ways show as well.
    """
    cells = strip[:, : strip.shape[1] // 24 * 24].reshape(len(strip), -1, 24)
    level = cells[:, :: 1 + cells.shape[1] // 40].astype(np.float32) - black
    first, second = level[:-distance], level[distance:]
    telling = (np.maximum(first, second) > limits[0]) & (np.minimum(first, second) < limits[1] / 1.5)
    count = telling.sum(1)
    steps = np.maximum((telling & (first > 1.5 * second)).sum(1), (telling & (second > 1.5 * first)).sum(1))
    enough = count >= max(6, level.shape[1] / 3)
    return float(np.mean(steps[enough] > 0.9 * count[enough])) if enough.size and enough.mean() > 0.2 else None
