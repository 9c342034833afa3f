"""JPEG pictures, and the marker segments of any JPEG stream."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray

MAX_SIDE = 65500
QUALITY = 95

_COMMENT = 0xFE
_START_OF_SCAN = 0xDA
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SETTINGS = b"snaphdr settings: "
_MOST_CONTENT = 65000


def _segments(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """Each marker and its content, from the start of a stream at the file's position to its first scan."""
    file.seek(2, 1)
    while True:
        lead, marker, length = struct.unpack(">BBH", file.read(4))
        if lead != 0xFF or length < 2:
            raise ValueError("a JPEG marker is missing")
        if marker == _START_OF_SCAN:
            return
        if marker == 0xFF:  # A fill byte.
            file.seek(-3, 1)
        else:
            yield marker, file.read(length - 2)


def sample_count(file: BinaryIO) -> int:
    """How many values the stream at the file's position decodes to."""
    frames = [struct.unpack_from(">xHHB", content) for marker, content in _segments(file) if marker in _FRAMES]
    return max((height * width * components for height, width, components in frames), default=0)


def has_end(file: BinaryIO, offset: int, length: int) -> bool:
    """Whether a stream holds its closing marker, which padding may follow."""
    for tail in (min(length, 64), length):
        file.seek(offset + length - tail)
        if b"\xff\xd9" in file.read(tail):
            return True
    return False


def segment(marker: int, content: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def comments(settings: str | None) -> bytes:
    """The settings as comment segments."""
    if settings is None:
        return b""
    text = settings.encode()
    starts = range(0, len(text) or 1, _MOST_CONTENT)
    return b"".join(segment(_COMMENT, _SETTINGS + text[start : start + _MOST_CONTENT]) for start in starts)


def insertion_point(stream: bytes) -> int:
    """The end of the JFIF segment with which a stream from `encode` has to begin."""
    return 4 + int.from_bytes(stream[4:6])


def insert(stream: bytes, segments: bytes) -> list[bytes | memoryview]:
    """The stream with more segments, in pieces so that it is not copied."""
    end = insertion_point(stream)
    return [stream[:end], segments, memoryview(stream)[end:]]


def encode(picture: NDArray[np.uint8]) -> bytes:
    """(H, W) or (H, W, 3), with colour at full resolution."""
    return bytes(imagecodecs.jpeg8_encode(np.ascontiguousarray(picture), QUALITY, subsampling="444"))


def read_settings(path: Path) -> str | None:
    with path.open("rb") as file:
        texts = [text for marker, text in _segments(file) if marker == _COMMENT and text.startswith(_SETTINGS)]
    return b"".join(text.removeprefix(_SETTINGS) for text in texts).decode() if texts else None
