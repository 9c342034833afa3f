"""TIFF directories, read and written byte for byte.

tifffile decodes pixels well, but it cannot write an EXIF directory and returns only half of a long list of
rationals, so tags are handled here.
"""

import struct
from fractions import Fraction
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from tifffile import DATATYPE, TIFF

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SRATIONAL = 1, 2, 3, 4, 5, 7, 10

# tifffile knows most tags by their names in the specifications.
_CODES = {
    "DefaultScale": 50718,
    "ExifIFD": 34665,
    "ExposureTime": 33434,
    "GPSIFD": 34853,
    "ISO": 34855,
    "LensModel": 42036,
    "WhiteBalance": 41987,
    "CalibrationIlluminant3": 52529,
    "CameraCalibration3": 52530,
    "ColorMatrix3": 52531,
    "ForwardMatrix3": 52532,
    "ColumnInterleaveFactor": 52547,
}
_SUBDIRECTORIES = (_CODES["ExifIFD"], _CODES["GPSIFD"])
# Maker notes, private data and an embedded original: large, and full of offsets that would not survive a move.
_SKIPPED = (37500, 50740, 50828)


def code_of(name: str | int) -> int:
    return name if isinstance(name, int) else _CODES.get(name) or TIFF.TAGS[name]


def _layout(kind: int) -> tuple[int, np.dtype[Any]]:
    """The numbers in each value of a TIFF type (2 for rationals), and their little-endian type."""
    count, letter = tuple(TIFF.DATA_FORMATS[kind])
    return int(count), np.dtype("<B" if letter == "s" else f"<{letter}")


class Tag(NamedTuple):
    """A TIFF type and its values as little-endian bytes."""

    kind: int
    data: bytes


class Directory(dict[int, Any]):
    """Each tag's number, with its `Tag` or, for EXIF and GPS, its own `Directory`."""

    def has(self, name: str) -> bool:
        return code_of(name) in self

    def data(self, name: str) -> bytes:
        tag = self.get(code_of(name))
        return tag.data if isinstance(tag, Tag) else b""

    def text(self, name: str) -> str:
        return self.data(name).split(b"\0")[0].decode(errors="replace").strip()

    def numbers(self, name: str) -> NDArray[np.float64]:
        """The values, with NaN for a rational over 0. Empty where the tag is absent."""
        if not (data := self.data(name)):
            return np.empty(0)
        parts, dtype = _layout(self[code_of(name)].kind)
        with np.errstate(all="ignore"):
            values = np.frombuffer(data, dtype).astype(np.float64)
            return values if parts == 1 else values[::2] / np.where(values[1::2], values[1::2], np.nan)

    def usable(self, name: str, count: int) -> NDArray[np.float64] | None:
        """The values if they are `count` finite numbers. For tags that a frame can do without."""
        values = self.numbers(name)
        return values if len(values) == count and np.isfinite(values).all() else None

    def number(self, name: str, default: float = 0.0) -> float:
        values = self.numbers(name)
        return float(values[0]) if len(values) and np.isfinite(values[0]) else default

    def child(self, name: str) -> Directory:
        found = self.get(code_of(name))
        return found if isinstance(found, Directory) else Directory()

    def only(self, names: str) -> Directory:
        """The tags whose names or numbers stand in a space-separated list."""
        codes = (code_of(int(name) if name.isdigit() else name) for name in names.split())
        return Directory({code: self[code] for code in codes if code in self})

    def put(self, name: str | int, kind: int, values: ArrayLike | bytes | str) -> None:
        if isinstance(values, str):
            data = values.encode(errors="replace") + b"\0"
        elif isinstance(values, bytes):
            data = values
        else:
            parts, dtype = _layout(kind)
            numbers = np.ravel(values).tolist()
            data = np.array(numbers if parts == 1 else [_rational(value) for value in numbers], dtype).tobytes()
        self[code_of(name)] = Tag(kind, data)


def _rational(value: float) -> tuple[int, int]:
    """The nearest fraction whose parts both fit 31 bits."""
    return Fraction(value).limit_denominator(max(1, min(10**7, int(2e9 / (abs(value) + 1))))).as_integer_ratio()


def read_directory(file: BinaryIO, offset: int | None = None, *, children: bool = True) -> Directory:
    """The directory at `offset` of a TIFF or BigTIFF stream, or else its first."""
    size = file.seek(0, 2)
    file.seek(0)
    header = file.read(16)
    order: Literal["<", ">"] = "<" if header[:2] == b"II" else ">"
    big = struct.unpack_from(f"{order}H", header, 2)[0] == 43
    pointer, counter = (struct.Struct(order + letter) for letter in ("QQ" if big else "IH"))
    entry = struct.Struct(f"{order}HH{pointer.format[1]}{pointer.size}s")
    file.seek(pointer.unpack_from(header, pointer.size)[0] if offset is None else offset)
    count = min(counter.unpack(file.read(counter.size))[0], 4096)

    directory, budget = Directory(), 2 * size
    for code, kind, values, data in entry.iter_unpack(file.read(count * entry.size)):
        if code in _SKIPPED or kind not in TIFF.DATA_FORMATS:
            continue
        parts, dtype = _layout(kind)
        if (length := values * parts * dtype.itemsize) > pointer.size:
            start, budget = pointer.unpack(data)[0], budget - length
            if start + length > size or budget < 0:
                raise ValueError(f"tag {code} lies past the end of the file")
            file.seek(start)
            data = file.read(length)
        numbers = np.frombuffer(data[:length], dtype.newbyteorder(order)).astype(dtype)
        if code not in _SUBDIRECTORIES:
            if kind <= DATATYPE.DOUBLE:  # Later types are pointers, or exist only in BigTIFF.
                directory[code] = Tag(kind, numbers.tobytes())
        elif children and len(numbers) == 1:
            try:
                directory[code] = read_directory(file, int(numbers[0]), children=False)
            except ValueError, OverflowError, OSError, struct.error:
                continue  # Editors often break EXIF, and the frame is whole without it.
    return directory


def encode_directory(directory: Directory, offset: int) -> bytes:
    """A little-endian directory and its values, for the even position `offset` of a file."""
    entries, values = [], bytearray()
    values_offset = offset + 2 + 12 * len(directory) + 4
    for code, tag in sorted(directory.items()):
        position = values_offset + len(values)
        if isinstance(tag, Directory):
            entries.append(struct.pack("<HHII", code, LONG, 1, position))
            values += encode_directory(tag, position)
            continue
        parts, dtype = _layout(tag.kind)
        field = tag.data if len(tag.data) <= 4 else struct.pack("<I", position)
        entries.append(struct.pack("<HHI4s", code, tag.kind, len(tag.data) // (parts * dtype.itemsize), field))
        if len(tag.data) > 4:
            values += tag.data + bytes(len(tag.data) % 2)
    return b"".join([struct.pack("<H", len(entries)), *entries, bytes(4), values])
