"""PNG."""

import struct
import zlib
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import check_size

_SETTINGS = b"snaphdr settings\0\0\0\0\0"  # An iTXt keyword, then: no compression, language or translation.
_HEADER_END = 33
_MOST_EXPANSION = 1032 * 8  # Deflate's best, on pixels of one bit.


def read(path: Path) -> NDArray[Any]:
    """(H, W) or (H, W, C), uint8 or uint16."""
    data = path.read_bytes()
    width, height = struct.unpack_from(">II", data, 16)
    check_size(path, height, width)
    if width * height > _MOST_EXPANSION * len(data) or b"IEND" not in data[-4096:]:
        raise ValueError("its end is missing")
    return imagecodecs.png_decode(data)


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def encode(pixels: NDArray[Any], settings: str | None = None, *, srgb: bool = False) -> bytes:
    """(H, W) or (H, W, 3), uint8 or uint16."""
    png = imagecodecs.PNG
    # These settings are several times as fast as the defaults, and photographs come out about as small.
    data = imagecodecs.png_encode(np.ascontiguousarray(pixels), 1, strategy=png.STRATEGY.RLE, filter=png.FILTER.SUB)
    chunks = [_chunk(b"sRGB", b"\0")] if srgb else []
    if settings is not None:
        chunks.append(_chunk(b"iTXt", _SETTINGS + settings.encode()))
    return b"".join([data[:_HEADER_END], *chunks, memoryview(data)[_HEADER_END:]])


def read_settings(path: Path) -> str | None:
    with path.open("rb") as file:
        file.seek(_HEADER_END)
        for _ in range(2):
            length, kind = struct.unpack(">I4s", file.read(8))
            if kind == b"iTXt" and length < path.stat().st_size and (text := file.read(length)).startswith(_SETTINGS):
                return text.removeprefix(_SETTINGS).decode()
            file.seek(length + 4, 1)
    return None
