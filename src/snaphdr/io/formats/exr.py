"""OpenEXR."""

import io
import mmap
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import OpenEXR
from numpy.typing import NDArray

from snaphdr.capture import MAX_PIXELS, Image, Metadata, check_size
from snaphdr.color import REC709, Chromaticities, rgb_to_xyz
from snaphdr.errors import InputError
from snaphdr.io.bands import encode_each, packed
from snaphdr.io.muting import decoding
from snaphdr.io.source import check_length
from snaphdr.parallel import bands

_SETTINGS = "snaphdr:settings"
_DATA_WINDOW = b"dataWindow\0box2i\0\x10\0\0\0"
_PIZ_ROWS = 32
_MOST_EXPANSION = 1 << 17  # Values from one byte; more than any compression reaches on a black image.
_TILED, _MULTIPART = 0x200, 0x1000


def _header_end(data: bytes | mmap.mmap, position: int) -> int:
    """Walk over a header's attributes, each a name, a type, a size and a value, past the zero that ends them."""
    while data[position]:
        name, kind, rest = data[position : position + 520].split(b"\0", 2)
        position += len(name) + len(kind) + 6 + int.from_bytes(rest[:4], "little")
    return position + 1


def _check_whole(path: Path) -> None:
    """Refuse a file that ends before its last chunk. The library would only print warnings, on standard output."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        flags, position = struct.unpack_from("<I", data, 4)[0], _header_end(data, 8)
        if flags & _MULTIPART:
            while data[position]:
                position = _header_end(data, position)
            position += 1
        first = last = struct.unpack_from("<Q", data, position)[0]
        while position < first:  # The table of offsets runs up to the first chunk.
            (offset,) = struct.unpack_from("<Q", data, position)
            first, last, position = min(first, offset), max(last, offset), position + 8
        if first < position:
            raise ValueError("its table of chunks is unfinished")
        # The chunk's size follows its part, if there are several, and its row or its four tile coordinates.
        last += (4 if flags & _MULTIPART else 0) + (16 if flags & _TILED else 4)
        check_length(path, last + 4)
        check_length(path, last + 4 + struct.unpack_from("<I", data, last)[0])


def _read_headers(path: Path) -> list[dict[str, Any]]:
    with path.open("rb") as file, decoding():
        return [dict(part.header) for part in OpenEXR.File(file, header_only=True).parts]


def _window(header: dict[str, Any], name: str) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first (row, column) of a window, and the one past its last."""
    first, last = np.array(header[name], np.int64)[:, ::-1]
    return first, last + 1


def _color_channels(header: dict[str, Any]) -> list[str]:
    """The names of R, G and B, or of luminance and chroma, in the main layer or else in the first that has them."""
    names = {channel.name.upper(): channel.name for channel in header["channels"]}
    layers = sorted({name[: name.rfind(".") + 1] for name in names}, key=lambda x: (x != "", "COMBINED" not in x, x))
    wanted = [[layer + letter for letter in "RGB"] for layer in layers]
    wanted[1:1] = [["Y", "RY", "BY"], ["Y"]]
    return next(([names[name] for name in group] for group in wanted if set(group) <= set(names)), [])


def read(path: Path) -> tuple[NDArray[Any], Chromaticities | None]:
    """(H, W, 3) over the display window of the first part that has colour, and its primaries."""
    _check_whole(path)
    headers = _read_headers(path)
    if any(header["type"] in (OpenEXR.deepscanline, OpenEXR.deeptile) for header in headers):
        raise InputError(f"{path}: this is a deep image, with a list of samples in each pixel. Flatten it first.")
    samples = 0
    for header in headers:
        for name in ("displayWindow", "dataWindow"):
            first, end = _window(header, name)
            check_size(path, *(end - first))
        samples += int(np.prod(end - first)) * len(header["channels"])
    if samples > 4 * MAX_PIXELS:
        raise InputError(
            f"{path}: its parts and layers hold {samples:,} values, too many. Save the colour layer alone."
        )
    if samples > _MOST_EXPANSION * path.stat().st_size:
        raise ValueError("there is too little pixel data")
    index = next((i for i, header in enumerate(headers) if _color_channels(header)), None)
    if index is None:
        found = ", ".join(repr(channel.name) for channel in headers[0]["channels"][:8])
        raise InputError(f"{path}: the channels are {found}. Save the image with R, G and B, or with Y.")

    with path.open("rb") as file, decoding():
        parts = OpenEXR.File(file, separate_channels=True).parts
    if len(parts) < len(headers):  # The library skips a part that it cannot read.
        raise ValueError("its pixels cannot be decoded")
    header, names = headers[index], _color_channels(headers[index])
    planes = [_full_size(parts[index].channels[name]) for name in names]
    if names[0].upper() == "Y":
        planes = _from_luminance(planes, header.get("chromaticities", REC709))

    (origin, end), (data_origin, data_end) = _window(header, "displayWindow"), _window(header, "dataWindow")
    first = np.maximum(origin, data_origin)
    last = np.maximum(np.minimum(end, data_end), first)
    target, source = (tuple(map(slice, first - corner, last - corner, strict=True)) for corner in (origin, data_origin))
    image = np.zeros((*(end - origin), 3), np.float32)
    for channel, plane in enumerate(planes):
        image[..., channel][target] = plane[source]
    return image, header.get("chromaticities")


