"""Headerless dumps."""

import warnings
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Capture, check_size
from snaphdr.errors import InputError
from snaphdr.parallel import bands, thread_map

Packing = Literal["none", "mipi", "msb", "lsb"]
ByteOrder = Literal["little", "big"]


@dataclass(frozen=True)
class DumpFormat:
    """How a frame lies in a file that has no header.

    Attributes:
        width: In pixels.
        height: In pixels.
        bits: Of each code.
        packing: "none" gives each code 1, 2 or 4 bytes. "mipi" is CSI-2's RAW10, RAW12 or RAW14. "msb" and "lsb"
            are unbroken streams of bits that start at a byte's high end (as in TIFF) or low end (as in GenICam).
        stride: Bytes from one row to the next, where rows are padded.
        offset: Bytes before the first row.
        byte_order: Of unpacked codes.
        shift: Unused low bits of unpacked codes, such as 6 for 10 bits at the top of 16.
    """

    width: int
    height: int
    bits: int = 16
    packing: Packing = "none"
    stride: int | None = None
    offset: int = 0
    byte_order: ByteOrder = "little"
    shift: int = 0

    def __post_init__(self) -> None:
        for name, least in (("width", 1), ("height", 1), ("bits", 1), ("offset", 0), ("shift", 0)):
            if not isinstance(value := getattr(self, name), Integral) or value < least:
                raise InputError(f"the dump's {name} is {value!r}. Give a whole number of {least} or more.")
        check_size("dump", self.height, self.width)
        for name, choices in (("packing", get_args(Packing)), ("byte_order", get_args(ByteOrder))):
            if getattr(self, name) not in choices:
                raise InputError(f"the dump's {name} is {getattr(self, name)!r}. Give one of {', '.join(choices)}.")
        if self.bits + self.shift > 32:
            raise InputError(f"{self.bits} bits with a shift of {self.shift} do not fit 32 bits. Give smaller values.")
        if self.packing == "mipi" and self.bits not in (10, 12, 14):
            raise InputError(f"MIPI packing has 10, 12 or 14 bits, not {self.bits}. Give the bit depth.")
        if self.packing != "none" and (self.shift or self.byte_order == "big" or self.bits > 16):
            raise InputError("packed codes have at most 16 bits, and no shift or byte order. Leave those out.")
        if self.stride is not None and not (isinstance(self.stride, Integral) and self.stride >= self.row_bytes):
            raise InputError(f"the stride is {self.stride}, but a row takes {self.row_bytes} bytes. Give it in bytes.")

    @property
    def _group(self) -> tuple[int, int]:
        """The pixels that share a whole number of bytes, and that number."""
        if self.packing == "none":
            return 1, next(size for size in (1, 2, 4) if self.bits + self.shift <= 8 * size)
        pixels = 8 // int(np.gcd(self.bits, 8))
        return pixels, pixels * self.bits // 8

    @property
    def row_bytes(self) -> int:
        """The bytes that hold a row's pixels."""
        pixels, size = self._group
        return -(-self.width * self.bits // 8) if self.packing in ("msb", "lsb") else -(-self.width // pixels) * size

    @property
    def file_bytes(self) -> int:
        return self.offset + self.height * (self.stride or self.row_bytes)


def read_dump(path: Path, dump: DumpFormat) -> Capture:
    _check_length(path, dump)
    stride = dump.stride or dump.row_bytes
    dtype = np.uint32 if dump.bits > 16 else np.uint16
    mosaic = np.empty((dump.height, dump.width), dtype)

    def band(rows: slice) -> int:
        count = rows.stop - rows.start
        length = (count - 1) * stride + dump.row_bytes
        data = np.fromfile(path, np.uint8, length, offset=dump.offset + rows.start * stride)
        codes = _unpack(np.ndarray((count, dump.row_bytes), np.uint8, data, strides=(stride, 1)), dump)
        mosaic[rows] = codes
        return int(codes.max())

    white = 2**dump.bits - 1
    if (largest := max(thread_map(band, bands(mosaic.shape)))) > white:
        raise InputError(
            f"{path}: it holds the code {largest}, but {dump.bits} bits end at {white}. "
            "Check the bit depth, the byte order and the shift."
        )
    return Capture(mosaic, str(path), white=float(white))


def _check_length(path: Path, dump: DumpFormat) -> None:
    """A wrong width or stride gives a sheared picture, so spare bytes pass only once the stride is stated."""
    size, stride = path.stat().st_size, dump.stride or dump.row_bytes
    spare = size - dump.file_bytes
    layout = f"{dump.height} rows of {stride:,} bytes" + (f" after {dump.offset:,}" if dump.offset else "")
    mismatch = f"{path}: the file has {size:,} bytes, but {layout} take {dump.file_bytes:,}."
    if spare + stride - dump.row_bytes < 0:  # The last row needs no padding.
        raise InputError(f"{mismatch} Check the size, bit depth and packing, or copy the file again.")
    if spare > 0 and dump.stride is None:
        padded = f" If its rows are padded, give a stride of {stride + spare // dump.height}."
        raise InputError(
            f"{mismatch} Check the size, bit depth, packing and offset.{padded if spare % dump.height == 0 else ''}"
            f" To ignore the rest of the file, give a stride of {stride}."
        )
    if spare >= stride:
        warnings.warn(f"{mismatch} The rest is ignored.", stacklevel=4)


def _unpack(rows: NDArray[np.uint8], dump: DumpFormat) -> NDArray[Any]:
    """(n, width) codes from (n, row_bytes) bytes."""
    pixels, size = dump._group
    if dump.packing == "none":
        return rows.view(f"{'<' if dump.byte_order == 'little' else '>'}u{size}") >> dump.shift
    groups = np.pad(rows, ((0, 0), (0, -rows.shape[1] % size))).reshape(len(rows), -1, size)
    codes = np.empty((*groups.shape[:2], pixels), np.uint16)
    for pixel in range(pixels):
        if dump.packing == "mipi":  # Each pixel's high byte, and then all the low bits.
            low = dump.bits - 8
            codes[..., pixel] = _field(groups, 8 * pixel, 8) << low | _field(groups, 8 * pixels + pixel * low, low)
        elif dump.packing == "lsb":
            codes[..., pixel] = _field(groups, pixel * dump.bits, dump.bits)
        else:
            codes[..., pixel] = _field(groups[..., ::-1], (pixels - 1 - pixel) * dump.bits, dump.bits)
    return codes.reshape(len(rows), -1)[:, : dump.width]


def _field(groups: NDArray[np.uint8], start: int, bits: int) -> NDArray[Any]:
    """Bits `start` onwards of each group of bytes, taken as one little-endian number."""
    first, last = start // 8, (start + bits - 1) // 8
    value = groups[..., first].astype(np.uint32)
    for index in range(first + 1, last + 1):
        value |= groups[..., index].astype(np.uint32) << 8 * (index - first)
    return value >> start % 8 & (1 << bits) - 1
