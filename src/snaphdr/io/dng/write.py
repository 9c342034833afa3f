"""Writing DNG files: merged images for editors, and simulated mosaics."""

import math
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, get_args

import imagecodecs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from snaphdr.capture import Image, Metadata, Mosaic, as_scene
from snaphdr.errors import InputError, OutputError
from snaphdr.files import PathLike
from snaphdr.io.bands import encode_each
from snaphdr.io.dng import opcodes
from snaphdr.io.dng.metadata import to_tags
from snaphdr.io.dng.read import CFA, LINEAR_RAW
from snaphdr.io.dng.tags import ASCII, BYTE, LONG, RATIONAL, SHORT, UNDEFINED, Directory, encode_directory
from snaphdr.io.formats.tiff import settings_tag
from snaphdr.io.output import writing
from snaphdr.parallel import bands
from snaphdr.sensor import Sensor, Tile, reduce_tile

Samples = Literal["uint16", "float16", "float32"]
Window = tuple[slice, slice]

# Room below black keeps the noise of the deepest shadows symmetric, so that it averages to the right colour.
# Only a mosaic gets it: LibRaw, darktable and RawTherapee each mistake the black level of a linear DNG.
_MOSAIC_BLACK = 512
# With white here, halves keep full precision for 28 stops below it, and LibRaw, which rescales values outside
# 4096 to 32767 by the picture's brightest pixel, leaves the scale alone up to twice white.
_FLOAT_WHITE = 16384
_BAYER = np.array([[0, 1], [1, 2]])
_TILE = 256
_UNCOMPRESSED, _LOSSLESS_JPEG, _DEFLATE = 1, 7, 8


def write_dng(
    path: PathLike,
    image: ArrayLike,
    metadata: Metadata | None = None,
    *,
    samples: Samples = "uint16",
    mosaic: bool = False,
    compress: bool | None = None,
    keywords: Sequence[str] = (),
    settings: str | None = None,
) -> None:
    """Write camera RGB as a DNG, replacing any file at `path`.

    Args:
        image: (H, W, 3) over the active area, before white balance, lens shading and orientation. 1.0 is white.
        metadata: Written as tags for the editor to apply.
        samples: "uint16" is dithered and clips at 1.0. The floats keep the deepest shadows and values past 1.0.
        mosaic: Keep one colour of each pixel, as an RGGB mosaic, for programs that open no linear DNG.
        compress: Whether "uint16" is lossless JPEG; by default only a mosaic is. Floats are always deflated.
        keywords: Added to the XMP subject, such as "Dual-ISO".
        settings: Text for `read_settings` and `made_with`.
    """
    if samples not in get_args(Samples):
        raise InputError(f"samples {samples!r} is not known. Give {', '.join(get_args(Samples))}.")
    image, metadata = as_scene(image, path), metadata or Metadata()
    channels = _BAYER if mosaic else None
    tags = to_tags(metadata, image.shape, keywords)
    if metadata.lens_shading is not None:
        tags.put("OpcodeList2", UNDEFINED, opcodes.gain_maps(metadata.lens_shading, image.shape, channels))
    if samples == "uint16":
        black = _MOSAIC_BLACK if mosaic else 0
        _put_layout(tags, channels, np.full((1, 1), black), 65535)
        compression = _LOSSLESS_JPEG if (mosaic if compress is None else compress) else _UNCOMPRESSED
        largest_window = min(image.size, max(image[bands(image.shape, 2)[0]].size, 3 * _TILE**2))
        convert = partial(_dither, black=black, noise=np.random.default_rng(0).random(2 * largest_window, np.float32))
    else:
        _put_layout(tags, channels, np.zeros((1, 1)), _FLOAT_WHITE)
        compression = _DEFLATE
        convert = partial(_to_float, dtype=samples)

    def pixels(window: Window) -> NDArray[Any]:
        return convert(_sample(image[window]) if mosaic else image[window], window)

    _write(path, tags, image, pixels, compression, settings)


