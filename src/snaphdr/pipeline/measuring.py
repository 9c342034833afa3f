"""What is measured on one frame, or once for several: the sensor, the white balance and the tone curve."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snaphdr.calibration import Calibration, align, calibrate
from snaphdr.capture import Capture, Metadata
from snaphdr.color import REC709, ToneCurve, rgb_to_xyz
from snaphdr.errors import CalibrationError, InputError
from snaphdr.files import PathLike
from snaphdr.io import read_capture
from snaphdr.io.dng.metadata import has_auto_balance
from snaphdr.io.mosaics import plane_as_capture
from snaphdr.pipeline.balance import Patches, WhiteBalance, estimate_neutral, patch_colors, stated_neutral
from snaphdr.pipeline.coloring import Coloring, has_color_data
from snaphdr.pipeline.formats import PICTURE_FORMATS
from snaphdr.pipeline.settings import Settings
from snaphdr.sensor import TILE_FIELDS, Sensor

Source = PathLike | Capture | NDArray[Any]
"""A raw file, a frame that has been read, or (H, W) codes."""

_MOST_FRAMES = 8
_MOST_PIXELS = 100_000_000


@dataclass(frozen=True)
class Measurement:
    """What a frame, or a clip as a whole, is developed with.

    Attributes:
        calibration: The sensor, and where each of its values came from.
        balance: None where there is no colour data and none was asked for.
        curve: The tone curve that a clip holds. None lets each picture fit its own.
    """

    calibration: Calibration
    balance: WhiteBalance | None
    curve: ToneCurve | None = None

    def aligned(self, capture: Capture) -> Measurement:
        """The same values at this frame's phase of the exposure pattern."""
        sensor, sources = self.calibration.sensor, self.calibration.sources
        differs = {
            "colors": capture.colors and replace(sensor, colors=capture.colors) != sensor,
            "white": capture.white_stated and not np.isclose(capture.white, sensor.white.mean(), rtol=0.1),
        }
        if other := [name for name in differs if differs[name] and sources[name] == "file"]:
            raise CalibrationError(
                f"{capture.name}: its tags differ from the clip's in {' and '.join(other)}. Reconstruct it on its own."
            )
        return replace(self, calibration=replace(self.calibration, sensor=align(capture, sensor)))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with the sensor file's keys at the top level."""
        table = self.calibration.to_dict() | {"white_balance": self.balance and asdict(self.balance)}
        return table | ({"tone_curve": asdict(self.curve)} if self.curve else {})

    def pack(self) -> dict[str, Any]:
        """What `unpack` needs. Notes are left out, as they may name files."""
        needed = "colors", *TILE_FIELDS, "sources", "white_balance", "tone_curve"
        return {key: value for key, value in self.to_dict().items() if key in needed}

    @classmethod
    def unpack(cls, table: dict[str, Any]) -> Measurement:
        sensor = Sensor(**{key: table[key] for key in ("colors", *TILE_FIELDS)})
        balance, curve = table["white_balance"], table.get("tone_curve")
        return cls(
            Calibration(sensor, table["sources"]),
            balance and WhiteBalance(tuple(balance["multipliers"]), balance["source"]),
            curve and ToneCurve(**curve),
        )


def as_capture(source: Source, settings: Settings) -> Capture:
    if isinstance(source, Capture):
        return source
    if isinstance(source, str | os.PathLike):
        return read_capture(source, settings.dump)
    return plane_as_capture(Path("mosaic"), np.asarray(source), None)


