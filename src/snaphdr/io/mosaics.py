"""Mosaics in plain image files, which say nothing of their colours."""

import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snaphdr.capture import Capture, Mosaic, as_mosaic
from snaphdr.errors import InputError, OutputError
from snaphdr.files import PathLike
from snaphdr.io.dng.write import write_raw
from snaphdr.io.formats import netpbm, npy, png, tiff
from snaphdr.io.output import suffix_of, writing
from snaphdr.io.source import reading
from snaphdr.sensor import Sensor

MOSAIC_SUFFIXES = (".npy", ".png", ".pgm", ".tif", ".tiff", ".dng")

_LARGEST_FRACTION = 2  # Floats above this are codes, not fractions of white.


def read_plane(path: Path, kind: str | None) -> tuple[NDArray[Any], int | None] | None:
    """The stored (H, W) or (H, W, C) values and the largest code that the header allows; None for other formats."""
    with reading(path, f"{kind} file"):
        if kind == "npy":
            return npy.read(path), None
        if kind == "PNG":
            return png.read(path), None
        if kind == "PGM":
            return netpbm.read_pgm(path)
        if kind == "PFM":
            return netpbm.read_pfm(path), None
        if kind == "TIFF":
            with tiff.pages_of(path) as pages:
                page = tiff.main_page(path, pages)
                pixels = tiff.read_page(path, page)
            return pixels, 2**page.bitspersample - 1 if pixels.dtype.kind == "u" else None
    return None


def plane_as_capture(path: Path, stored: NDArray[Any], largest: int | None) -> Capture:
    """A capture from the result of `read_plane`."""
    if stored.ndim == 3 and stored.size:
        grey, *others = np.moveaxis(stored, 2, 0)
        if len(others) % 2 and others[-1].min() == others[-1].max():  # An alpha channel that says nothing.
            others.pop()
        if not all(np.array_equal(grey, other, equal_nan=True) for other in others):
            raise InputError(
                f"{path}: this is a colour image with {stored.shape[2]} channels, but a mosaic has one value a pixel. "
                "Give the raw frame, before demosaicking or splitting into planes."
            )
        stored = grey
    mosaic = as_mosaic(stored, path)
    mosaic = np.ascontiguousarray(mosaic, _working_type(mosaic))
    white = _white_of_type(mosaic)
    # A maxval or bit depth below the type's own is a statement about the sensor.
    stated = largest is not None and largest < white
    return Capture(as_mosaic(mosaic, path), str(path), white=float(min(largest or white, white)), white_stated=stated)


def _working_type(mosaic: Mosaic) -> np.dtype[Any]:
    """NumPy's default int64 and float64 say nothing about a sensor, and take four times the memory."""
    if mosaic.dtype.kind == "f":
        return np.dtype(np.float32)
    if mosaic.itemsize > 2 and mosaic.dtype.name != "uint32" and mosaic.min() >= 0 and mosaic.max() <= 65535:
        return np.dtype(np.uint16)
    return mosaic.dtype.newbyteorder("=")


def _white_of_type(mosaic: Mosaic) -> int:
    if mosaic.dtype.kind == "u" or (mosaic.dtype.kind == "i" and mosaic.itemsize <= 2):
        return min(int(np.iinfo(mosaic.dtype).max), 2**32 - 1)
    top = mosaic.max()
    return 1 if mosaic.dtype.kind == "f" and top <= _LARGEST_FRACTION else 65535 if top <= 65535 else 2**32 - 1


def write_mosaic(path: PathLike, mosaic: ArrayLike, sensor: Sensor | PathLike, *, settings: str | None = None) -> None:
    """Write (H, W) codes, unscaled, in the format that the suffix names, replacing any file at `path`.

    PNG has 8 bits for a sensor whose codes fit them, and otherwise 16. A DNG states the colours and the black and
    white levels, and nothing of the exposures.
    """
    suffix = suffix_of(path, MOSAIC_SUFFIXES)
    mosaic, sensor = as_mosaic(mosaic, path), Sensor.load(sensor)
    if suffix == ".dng":
        write_raw(path, mosaic, sensor, settings)
        return
    with writing(path) as file:
        if suffix == ".npy":
            npy.write(file, mosaic, settings)
        elif suffix in (".tif", ".tiff"):
            tiff.write(file, mosaic.astype(mosaic.dtype.newbyteorder("="), copy=False), settings=settings)
        else:
            top = max(math.ceil(sensor.white.max()), math.ceil(mosaic.max()))
            if top > 65535 or mosaic.min() < 0 or (mosaic.dtype.kind == "f" and (mosaic % 1).any()):
                raise OutputError(f"{path}: this format holds only whole codes from 0 to 65535. Write npy or TIFF.")
            if suffix == ".pgm":
                netpbm.write_pgm(file, mosaic, top, settings)
            else:
                file.write(png.encode(mosaic.astype(np.uint8 if top < 256 else np.uint16, copy=False), settings))