def _full_size(channel: Any) -> NDArray[Any]:
    """A channel's pixels, interpolated linearly where it is subsampled."""
    plane: NDArray[Any] = channel.pixels
    for step in (channel.ySampling, channel.xSampling):
        if step > 1:
            before, phase = np.divmod(np.arange(len(plane) * step), step)
            weight = (phase / step).astype(np.float32)[:, None]
            plane = plane[before] * (1 - weight) + plane.take(before + (phase > 0), axis=0, mode="clip") * weight
        plane = plane.T
    return plane


def _from_luminance(planes: list[NDArray[Any]], chromaticities: Chromaticities) -> list[NDArray[Any]]:
    if len(planes) == 1:
        return planes * 3
    luminance = planes[0].astype(np.float32)
    red, blue = (luminance + luminance * chroma for chroma in planes[1:])
    weights = rgb_to_xyz(chromaticities)[1].astype(np.float32)
    return [red, (luminance - weights[0] * red - weights[2] * blue) / weights[1], blue]


def _attributes(metadata: Metadata) -> dict[str, Any]:
    attributes = {
        "pixelAspectRatio": float(metadata.pixel_aspect),
        "cameraModel": metadata.camera,
        "isoSpeed": metadata.iso and float(metadata.iso),
        "expTime": metadata.exposure_time and float(metadata.exposure_time),
        "framesPerSecond": metadata.frame_rate,
    }
    if metadata.timecode:
        code = attributes["timeCode"] = OpenEXR.TimeCode()
        code.frame, code.seconds, code.minutes, code.hours = (
            min(((byte & mask) >> 4) * 10 + (byte & 15), most)
            for byte, mask, most in zip(metadata.timecode, (0x3F, 0x7F, 0x7F, 0x3F), (29, 59, 59, 23), strict=False)
        )
        code.dropFrame = bool(metadata.timecode[0] & 0x40)
    return {name: value for name, value in attributes.items() if value}


def write(
    file: BinaryIO,
    image: Image,
    half: bool,
    chromaticities: Chromaticities | None,
    settings: str | None,
    metadata: Metadata,
) -> None:
    """Write scan lines: halves with PIZ, the fastest method that every reader has, and floats uncompressed.

    The library's Python interface takes only whole images. So each band is encoded as a file of its own, with its
    place as the data window, and the chunks of these files are joined under one header.
    """
    height, width = image.shape[:2]
    chunk_rows = _PIZ_ROWS if half else 1
    header = _attributes(metadata) | {
        "compression": OpenEXR.PIZ_COMPRESSION if half else OpenEXR.NO_COMPRESSION,
        "displayWindow": ((0, 0), (width - 1, height - 1)),
    }
    if chromaticities is not None:
        header["chromaticities"] = tuple(map(float, chromaticities))
    if settings is not None:
        header[_SETTINGS] = settings

    def encode(rows: slice) -> bytes:
        window = {"dataWindow": ((0, rows.start), (width - 1, rows.stop - 1))}
        pixels = packed(image[rows], np.float16 if half else np.float32)
        stream = io.BytesIO()
        OpenEXR.File(header | window, {"RGB": pixels}).write(stream)
        return stream.getvalue()

    slices = bands(image.shape, chunk_rows)
    offsets: list[NDArray[np.int64]] = []
    for rows, band in zip(slices, encode_each(encode, slices), strict=True):
        if not offsets:
            table_start = _header_end(band, 8)
            window_start = band.index(_DATA_WINDOW) + len(_DATA_WINDOW)
            file.write(band[:window_start] + struct.pack("<4i", 0, 0, width - 1, height - 1))
            file.write(band[window_start + 16 : table_start] + bytes(8 * -(-height // chunk_rows)))
        table = np.frombuffer(band, "<i8", -((rows.start - rows.stop) // chunk_rows), table_start)
        offsets.append(table - table[0] + file.tell())
        file.write(memoryview(band)[table[0] :])
    file.seek(table_start)
    file.write(np.concatenate(offsets).astype("<i8").tobytes())


def read_settings(path: Path) -> str | None:
    settings = _read_headers(path)[0].get(_SETTINGS)
    return settings if isinstance(settings, str) else None
