"""PGM and PPM for codes, and PFM for floats."""

import hashlib
import re
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Image, check_size
from snaphdr.io.bands import packed
from snaphdr.io.source import check_length
from snaphdr.parallel import bands

_GAP = rb"(?:\s|#[^\r\n]*+)++"
_HEADER = re.compile(rb"P(.)%b(\d+)%b(\d+)%b([-+.\deE]+)\s" % (_GAP, _GAP, _GAP))
_MAX_HEADER = 1 << 20
_SETTINGS = "# snaphdr settings: "

# PFM has no comments, and common readers reject bytes after the pixels. What is left is the scale: digits past its
# twentieth decimal do not change it even as a double, so they can hold a digest of the settings.
_SCALE = "-1." + "0" * 20


def _read_header(path: Path) -> tuple[str, tuple[int, int, int], str, int]:
    """The format's letter, the shape, the last field (maxval or scale) and the offset of the pixels."""
    with path.open("rb") as file:
        header = _HEADER.match(file.read(_MAX_HEADER))
    if not header:
        raise ValueError("the header is incomplete")
    letter, width, height, last = (field.decode() for field in header.groups())
    check_size(path, int(height), int(width))
    return letter, (int(height), int(width), 3 if letter in "F36" else 1), last, header.end()


def _read_binary(path: Path, dtype: str, shape: tuple[int, int, int], offset: int) -> NDArray[Any]:
    count = shape[0] * shape[1] * shape[2]
    end = offset + count * np.dtype(dtype).itemsize
    check_length(path, end)
    with path.open("rb") as file:
        file.seek(offset - 1)
        # A header written in text mode on Windows ends in two bytes, not one.
        if not (file.read(2) == b"\r\n" and path.stat().st_size > end):
            file.seek(offset)
        return np.fromfile(file, dtype, count).reshape(shape)


def read_pgm(path: Path) -> tuple[NDArray[Any], int]:
    """(H, W, 1 or 3) codes, and the header's maxval."""
    letter, shape, last, offset = _read_header(path)
    if not 0 < (maxval := int(last)) < 65536:
        raise ValueError(f"maxval is {maxval}")
    if letter in "56":
        codes = _read_binary(path, "u1" if maxval < 256 else ">u2", shape, offset)
    else:
        codes = np.fromstring(re.sub(rb"#[^\r\n]*", b"", path.read_bytes()[offset:]), np.uint32, sep=" ").reshape(shape)
    if codes.max() > maxval:
        raise ValueError(f"it holds the code {codes.max()}, above its maxval of {maxval}; PGM is big-endian")
    return codes.astype(np.uint8 if maxval < 256 else np.uint16, copy=False), maxval


def write_pgm(file: BinaryIO, codes: NDArray[Any], maxval: int, settings: str | None) -> None:
    comment = "" if settings is None else f"{_SETTINGS}{quote(settings)}\n"
    file.write(f"P5\n{comment}{codes.shape[1]} {codes.shape[0]}\n{maxval}\n".encode())
    file.writelines(codes[rows].astype("u1" if maxval < 256 else ">u2").tobytes() for rows in bands(codes.shape))


def read_pfm(path: Path) -> NDArray[Any]:
    """(H, W, 1 or 3). The scale gives only the byte order: writers disagree on what its size means."""
    _, shape, scale, offset = _read_header(path)
    return _read_binary(path, "<f4" if float(scale) < 0 else ">f4", shape, offset)[::-1]


def digest(settings: str) -> str:
    """What a PFM file keeps of the settings."""
    return f"{int.from_bytes(hashlib.sha256(settings.encode()).digest()[:12]):029}"


def write_pfm(file: BinaryIO, image: Image, settings: str | None) -> None:
    scale = "-1.0" if settings is None else _SCALE + digest(settings)
    file.write(f"PF\n{image.shape[1]} {image.shape[0]}\n{scale}\n".encode())
    file.writelines(packed(image[::-1][rows], "<f4").data for rows in bands(image.shape))


def read_settings(path: Path) -> str | None:
    with path.open("rb") as file:
        if file.read(3 + len(_SETTINGS)) == f"P5\n{_SETTINGS}".encode():
            return unquote(file.readline(_MAX_HEADER).strip())
    found = re.fullmatch(re.escape(_SCALE) + r"(\d{29})", _read_header(path)[2])
    return found[1] if found else None