def sample_frames(sources: Sequence[Source], settings: Settings, *, skip_bad: bool = False) -> list[Capture]:
    """A few frames, evenly spread from the first. With `skip_bad`, the next stands in for one that is unreadable."""

    def first_of(run: Iterable[int]) -> list[Capture]:
        for index in run:
            with suppress(*[InputError] * skip_bad):
                return [as_capture(sources[index], settings)]
        return []

    captures = first_of(range(len(sources))) or [as_capture(sources[0], settings)]
    count = min(len(sources), _MOST_FRAMES, max(1, _MOST_PIXELS // captures[0].mosaic.size))
    for run in np.array_split(range(len(sources)), count)[1:]:
        captures += first_of(run)
    return captures


def measure(captures: Sequence[Capture], settings: Settings, *, clip: bool = False) -> Measurement:
    """Calibrate frames together, and settle their white balance. For a `clip`, a given sensor may have any phase."""
    given = settings.given_sensor()
    if clip and given is not None:
        given = align(captures[0], given)
    calibration = calibrate(captures, sensor=given, colors=settings.colors, black=settings.black, white=settings.white)
    sensor, metadata = calibration.sensor, captures[0].metadata

    def patches() -> list[Patches]:
        sensors = [sensor] if len(captures) == 1 else [align(capture, sensor) for capture in captures]
        return [patch_colors(capture.mosaic, own) for capture, own in zip(captures, sensors, strict=True)]

    # cr2hdr too trusts Canon's balance on a Dual ISO frame only where the photographer set it.
    dual_iso = sensor.gains.max() > 1 and (metadata.camera or "").startswith("Canon")
    misled = dual_iso and settings.wb is None and has_auto_balance(metadata)
    balance, notes = None if misled else _stated_balance(captures, settings), []
    if balance is None and (settings.wb is not None or has_color_data(metadata)):
        neutral = estimate_neutral(patches(), sensor, metadata.xyz_to_camera)
        balance = WhiteBalance.of(neutral, "measured") if neutral is not None else _daylight(metadata)
        if misled:
            notes.append("Dual ISO misleads Canon's automatic white balance, so it is estimated. See --wb as-shot.")
        elif settings.wb != "auto":
            notes.append("The file states no usable white balance, so it is estimated. To set one, give --wb R,G,B.")
    if settings.color_space not in (None, "camera") and metadata.xyz_to_camera is None:
        notes.append(
            f"The file has no colour matrix, so the result stays camera RGB and is not {settings.color_space}."
        )

    curve = None
    if clip and settings.format in PICTURE_FORMATS:
        colors = np.concatenate([grid.reshape(-1, 3) for grid in patches()]).clip(max=1)
        colors = colors @ Coloring.of(metadata, balance, settings).matrix.T
        curve = ToneCurve.fit(colors[None]) if len(colors) else ToneCurve()
    return Measurement(replace(calibration, notes=(*calibration.notes, *notes)), balance, curve)


def measure_clip(sources: Sequence[Source], settings: Settings) -> Measurement:
    """What a clip holds. A few unreadable or stray frames are passed over here, and fail when their turn comes."""
    captures = sample_frames(sources, settings, skip_bad=True)
    try:
        return measure(captures, settings, clip=True)
    except CalibrationError:
        kinds: dict[object, list[Capture]] = {}
        for capture in captures:
            with suppress(CalibrationError):
                own = measure([capture], settings, clip=True).calibration
                kind = own.layout, round(own.exposures[-1].ev), own.sensor.colors, own.sensor.white.max()
                kinds.setdefault(kind, []).append(capture)
        if 2 * len(majority := max(kinds.values(), key=len, default=[])) <= len(captures):
            raise
    return measure(majority, settings, clip=True)


def _stated_balance(captures: Sequence[Capture], settings: Settings) -> WhiteBalance | None:
    """The balance that the user gave or, unless an estimate is asked for, the median of those as shot."""
    if isinstance(settings.wb, tuple):
        return WhiteBalance(settings.wb, "given")
    neutrals = [neutral for capture in captures if (neutral := stated_neutral(capture.metadata)) is not None]
    return WhiteBalance.of(np.median(neutrals, axis=0), "file") if neutrals and settings.wb != "auto" else None


def _daylight(metadata: Metadata) -> WhiteBalance:
    """For a frame that is too dark or too clipped to tell."""
    seen = np.ones(3) if metadata.xyz_to_camera is None else metadata.xyz_to_camera @ rgb_to_xyz(REC709).sum(1)
    return WhiteBalance.of(seen if seen.min() > 0 else np.ones(3), "assumed")
