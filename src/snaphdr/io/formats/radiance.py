"""Radiance pictures (Ward, "The RADIANCE File Formats")."""

import re
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Image, check_size
from snaphdr.color import Chromaticities
from snaphdr.io.bands import encode_each, packed
from snaphdr.parallel import bands

_XYZ = (1, 0, 0, 1, 0, 0, 1 / 3, 1 / 3)
_HEADER = re.compile(rb"(.*?\n)\r?\n([-+])([XY]) +(\d+) +([-+])(?!\3)[XY] +(\d+)[ \r]*\n", re.DOTALL)
_MAX_HEADER = 1 << 20
_SETTINGS = "# snaphdr settings: "
_SETTINGS_WIDTH = 80  # Widely copied readers take header lines of at most 127 characters.


def _read_header(path: Path) -> re.Match[bytes]:
    with path.open("rb") as file:
        header = _HEADER.match(file.read(_MAX_HEADER))
    if not header:
        raise ValueError("the header states no size")
    return header


def _values(header: re.Match[bytes], name: bytes) -> list[NDArray[np.float64]]:
    """The numbers of each line that sets `name`. Indented lines are only the history of the picture's inputs."""
    return [np.array(line.split(), float) for line in re.findall(rb"^%b=(.*)" % name, header[1], re.MULTILINE)]


def read(path: Path) -> tuple[NDArray[Any], Chromaticities | None]:
    """(H, W, 3) with the header's exposure undone, and the primaries if they are stated."""
    header = _read_header(path)
    _, line_sign, line_axis, lines, pixel_sign, pixels = header.groups()
    lines, pixels = int(lines), int(pixels)
    check_size(path, *((lines, pixels) if line_axis == b"Y" else (pixels, lines)))
    data = path.read_bytes()[header.end() :]
    run_lengths = 8 <= pixels < 32768 and data[:4] == b"\2\2" + pixels.to_bytes(2)
    if len(data) < lines * (pixels // 16 if run_lengths else 4 * pixels):
        raise ValueError("there is too little pixel data")
    image = np.empty((lines, pixels, 3), np.float32)
    imagecodecs.rgbe_decode(data, header=False, rle=run_lengths, out=image)

    for factor in _values(header, b"EXPOSURE") + _values(header, b"COLORCORR"):
        if not ((factor > 0) & (factor < np.inf)).all():
            raise ValueError(f"the header states an exposure of {factor}")
        if (factor != 1).any():
            image /= factor.astype(np.float32)
    y_sign, x_sign = (line_sign, pixel_sign) if line_axis == b"Y" else (pixel_sign, line_sign)
    image = image if line_axis == b"Y" else image.swapaxes(0, 1)
    image = image[:: 1 if y_sign == b"-" else -1, :: 1 if x_sign == b"+" else -1]

    if re.search(rb"^FORMAT=\s*32-bit_rle_xyze", header[1], re.MULTILINE):
        return image, _XYZ
    # Photoshop states eight zeros.
    primaries = [values for values in _values(header, b"PRIMARIES") if values.any()]
    return image, tuple(primaries[-1]) if primaries else None


def write(
    file: BinaryIO, image: Image, chromaticities: Chromaticities | None, settings: str | None, pixel_aspect: float
) -> None:
    """The format has no sign, so negative values become 0."""
    lines = ["#?RADIANCE"]
    if settings is not None:
        text = quote(settings, safe='{}[]:,"')
        lines += [_SETTINGS + text[i : i + _SETTINGS_WIDTH] for i in range(0, len(text) or 1, _SETTINGS_WIDTH)]
    if chromaticities is not None:
        lines.append("PRIMARIES=" + " ".join(f"{value:.6g}" for value in chromaticities))
    if pixel_aspect != 1:
        lines.append(f"PIXASPECT={1 / pixel_aspect:.6g}")  # Radiance counts height over width.
    lines += ["FORMAT=32-bit_rle_rgbe", "", f"-Y {image.shape[0]} +X {image.shape[1]}", ""]
    file.write("\n".join(lines).encode())

    def encode(rows: slice) -> bytes | bytearray:
        band = np.clip(packed(image[rows]), 0, 1e38)
        # The codec's own buffer is too small for noise, which run lengths make larger.
        return imagecodecs.rgbe_encode(band, header=False, rle=True, out=2 * band.size + 16 * len(band))

    file.writelines(encode_each(encode, bands(image.shape)))


def read_settings(path: Path) -> str | None:
    parts = re.findall(f"^{_SETTINGS}(.*)", _read_header(path)[1].decode("latin-1"), re.MULTILINE)
    return unquote("".join(parts)) if parts else None
