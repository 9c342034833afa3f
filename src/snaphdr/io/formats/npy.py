"""NumPy's array files."""

import math
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from snaphdr.capture import check_size
from snaphdr.errors import InputError
from snaphdr.io.bands import packed
from snaphdr.io.source import check_length
from snaphdr.parallel import bands

# Readers stop at the end of the array, so the settings can follow it.
_SETTINGS = b"\nsnaphdr settings: "


def _read_header(file: BinaryIO) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """The shape, the type and the byte at which the array ends."""
    old = npy_format.read_magic(file) == (1, 0)
    shape, _, dtype = (npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0)(file)
    return shape, dtype, file.tell() + math.prod(shape) * dtype.itemsize


def read(path: Path) -> NDArray[Any]:
    """(H, W) or (H, W, C), also from the (C, H, W) and (1, C, H, W) in which torch keeps images."""
    with path.open("rb") as file:
        shape, dtype, end = _read_header(file)
    if dtype.kind not in "biuf":
        raise InputError(f"{path}: the array holds {dtype}, not plain numbers. Save an integer or float array.")
    size = shape[1:] if len(shape) == 4 and shape[0] == 1 else shape
    channels_first = len(size) == 3 and size[0] in (1, 3) and size[2] > 4
    if len(size) not in (2, 3) or (len(size) == 3 and size[2] > 4 and not channels_first):
        raise InputError(f"{path}: the shape is {shape}, which is not one image. Save each frame as (height, width).")
    check_size(path, *(size[1:] if channels_first else size[:2]))
    check_length(path, end)
    array: NDArray[Any] = np.load(path, allow_pickle=False).reshape(size)
    return np.moveaxis(array, 0, 2) if channels_first else array


def write(file: BinaryIO, array: NDArray[Any], settings: str | None = None) -> None:
    npy_format.write_array_header_1_0(file, {"descr": array.dtype.str, "fortran_order": False, "shape": array.shape})
    file.writelines(packed(array[rows]).data for rows in bands(array.shape))
    if settings is not None:
        file.write(_SETTINGS + settings.encode())


def read_settings(path: Path) -> str | None:
    with path.open("rb") as file:
        file.seek(_read_header(file)[2])
        return file.read().decode() if file.read(len(_SETTINGS)) == _SETTINGS else None
