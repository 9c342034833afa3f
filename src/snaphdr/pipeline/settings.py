"""Everything that decides what becomes of a frame."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Mask
from snaphdr.color import ACES, REC709, REC2020, Chromaticities
from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.io import DumpFormat, read_mask
from snaphdr.methods import Method
from snaphdr.methods.method import ModelChoice
from snaphdr.pipeline.balance import parse_balance
from snaphdr.pipeline.formats import PICTURE_FORMATS, check_exposure, parse_format
from snaphdr.sensor import PRESETS, Sensor, parse_colors

CAMERA_DENOISE = 0.6
"""The default strength for files with a camera's colour data, in which 1 looks waxy. Other mosaics get 1."""

COLOR_SPACES: dict[str, Chromaticities | None] = {"camera": None, "srgb": REC709, "rec2020": REC2020, "aces": ACES}


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """How to develop frames. The defaults suit camera files: what is not given is measured, or read from the file.

    Attributes:
        sensor: A sensor, a preset's name or a sensor file.
        colors: The colour pattern, such as "RGGB" or "quad-GRBG", in place of the file's.
        black: The code for no light.
        white: The code that stands for 1.0.
        dump: The geometry of files without a header.
        fix_defects: Find hot and dead pixels, and fill in those and the ones that the file lists.
        fix_stripes: Correct row and column offsets.
        defects: More pixels to fill in: an (H, W) mask over the mosaic, or its file.
        method: As in `reconstruct`, or with its model, as in "demosaic:menon".
        model: As in `reconstruct`.
        denoise: From 0 to 1. By default `CAMERA_DENOISE` for camera files, and otherwise 1.
        correction: As in `reconstruct`.
        device: "cpu" or "cuda".
        wb: "as-shot", "auto", "none", or multipliers for R, G and B. By default as shot, or else estimated; a file
            without colour data, and the colour space "camera", are balanced only when this is given.
        color_space: "camera", "srgb" (linear), "rec2020" or "aces". By default "srgb" where the file has a matrix.
        lens_shading: Apply the file's gain maps.
        format: One of `formats.SUFFIXES`; by default that of the output's suffix. For "dng", white balance, matrix,
            lens shading and orientation are left to the editor.
        full_float: Write 32-bit floats to EXR and DNG, in place of halves and 16-bit integers.
        remosaic: Write a DNG as a Bayer mosaic, as cr2hdr does, in place of linear RGB.
        compress: Compress a linear 16-bit DNG without loss, as the other kinds always are.
        exposure: Stops by which a picture (PNG, JPEG, Ultra HDR) is made brighter.
    """

    sensor: Sensor | PathLike | None = None
    colors: str | Sequence[str] | None = None
    black: float | None = None
    white: float | None = None
    dump: DumpFormat | None = None
    fix_defects: bool = True
    fix_stripes: bool = True
    defects: NDArray[Any] | PathLike | None = None
    method: str = "network"
    model: ModelChoice = None
    denoise: float | None = None
    correction: bool = True
    device: str = "cpu"
    wb: str | Sequence[float] | None = None
    color_space: str | None = None
    lens_shading: bool = True
    format: str | None = None
    full_float: bool = False
    remosaic: bool = False
    compress: bool = False
    exposure: float = 0.0

    def __post_init__(self) -> None:
        for name, parse in ("colors", parse_colors), ("wb", parse_balance), ("format", parse_format):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, parse(value))
        for name in ("black", "white"):
            if (level := getattr(self, name)) is not None and not math.isfinite(level):
                raise InputError(f"{name} is {level}. Give a code, such as 2048.")
        if self.color_space is not None and self.color_space not in COLOR_SPACES:
            raise InputError(f"color space {self.color_space!r} is not known. Give {', '.join(COLOR_SPACES)}.")
        check_exposure(self.exposure)
        self.reconstruction()
        if self.format is not None:
            self._check_format()

    def _check_format(self) -> None:
        """Refuse what the format would silently ignore."""
        picture = self.format in PICTURE_FORMATS
        spaces = ("camera",) if self.format == "dng" else ("camera", "srgb") if picture else COLOR_SPACES
        if self.color_space not in (None, *spaces):
            raise InputError(f"{self.format} cannot hold {self.color_space}. Leave --color-space out, or write EXR.")
        for name in ("remosaic", "compress"):
            if getattr(self, name) and self.format != "dng":
                raise InputError(f"--{name} is for DNG outputs, not {self.format}. Leave it out.")
        if self.full_float and (picture or self.format == "hdr"):
            raise InputError(f"{self.format} holds no 32-bit floats. Leave --float out, or write EXR, TIFF or DNG.")
        if self.exposure and not picture:
            raise InputError(f"--exposure is for PNG and JPEG pictures; {self.format} keeps its scale. Leave it out.")

    def reconstruction(self, from_camera: bool = False) -> Method:
        """The method for a camera's file, or for another mosaic."""
        named = Method.parse(self.method)
        denoise = self.denoise if self.denoise is not None else CAMERA_DENOISE if from_camera else 1.0
        correction = self.correction and named.correction
        return Method(named.method, self.model or named.model, denoise, correction, self.device)

    def given_sensor(self) -> Sensor | None:
        return None if self.sensor is None else Sensor.load(self.sensor)

    def given_defects(self) -> Mask | None:
        if isinstance(self.defects, str | os.PathLike):
            return read_mask(self.defects)
        return None if self.defects is None else np.asarray(self.defects, bool)

    def files(self) -> dict[str, Path]:
        """The fields that name a file, with its absolute path."""
        names = {"sensor": self.sensor, "defects": self.defects, "model": self.reconstruction().model}
        built_in = *PRESETS, "default", "fast", "paper"
        return {
            field: Path(name).absolute()
            for field, name in names.items()
            if isinstance(name, str | Path) and name not in built_in and Path(name).is_file()
        }

    def checked(self) -> Settings:
        """These settings with the sensor loaded and absolute paths, for any process. Raises for what is unusable."""
        sensor = self.given_sensor()
        self.reconstruction().check()
        return replace(self, **{**self.files(), "sensor": sensor})  # type: ignore[arg-type]
