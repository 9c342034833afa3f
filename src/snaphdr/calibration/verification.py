"""Whether a frame plainly contradicts a sensor. No scene may make a true sensor fail these checks."""

import math
from dataclasses import replace

import numpy as np

from snaphdr.calibration.black import common_offset, masked_levels
from snaphdr.calibration.ceilings import surveys
from snaphdr.calibration.clipping import measure_clip
from snaphdr.calibration.ratios import group_stops, widest_ratio
from snaphdr.calibration.sampling import PERIOD, Sample
from snaphdr.calibration.windows import SMALLEST_FRAME, Survey
from snaphdr.capture import Capture
from snaphdr.sensor import Sensor, reduce_tile

# In stops. Real gains stray from their nominal values by less, and the network bears that much.
_GAIN_TOLERANCE = 0.25


def colors_contradiction(sensor: Sensor, stated: tuple[str, ...] | None) -> str | None:
    """A larger pattern may overrule a 2x2 one, as quad-Bayer files often declare that. Any other difference counts."""
    if stated is None:
        return None
    theirs = Sensor(stated, white=1)
    ours, channels = reduce_tile(sensor.channels), reduce_tile(theirs.channels)
    if np.array_equal(ours, channels) or (channels.shape == (2, 2) and ours.size > 4):
        return None
    return f"its colors are {'/'.join(sensor.colors)}, but the file states {'/'.join(stated)} (--colors overrides both)"


def _blank(sample: Sample) -> bool:
    """Equal codes everywhere, as in a wholly clipped or a dropped frame, say nothing against a black or a gain."""
    return bool(sample.codes.min() == sample.codes.max())


def levels_contradiction(capture: Capture, sample: Sample, sensor: Sensor) -> str | None:
    black, white = sample.map(sensor.black), sample.map(sensor.white)
    span, top = white - black, np.maximum(white, sample.map(sensor.clip))
    if np.mean(sample.codes > top + 0.15 * span) > 0.002:
        return f"its white is {white.max():g}, but codes reach {np.quantile(sample.codes, 0.999):.6g}"
    if _blank(sample):
        return None
    margin = 0.004 * span + 6 * span * np.sqrt(sample.map(sensor.read_variance)) + 2 * sample.step
    masked = masked_levels(capture, sample)
    if masked and (np.abs(sample.map(masked.mean) - black) > margin).any():
        return f"its black is {black.mean():g}, but the masked pixels are at {masked.mean.mean():.5g}"
    # A sensor may state no noise and have some, so the frame's own is allowed for.
    under = sample.codes < black - margin
    noise = np.abs(np.diff(sample.codes[:, :, ::PERIOD])).mean((1, 2)) if sample.codes.shape[2] > PERIOD else 0
    if np.mean((under.mean((1, 2)) > 0.2) & ((black - sample.codes).clip(0).max((1, 2)) > 6 * noise)) > 0.02:
        return f"its black is {black.mean():g}, but many codes lie as low as {np.quantile(sample.codes, 0.01):.6g}"
    return None


def clip_contradiction(sample: Sample, sensor: Sensor) -> str | None:
    """A clip level that is too low only wastes range, and may be meant. One that is too high ruins highlights."""
    measured = measure_clip(
        sample, replace(sensor, white=np.maximum(sensor.cell("white"), sensor.cell("clip"))), only_sure=True
    )
    given = sensor.cell("clip")
    if measured is None or not (wrong := measured < given - 0.05 * (given - sensor.cell("black"))).any():
        return None
    reached = sample.codes[:, sample.map(wrong)] >= sample.map(measured)[sample.map(wrong)]
    if reached.sum() < 50:
        return None
    return f"its clip is {given[wrong].max():g}, but pixels clip at {measured[wrong].max():.6g}"


def gains_contradiction(sample: Sample, sensor: Sensor) -> str | None:
    """With true gains divided out, the groups of a colour are equal. They may differ here and there, not everywhere."""
    if min(sample.channels.shape) < SMALLEST_FRAME or _blank(sample):
        return None
    black = sample.map(sensor.black)
    span = sample.map(sensor.white) - black
    for survey in surveys(sample, sensor.clip, float(span.mean())):
        windows = survey.windows(black, span.mean() / span / sample.map(sensor.gains))
        # Rounding and a slightly wrong black level look like gain in the deepest shadows, so those are left out.
        windows = replace(windows, lit=max(windows.lit, 6 * sample.step), floor=min(windows.floor, 0))
        stops, errors = group_stops(windows)
        if errors.min() < 0.1 and not np.isnan(stops[errors == errors.min()]).any():
            break
    if (wrong_black := _black_contradiction(survey, sensor)) or np.isnan(stops).all():
        return wrong_black
    ratio, gains = widest_ratio(windows, stops), sensor.to_dict()["gains"]
    if not (ratio and ratio.stops > _GAIN_TOLERANCE + 5 * ratio.error and ratio.agreement > 0.85 and ratio.count > 15):
        return None
    # A fine pattern on an even ground may be a test chart, unless it is as strong as the sensor's own would be.
    chart = ratio.variety < 0.5 and (gains == 1 or ratio.stops < 0.9 * math.log2(sensor.gains.max()))
    if chart or ratio.equality > 0.05:
        return None
    return (
        f"its gains are {gains}, which leaves pixels of one colour {2**ratio.stops:.3g} times apart all over the frame"
    )


def _black_contradiction(survey: Survey, sensor: Sensor) -> str | None:
    if sensor.gains.max() < 2 or any(PERIOD % size for size in sensor.gains.shape):
        return None
    offset, black = common_offset(survey.windows(sensor.black)) or 0, sensor.black.mean()
    if abs(offset) < 0.01 * survey.span + 2 * survey.sample.step:
        return None
    return f"its black is {black:g}, but the exposures agree only at {black + offset:.5g}"
