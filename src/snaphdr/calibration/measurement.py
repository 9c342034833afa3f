"""A whole sensor from one frame: black level, layout, gains, noise and clip levels, in that order."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from snaphdr.calibration.black import (
    Masked,
    add_tiles,
    common_offset,
    exposure_offsets,
    masked_levels,
    per_exposure,
    pooled_black,
)
from snaphdr.calibration.ceilings import surveys
from snaphdr.calibration.clipping import measure_clip
from snaphdr.calibration.layout import UndecidedError, find_layout
from snaphdr.calibration.noise import measure_noise
from snaphdr.calibration.plausibility import (
    check_no_pedestal,
    check_not_blank,
    check_other_periods,
    is_quad_taken_for_bayer,
)
from snaphdr.calibration.ratios import chain_stops
from snaphdr.calibration.report import Calibration, Source
from snaphdr.calibration.sampling import PERIOD, Floats, Indices, Sample, take_sample
from snaphdr.calibration.shoulder import below_shoulder
from snaphdr.calibration.windows import SMALLEST_FRAME, Survey
from snaphdr.capture import Capture
from snaphdr.sensor import reduce_tile

# As a part of the range. A smaller disagreement in the dark is an amplifier's offset, a larger one a wrong black level.
_LARGEST_OFFSET = 0.003
# In stops: what interpolating between coarse codes may add to a ratio by rank, however many pixels there are.
_RANK_BIAS = 0.04
_QUAD = "looks like a quad-Bayer frame"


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
    reasons, looks = [], list(surveys(sample, sensor.white, float(sensor.white.max() - sensor.black.mean())))
    for survey in looks:
        try:
            return _measure(capture, stated, survey)
        except UndecidedError as reason:
            reasons.append(reason)
    # Ranks cannot tell a gain from a fine pattern, and noise biases them, so they serve only where windows fail.
    if _mostly_clipped(looks[0], sensor.black) or _lost_in_rounding(looks[0], sensor.black):
        with suppress(UndecidedError):
            return _measure(capture, stated, replace(looks[0], taps=0))
    raise reasons[-1] if reasons[0].args == (UndecidedError.CLIPPED,) else reasons[0]


def _measure(capture: Capture, stated: Calibration, survey: Survey) -> Calibration:
    sensor, sources, notes = stated.sensor, dict(stated.sources), list(stated.notes)
    sample, masked = survey.sample, masked_levels(capture, survey.sample)
    layout, black = _layout_and_black(survey, stated, masked, notes)
    gains = _gains(survey, black, layout) if layout.any() else np.ones(1)
    sources["gains"] = "measured"
    if not layout.any():
        notes.append("This is an ordinary frame with a single exposure.")
    if black is not sensor.black:
        black, sources["black"] = np.round(black, math.ceil(-math.log10(sample.step)) + 2), "measured"
        if stated.sources["black"] == "file" and abs(black.mean() - sensor.black.mean()) > 2 * sample.step:
            notes.append(f"The file states a black level of {sensor.black.mean():g}; it is {black.mean():.5g}.")
    sensor = replace(sensor, gains=reduce_tile(gains[layout]), black=reduce_tile(black))
    check_other_periods(capture.mosaic, sample, sensor)

    dark = per_exposure(masked.variance, layout) if masked else None
    if noise := measure_noise(sample, black, survey.ceiling, layout, gains, dark):
        # Reconstruction allows for rounding to whole codes, but not for the coarser steps of shifted or scaled data.
        rounding = (sample.step**2 - (sample.step >= 1)) / 12 * (sample.step > survey.span / 30000)
        variances = noise[0] / survey.span, (noise[1] + rounding) / survey.span**2
        shot, read = (reduce_tile(_rounded(np.minimum(variance, 1), 3)[layout]) for variance in variances)
        sensor = replace(sensor, shot_variance=shot, read_variance=read)
        sources["shot_variance"] = sources["read_variance"] = "measured"
    return with_measured_clip(Calibration(sensor, sources, tuple(notes)), sample, layout)


def _layout_and_black(
    survey: Survey, stated: Calibration, masked: Masked | None, notes: list[str]
) -> tuple[Indices, Floats]:
    """Each needs the other: a rough black level gives the layout, and that gives one level for each exposure."""
    black, origin = stated.sensor.black, stated.sources["black"]
    windows, offset = survey.windows(masked.mean if masked and origin != "given" else black), None
    doubted = origin == "assumed" or (origin == "file" and survey.taps > 0)  # Ranks are too rough to overrule a tag.
    if not masked and doubted and (offset := common_offset(windows)):
        windows = survey.windows(black + offset)
    if is_quad_taken_for_bayer(windows, stated.sensor):
        if stated.sources["colors"] != "given":
            raise UndecidedError(f"it {_QUAD}, though its file states 2x2 colours. Give --colors, such as quad-RGGB")
        notes.append(f"This {_QUAD}. If the colours come out wrong, give --colors quad-RGGB or another order.")
    layout = find_layout(windows)
    if origin == "given":
        return layout, black
    if masked:
        return layout, pooled_black(masked, layout)
    if origin == "assumed" and offset is None:
        check_no_pedestal(survey.sample, windows, layout)
    if not layout.any():
        return layout, black
    # The frame shows only that the exposures disagree in the dark, not which one is wrong. A stated level is kept for
    # the lowest where small offsets of the others explain it.
    if origin == "file" and doubted:
        offsets = exposure_offsets(survey.windows(black), layout)
        if 0 < np.abs(offsets).max() < _LARGEST_OFFSET * survey.span:
            return layout, add_tiles(black, offsets[layout])
    return layout, black + offset if offset else black


def _mostly_clipped(survey: Survey, black: Floats) -> bool:
    """Whether the most exposed pixels are clipped near full scale nearly everywhere, in a scene that is not flat."""
    codes = survey.sample.codes
    top, at_top = np.quantile(codes[::4], 0.99), codes >= survey.ceiling
    near_full = top - black.mean() > 0.7 * min(survey.span, 2.0 ** math.ceil(math.log2(max(top, 1024))))
    if not near_full or at_top.mean(0).max() < 0.3:
        return False
    views = survey.windows(black).views
    low, high = np.quantile(views.level, [0.05, 0.95], axis=1)
    return bool(views.usable.mean(1).min() < 0.05 and (high > 1.1 * low).any())


def _lost_in_rounding(survey: Survey, black: Floats) -> bool:
    """Whether the least exposed pixels mostly hold a few codes, with too little noise for their mean to be finer."""
    sample = survey.sample
    above = sample.codes - sample.map(black)
    places = [np.s_[..., row::PERIOD, column::PERIOD] for row, column in np.ndindex(PERIOD, PERIOD)]
    darkest = min(places, key=lambda place: above[place].mean())
    still = (np.diff(above[darkest]) == 0) & (sample.codes < survey.ceiling)[darkest][..., 1:]
    return bool(np.median(above[darkest]) < 4 * sample.step and np.quantile(still.mean((1, 2)), 0.9) > 0.97)


def _gains(survey: Survey, black: Floats, layout: Indices) -> Floats:
    """Each exposure's gain. Where both places and ranks can tell it, each counts by its precision."""

    def fit(look: Survey) -> tuple[Floats, float]:
        windows = look.windows(black)
        return chain_stops([windows.pooled(layout.flat[windows.places] == n) for n in np.unique(layout)], windows)

    by_rank = not survey.taps or _mostly_clipped(survey, black)
    stops, error = fit(replace(survey, taps=0) if by_rank else survey)
    if not by_rank and _lost_in_rounding(survey, black):
        ranked, doubt = fit(replace(survey, taps=0))
        if np.isnan(stops).any():
            stops, error = ranked, doubt
        elif not np.isnan(ranked).any():
            share = error**2 / (error**2 + doubt**2 + _RANK_BIAS**2)
            stops, error = stops + share * (ranked - stops), min(error, doubt)
    if error > 0.12 or not (np.diff(stops) > 0).all():
        raise UndecidedError("too little of it is well exposed at every gain")
    return _rounded(2**stops, 4)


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


def _rounded(values: Floats, digits: int) -> Floats:
    return np.array([float(f"{value:.{digits}g}") for value in values])
