"""A whole sensor from one frame: black level, layout, gains, noise and clip levels, in that order."""

import math
from dataclasses import replace

import numpy as np

from snaphdr.calibration.black import (
    add_tiles,
    common_offset,
    exposure_offsets,
    masked_levels,
    per_exposure,
    pooled_black,
)
from snaphdr.calibration.clipping import measure_clip
from snaphdr.calibration.ceilings import surveys
from snaphdr.calibration.shoulder import below_shoulder
from snaphdr.calibration.layout import UndecidedError, find_layout
from snaphdr.calibration.noise import measure_noise
from snaphdr.calibration.plausibility import check_colors, check_not_blank, check_other_periods
from snaphdr.calibration.ratios import chain_stops
from snaphdr.calibration.report import Calibration, Source
from snaphdr.calibration.sampling import Floats, Indices, Sample, take_sample
from snaphdr.calibration.windows import SMALLEST_FRAME, Survey
from snaphdr.capture import Capture
from snaphdr.sensor import reduce_tile

# As a part of the range. A smaller disagreement in the dark is an amplifier's offset, a larger one a wrong black level.
_LARGEST_OFFSET = 0.003


def measure(capture: Capture, stated: Calibration, patches: int) -> Calibration:
    """Calibrate from one frame, starting from the colours and levels that the user or the file `stated`.

    Raises:
        UndecidedError: The frame cannot tell.
    """
    if min(capture.mosaic.shape) < SMALLEST_FRAME:
        raise UndecidedError("it is too small")
    sensor = stated.sensor
    sample = take_sample(capture.mosaic, sensor.channels, sensor.period, count=patches, brightest=patches // 3)
    check_not_blank(sample, stated)
    reasons = []
    for survey in surveys(sample, sensor.white, float(sensor.white.max() - sensor.black.mean())):
        try:
            return _measure(capture, stated, survey)
        except UndecidedError as reason:
            reasons.append(reason)
    raise reasons[-1] if "clipped" in str(reasons[0]) else reasons[0]


def _measure(capture: Capture, stated: Calibration, survey: Survey) -> Calibration:
    sensor, sources, notes = stated.sensor, dict(stated.sources), list(stated.notes)
    sample, ceiling, span = survey.sample, survey.ceiling, survey.span
    masked = masked_levels(capture, sample)
    from_mask = masked is not None and sources["black"] != "given"
    from_frame = masked is None and sources["black"] != "given"

    black = masked[0] if masked and from_mask else sensor.black
    windows = survey.windows(black)
    offset = common_offset(windows) if from_frame else 0.0
    if offset:
        black = black + offset
        windows = survey.windows(black)
    if sources["colors"] != "given":
        check_colors(windows, sensor)
    layout = find_layout(windows)

    if masked and from_mask:
        black = pooled_black(*masked, layout, capture.masked.size if capture.masked is not None else 0)
    elif from_frame and layout.any():
        black = _settle_black(survey, layout, stated, offset)
    elif from_frame:
        black = sensor.black
    windows = survey.windows(black)
    gains = np.ones(1)
    if layout.any():
        stops, error = chain_stops(
            [windows.pooled(layout.flat[windows.places] == n) for n in np.unique(layout)], windows
        )
        if error > 0.12 or not (np.diff(stops) > 0).all():
            raise UndecidedError("too little of it is well exposed at every gain")
        gains = _rounded(2**stops, 4)
    else:
        notes.append("This is an ordinary frame with a single exposure.")
    sources["gains"] = "measured"

    if not np.array_equal(black, sensor.black):
        black, sources["black"] = np.round(black, math.ceil(-math.log10(sample.step)) + 2), "measured"
        if stated.sources["black"] == "file" and abs(black.mean() - sensor.black.mean()) > 2 * sample.step:
            notes.append(f"The file states a black level of {sensor.black.mean():g}; it is {black.mean():.5g}.")
    sensor = replace(sensor, gains=reduce_tile(gains[layout]), black=reduce_tile(black))
    check_other_periods(capture.mosaic, sample, sensor)

    dark = per_exposure(masked[1], layout) if masked else None
    if noise := measure_noise(sample, black, ceiling, layout, gains, dark):
        # Reconstruction adds the rounding of whole codes itself, but does not know of coarser steps.
        shot, read = noise[0] / span, (noise[1] + max(sample.step**2 - (span > 1), 0) / 12 * _coarse(sample)) / span**2
        shot, read = (reduce_tile(_rounded(np.minimum(part, 1), 3)[layout]) for part in (shot, read))
        sensor = replace(sensor, shot_variance=shot, read_variance=read)
        sources["shot_variance"] = sources["read_variance"] = "measured"
    return with_measured_clip(Calibration(sensor, sources, tuple(notes)), sample, layout)


def with_measured_clip(calibration: Calibration, sample: Sample, layout: Indices | None = None) -> Calibration:
    """`calibration` with the clip levels that the frame shows, if it shows any.

    Without the measured `layout`, the sensor is a given one, and only sure signs of a lower level change it.
    """
    only_sure = layout is None
    sensor, notes = calibration.sensor, calibration.notes
    clip = measure_clip(sample, sensor, only_sure=only_sure)
    if clip is None:
        return calibration
    if layout is not None and layout.any():
        clip = below_shoulder(sample, replace(sensor, clip=clip), layout)
    white = sensor.cell("white")
    lower = clip < white - 0.005 * (white - sensor.cell("black"))
    if only_sure and not lower.any():
        return calibration
    if lower.any():
        notes += (f"Pixels clip at {clip.min():.6g}, below the white level of {white.max():g}.",)
    clip = np.floor(clip) if sample.step >= 1 else clip
    sources: dict[str, Source] = {**calibration.sources, "clip": "measured"}
    return Calibration(replace(sensor, clip=reduce_tile(clip)), sources, notes)


def _settle_black(survey: Survey, layout: Indices, stated: Calibration, offset: float) -> Floats:
    """Black levels at which the exposures agree in the dark.

    The frame shows only that they disagree, not which one is wrong. A stated level is kept for the lowest exposure
    where small offsets of the others explain the disagreement; else all move by `offset`.
    """
    black, span = stated.sensor.black, survey.span
    offsets = exposure_offsets(survey.windows(black), layout)
    if (
        stated.sources["black"] == "file"
        and np.abs(offsets).max() < _LARGEST_OFFSET * span
        and (offsets.any() or not offset)
    ):
        return add_tiles(black, offsets[layout]) if offsets.any() else black
    return black + offset


def _coarse(sample: Sample) -> bool:
    return sample.step > 1 or 2 / 65535 < sample.step < 1


def _rounded(values: Floats, digits: int) -> Floats:
    return np.array([float(f"{value:.{digits}g}") for value in values])