def write_raw(path: PathLike, mosaic: Mosaic, sensor: Sensor, settings: str | None) -> None:
    """Write codes as they are, with the sensor's colours and levels and nothing else."""
    whole = mosaic.dtype.kind != "f" and mosaic.min() >= 0 and mosaic.max() < 2**32
    dtype = np.float32 if not whole else np.uint16 if max(mosaic.max(), sensor.white.max()) <= 65535 else np.uint32
    if sensor.black.min() < 0:
        raise OutputError(f"{path}: a DNG cannot state a black level below 0. Write npy or TIFF.")
    tags = Directory()
    for name, text in (("Make", "snaphdr"), ("Model", "simulated sensor"), ("UniqueCameraModel", "simulated sensor")):
        tags.put(name, ASCII, text)
    white = min(math.ceil(sensor.white.max()), 2**32 - 1)
    _put_layout(tags, reduce_tile(sensor.channels), reduce_tile(sensor.black), white)
    compression = _UNCOMPRESSED if whole else _DEFLATE
    _write(path, tags, mosaic, lambda window: mosaic[window].astype(dtype), compression, settings)


def _sample(image: Image) -> NDArray[np.float32]:
    """The Bayer mosaic of a window that starts on even coordinates."""
    mosaic = np.empty(image.shape[:2], np.float32)
    for (row, column), channel in np.ndenumerate(_BAYER):
        mosaic[row::2, column::2] = image[row::2, column::2, channel]
    return mosaic


def _dither(values: NDArray[np.float32], window: Window, black: int, noise: NDArray[np.float32]) -> NDArray[np.uint16]:
    """Round up with the probability of the fraction, so that levels finer than a code survive as averages.

    A 64-fold merge of 14-bit codes has 20 bits. A LinearizationTable is no help, as its output has 16 bits too.
    """
    start = (window[0].start * 7919 + window[1].start * 104729) % (len(noise) - values.size)
    codes = np.clip(values, -1, 1, order="C")
    codes *= 65535 - black
    codes += black
    codes += noise[start : start + values.size].reshape(values.shape)
    return np.clip(codes, 0, 65535, out=codes).astype(np.uint16)


def _to_float(values: NDArray[np.float32], window: Window, dtype: str) -> NDArray[Any]:
    most = float(np.finfo(dtype).max) / _FLOAT_WHITE
    return (np.clip(values, -most, most) * _FLOAT_WHITE).astype(dtype)


def _put_layout(tags: Directory, channels: NDArray[np.int64] | None, black: Tile, white: int) -> None:
    """`channels` is a mosaic's pattern, or None for three values a pixel."""
    depth = 3 if channels is None else 1
    tags.put("PhotometricInterpretation", SHORT, LINEAR_RAW if channels is None else CFA)
    tags.put("SamplesPerPixel", SHORT, depth)
    tags.put("BlackLevelRepeatDim", SHORT, black.shape)
    tags.put("BlackLevel", RATIONAL, black.repeat(depth))
    tags.put("WhiteLevel", LONG, [white] * depth)
    if channels is not None:
        tags.put("CFARepeatPatternDim", SHORT, channels.shape)
        tags.put("CFAPattern", BYTE, channels)
        tags.put("CFAPlaneColor", BYTE, [0, 1, 2])
        tags.put("CFALayout", SHORT, 1)


def _tile_shape(height: int, width: int) -> tuple[int, int]:
    """LibRaw misreads a lone tile, tiles larger than the image, and JPEG tiles of exactly half its width."""
    sides = range(_TILE, 0, -16)
    return (
        next((side for side in sides if side < height), 16),
        next((side for side in sides if side <= width != 2 * side), 16),
    )


