"""The order of trust: what the user gives, then what the frames show, then what their files state."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from snaphdr.calibration.combination import combine, matching_phase
from snaphdr.calibration.layout import UndecidedError
from snaphdr.calibration.measurement import measure, with_measured_clip
from snaphdr.calibration.phase import best_phase
from snaphdr.calibration.report import Calibration, Source
from snaphdr.calibration.sampling import PATCHES, Sample, take_sample
from snaphdr.calibration.verification import (
    clip_contradiction,
    colors_contradiction,
    gains_contradiction,
    levels_contradiction,
)
from snaphdr.capture import Capture
from snaphdr.errors import CalibrationError, InputError
from snaphdr.files import PathLike
from snaphdr.sensor import TILE_FIELDS, Sensor


def calibrate(
    captures: Capture | Sequence[Capture],
    *,
    sensor: Sensor | PathLike | None = None,
    colors: str | Sequence[str] | None = None,
    black: ArrayLike | None = None,
    white: float | None = None,
) -> Calibration:
    """Find the sensor of one frame, or of several that were shot with the same settings.

    Args:
        captures: The frames. Their exposures may lie at different phases; the result has that of the first that tells.
        sensor: A sensor, preset or sensor file to check against the frames and then use. Only a clip level that it
            does not give is measured.
        colors: The colour pattern, such as "RGGB" or "quad-GRBG". It overrides both the file's and `sensor`'s.
        black: A black level or a tile of them, likewise.
        white: The code that stands for 1.0, likewise.

    Raises:
        CalibrationError: The frames cannot tell what the sensor is, or contradict the given one.
    """
    frames = [captures] if isinstance(captures, Capture) else list(captures)
    if not frames:
        raise InputError("there is no frame to calibrate. Give at least one.")
    given = {
        name: value for name, value in (("colors", colors), ("black", black), ("white", white)) if value is not None
    }
    if sensor is not None:
        return _check_given(frames, _override(Sensor.load(sensor), given), trust_colors=colors is not None)
    return _measure_all(frames, given)


def align(capture: Capture, sensor: Sensor) -> Sensor:
    """`sensor` with its exposures at this frame's phase. Gains, levels and noise are held.

    A frame that cannot tell, such as a black one, keeps the sensor's phase.

    Raises:
        CalibrationError: The frame was plainly shot with other exposures.
    """
    sample = take_sample(capture.mosaic, sensor.channels, sensor.period, count=PATCHES // 4)
    aligned = best_phase(sample, sensor)
    if reason := levels_contradiction(capture, sample, aligned) or gains_contradiction(sample, aligned):
        raise CalibrationError(
            f"{capture.name}: this frame does not fit the clip's sensor: {reason}. Reconstruct it on its own."
        )
    return aligned


def _override(sensor: Sensor, given: dict[str, Any]) -> Sensor:
    follows_white = "white" in given and np.array_equal(sensor.cell("clip"), sensor.cell("white"))
    return replace(sensor, **given, **({"clip": given["white"]} if follows_white else {})) if given else sensor


def _sample(capture: Capture, sensor: Sensor, patches: int) -> Sample:
    return take_sample(capture.mosaic, sensor.channels, sensor.period, count=patches, brightest=patches // 2)


def _check_given(frames: list[Capture], sensor: Sensor, *, trust_colors: bool) -> Calibration:
    sources: dict[str, Source] = dict.fromkeys(("colors", *TILE_FIELDS), "given")
    clip_given = not np.array_equal(sensor.cell("clip"), sensor.cell("white"))
    results = []
    for frame in frames:
        sample = _sample(frame, sensor, PATCHES // 2)
        own = best_phase(sample, sensor) if len(frames) > 1 else sensor
        reason = (
            colors_contradiction(own, None if trust_colors else frame.colors)
            or levels_contradiction(frame, sample, own)
            or gains_contradiction(sample, own)
            or (clip_given and clip_contradiction(sample, own))
        )
        if reason:
            raise CalibrationError(
                f"{frame.name}: the frame contradicts the given sensor: {reason}. {_other_phase(sample, own)}"
                "Correct the sensor, or leave it out to have it measured."
            )
        result = Calibration(own, sources)
        results.append(result if clip_given else with_measured_clip(result, sample))
    return _join(frames, results)


def _other_phase(sample: Sample, sensor: Sensor) -> str:
    other = best_phase(sample, sensor)
    if other == sensor or gains_contradiction(sample, other):
        return ""
    return f"Its exposures fit at another phase, gains = {other.to_dict()['gains']}, which --clip finds. "


def _measure_all(frames: list[Capture], given: dict[str, Any]) -> Calibration:
    patches = max(PATCHES // 2, PATCHES // len(frames))
    told, results, failures = [], [], []
    for frame in frames:
        try:
            results.append(measure(frame, _stated(frame, given), patches))
            told.append(frame)
        except UndecidedError as reason:
            failures.append((frame.name, reason))
    if not results:
        raise CalibrationError(
            "{}: the frame cannot tell how it was exposed: {}. Give a sensor file with --sensor; "
            "`snaphdr inspect --save` writes one from a well-lit frame.".format(*failures[0])
        )
    result = _join(told, results)
    return replace(result, notes=(*result.notes, *(f"{name} was left out: {reason}." for name, reason in failures)))


def _join(frames: list[Capture], results: list[Calibration]) -> Calibration:
    first, aligned = results[0], [results[0]]
    for frame, result in zip(frames[1:], results[1:], strict=True):
        sensor = matching_phase(result.sensor, first.sensor)
        differing = [name for name in ("colors", "white") if result.to_dict()[name] != first.to_dict()[name]]
        if sensor is None or differing:
            name = differing[0] if differing else "gains"
            raise CalibrationError(
                f"{frame.name}: it has {name} = {result.to_dict()[name]}, but {frames[0].name} has "
                f"{first.to_dict()[name]}. Calibrate together only frames that were shot with the same settings."
            )
        aligned.append(replace(result, sensor=sensor))
    return combine(aligned) if len(aligned) > 1 else first


def _stated(capture: Capture, given: dict[str, Any]) -> Calibration:
    """What is known before measuring."""
    values: dict[str, Any] = {
        "colors": capture.colors,
        "black": capture.black,
        "white": capture.white if capture.white_stated else None,
    }
    sources: dict[str, Source] = dict.fromkeys(("colors", *TILE_FIELDS), "assumed")
    sources.update({name: "file" for name, value in values.items() if value is not None})
    sources.update(dict.fromkeys(given, "given"))
    values.update(given)
    if values["colors"] is None:
        raise CalibrationError(
            f"{capture.name}: the file states no colour pattern, and pixels alone cannot tell red from blue. "
            "Give --colors, such as RGGB or quad-RGGB, or a sensor file with --sensor."
        )
    if values["white"] is None:
        values["white"] = capture.white
    sources["clip"] = sources["white"] if sources["white"] == "file" else "assumed"
    try:
        sensor = Sensor(
            values["colors"], black=0 if values["black"] is None else values["black"], white=values["white"]
        )
    except InputError as error:
        raise InputError(f"{capture.name}: {error}") from None
    return Calibration(sensor, sources)
