"""Camera makers' raw files, through LibRaw."""

import io
import math
import re
import struct
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Capture, Metadata, check_size
from snaphdr.color import REC709, rgb_to_xyz
from snaphdr.errors import InputError
from snaphdr.io.dng.metadata import describe, positive, usable_crop, usable_matrix
from snaphdr.io.dng.tags import ASCII, RATIONAL, SHORT, Directory, code_of, read_directory
from snaphdr.io.masked import masked_columns
from snaphdr.io.muting import decoding
from snaphdr.io.refusals import DEMOSAICKED, MONOCHROME, rgb_pattern
from snaphdr.sensor import reduce_tile

VENDOR_SUFFIXES = (
    *(".3fr", ".ari", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".erf", ".fff", ".gpr", ".iiq", ".k25", ".kdc", ".mef"),
    *(".mos", ".mrw", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"),
)

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # TIFF's number for each of LibRaw's flips.


def read_vendor(path: Path) -> Capture:
    """Only for files with a raw format's signature: LibRaw guesses a camera for any other from its length."""
    import rawpy

    data = path.read_bytes()
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(data))
            check_size(path, raw.sizes.raw_height, raw.sizes.raw_width)
            with decoding():
                raw.unpack()
            return _capture(path, raw, _first_directory(data))
    except rawpy.LibRawFileUnsupportedError:
        raise InputError(
            f"{path}: LibRaw cannot open this raw file; it is cut short, or its camera or compression is too new. "
            "Copy it again, or convert it with Adobe DNG Converter."
        ) from None
    except rawpy.LibRawIOError, rawpy.LibRawDataError:
        raise ValueError("LibRaw cannot decode its pixels") from None


def _capture(path: Path, raw: Any, first: Directory) -> Capture:
    stored, sizes = raw.raw_image, raw.sizes
    if raw.num_colors == 1 or stored.ndim == 3:
        raise InputError(f"{path}: {MONOCHROME if raw.num_colors == 1 else DEMOSAICKED}")
    top, left = sizes.top_margin, sizes.left_margin
    height, width = raw.raw_pattern.shape
    pattern = np.array([[raw.raw_color(top + y, left + x) for x in range(width)] for y in range(height)])
    colors = rgb_pattern(path, reduce_tile(np.array(list(raw.color_desc.decode()))[pattern]))
    black = reduce_tile(np.array(raw.black_level_per_channel, float)[pattern])

    # LibRaw's pixels die with the file, so both arrays are copies.
    rows, active = stored[top : top + sizes.height], slice(left, left + sizes.width)
    masked = masked_columns(rows, active, math.lcm(len(colors[0]), black.shape[1]), float(black.mean()))
    return Capture(
        rows[:, active].copy(), str(path), colors, black, float(raw.white_level), True, masked, _metadata(raw, first)
    )


def _first_directory(data: bytes) -> Directory:
    """The tags that describe the shot, wherever the format keeps its TIFF structure."""

    def after(signature: bytes) -> Directory:
        found = re.search(signature + rb"(?=II|MM)", data[: 1 << 20])
        try:
            return read_directory(io.BytesIO(data[found.end() :])) if found else Directory()
        except ValueError, OverflowError, struct.error:
            return Directory()

    if data[6:14] == b"HEAPCCDR":  # Canon's CRW has none, but the maker and the model stand near its end.
        first = Directory()
        if names := re.search(rb"(Canon)\0(Canon [ -~]+)\0", data[-(1 << 16) :]):
            first.put("Make", ASCII, names[1].decode())
            first.put("Model", ASCII, names[2].decode())
        return first
    if data[4:8] == b"ftyp":  # Canon's CR3 has a box for each directory.
        parts = {code_of("ExifIFD"): after(b"CMT2"), code_of("GPSIFD"): after(b"CMT4")}
        return Directory(after(b"CMT1") | {code: part for code, part in parts.items() if part})
    return after(rb"(?s)(\A|Exif\0\0|\0TTW.{4})")


def _complete_exif(first: Directory, raw: Any) -> None:
    """Add what LibRaw has found in the maker's own records."""
    exif = first[code_of("ExifIFD")] = first.child("ExifIFD")
    shot = raw.other
    for name, kind, value in (
        ("ISO", SHORT, positive(shot.iso_speed) and min(round(shot.iso_speed), 65535)),
        ("ExposureTime", RATIONAL, positive(shot.shutter_speed)),
        ("FNumber", RATIONAL, positive(shot.aperture) and round(shot.aperture, 1)),
        ("FocalLength", RATIONAL, positive(shot.focal_length)),
        ("DateTimeOriginal", ASCII, shot.timestamp and shot.timestamp.year > 1970 and f"{shot.timestamp:%Y:%m:%d %T}"),
        ("LensModel", ASCII, raw.lens.model),
    ):
        if value and not exif.has(name) and not first.has(name):
            exif.put(name, kind, value)


def _metadata(raw: Any, first: Directory) -> Metadata:
    if hasattr(raw, "other"):  # Not in rawpy 0.25, the last for Intel Macs.
        _complete_exif(first, raw)
    sizes = raw.sizes
    balance = np.array(raw.camera_whitebalance[:3], float)
    top, left = sizes.crop_top_margin - sizes.top_margin, sizes.crop_left_margin - sizes.left_margin
    return replace(
        describe(first),
        xyz_to_camera=_xyz_to_camera(raw),
        neutral=balance[1] / balance if all(map(positive, balance)) else None,
        crop=usable_crop((top, left, sizes.crop_height, sizes.crop_width), (sizes.height, sizes.width)),
        orientation=_ORIENTATIONS[sizes.flip & 7],
        pixel_aspect=positive(sizes.pixel_aspect) or 1.0,
    )


def _xyz_to_camera(raw: Any) -> NDArray[np.float64] | None:
    """From LibRaw's table of cameras or else from the file's own matrix, which takes balanced RGB to sRGB."""
    if usable_matrix(matrix := raw.rgb_xyz_matrix[:3].astype(float)):
        return matrix
    to_srgb, daylight = raw.color_matrix[:, :3].astype(float), np.array(raw.daylight_whitebalance[:3], float)
    if usable_matrix(to_srgb) and all(map(positive, daylight)):
        return np.linalg.inv(rgb_to_xyz(REC709) @ to_srgb * (daylight / daylight[1]))
    return None