def _compress(tile: NDArray[Any], shape: tuple[int, int]) -> bytes | bytearray | memoryview:
    """A tile, filled up to `shape`: integers as lossless JPEG, and floats deflated after their predictor."""
    if tile.shape[:2] != shape:
        missing = [(0, full - size) for full, size in zip((*shape, 3), tile.shape, strict=False)]
        tile = np.pad(tile, missing)
    tile = np.ascontiguousarray(np.atleast_3d(tile))
    if tile.dtype.kind == "f":
        return imagecodecs.deflate_encode(imagecodecs.floatpred_encode(tile, axis=-2).tobytes(), 1)
    # As two components, each pixel of a mosaic is predicted from its own colour. Predictor 1 is the only one that
    # all editors decode.
    tile, space = (tile.reshape(shape[0], -1, 2), "UNKNOWN") if tile.shape[2] == 1 else (tile, "RGB")
    return imagecodecs.jpeg8_encode(
        tile, lossless=True, predictor=1, bitspersample=16, colorspace=space, outcolorspace=space
    )


def _write(
    path: PathLike,
    tags: Directory,
    source: NDArray[Any],
    pixels: Callable[[Window], NDArray[Any]],
    compression: int,
    settings: str | None,
) -> None:
    """Write the pixels of each window of `source`, as strips or compressed tiles, and then the directory."""
    height, width = source.shape[:2]
    if compression == _UNCOMPRESSED:
        windows = [(rows, slice(0, width)) for rows in bands(source.shape, 2)]
        tags.put("RowsPerStrip", LONG, windows[0][0].stop)
    else:
        shape = _tile_shape(height, width)
        corners = ((top, left) for top in range(0, height, shape[0]) for left in range(0, width, shape[1]))
        windows = [(slice(top, top + shape[0]), slice(left, left + shape[1])) for top, left in corners]
        tags.put("TileLength", LONG, shape[0])
        tags.put("TileWidth", LONG, shape[1])
    _put_storage(tags, (height, width), pixels((slice(0, 1), slice(0, 1))), compression)
    for code, text in settings_tag(settings).items():
        tags.put(code, ASCII, text)

    def encode(window: Window) -> bytes | bytearray | memoryview:
        return pixels(window).tobytes() if compression == _UNCOMPRESSED else _compress(pixels(window), shape)

    with writing(path) as file:
        file.write(bytes(8))
        lengths = np.array([file.write(segment) for segment in encode_each(encode, windows)])
        if file.tell() > 2**32 - 2**26:
            raise OutputError(f"{path}: a DNG holds at most 4 GB. Write 16-bit samples, or EXR.")
        kind = "Strip" if compression == _UNCOMPRESSED else "Tile"
        tags.put(f"{kind}Offsets", LONG, 8 + lengths.cumsum() - lengths)
        tags.put(f"{kind}ByteCounts", LONG, lengths)
        file.write(bytes(file.tell() % 2))
        file.write(encode_directory(tags, offset := file.tell()))
        file.seek(0)
        file.write(struct.pack("<2sHI", b"II", 42, offset))


def _put_storage(tags: Directory, shape: tuple[int, int], pixel: NDArray[Any], compression: int) -> None:
    floating = pixel.dtype.kind == "f"
    tags.put("NewSubfileType", LONG, 0)
    tags.put("ImageLength", LONG, shape[0])
    tags.put("ImageWidth", LONG, shape[1])
    tags.put("BitsPerSample", SHORT, [8 * pixel.itemsize] * pixel.size)
    tags.put("Compression", SHORT, compression)
    tags.put("PlanarConfiguration", SHORT, 1)
    tags.put("Software", ASCII, "snaphdr")
    if floating:
        tags.put("SampleFormat", SHORT, [3] * pixel.size)
        tags.put("Predictor", SHORT, 3)
    # Each is the oldest version that has what the file uses: a third illuminant, floats or opcodes.
    needed = 4 if floating else 3 if tags.has("OpcodeList2") or tags.has("OpcodeList3") else 1
    tags.put("DNGVersion", BYTE, [1, 6 if tags.has("ColorMatrix3") else 4, 0, 0])
    tags.put("DNGBackwardVersion", BYTE, [1, needed, 0, 0])
