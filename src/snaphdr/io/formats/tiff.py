"""TIFF pixels through tifffile, with the checks that it leaves to its caller."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, unquote

import numpy as np
import tifffile
from numpy.typing import NDArray

from snaphdr.capture import check_size
from snaphdr.color import Chromaticities
from snaphdr.errors import InputError
from snaphdr.io.bands import packed
from snaphdr.io.formats import icc, jpeg
from snaphdr.io.source import check_length
from snaphdr.parallel import bands, thread_count

_SETTINGS_TAG = 65301  # From the range that TIFF leaves free for private use.
_WHITE_POINT, _PRIMARIES = 318, 319
_JPEG_COMPRESSIONS = (7, 34892)
_MOST_PAGES = 32
_MOST_PADDING = 1 << 24


@contextmanager
def pages_of(path: Path) -> Iterator[list[tifffile.TiffPage]]:
    """The file's first images, those in SubIFDs included."""
    # Without its special cases for microscope formats, tifffile opens no other file and reads no further pages.
    with path.open("rb") as file, tifffile.TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False) as tiff:
        pages = _first_pages(tiff.pages)
        if not pages:
            raise ValueError("it holds no image")
        yield pages + [child for page in pages for child in _first_pages(page.pages or [])]


def _first_pages(pages: Any) -> list[tifffile.TiffPage]:
    found = [page.aspage() for _, page in zip(range(_MOST_PAGES), pages, strict=False)]
    for page in found:
        # A tag of the wrong type arrives as bytes or a tuple, which a product of sizes would repeat without limit.
        sizes = *page.shaped, page.tilelength, page.tilewidth, page.tiledepth, page.rowsperstrip
        if not all(isinstance(size, int) for size in sizes):
            raise ValueError("an image's size is not a number")
    return found


def read_page(path: Path, page: tifffile.TiffPage) -> NDArray[Any]:
    """(H, W) or (H, W, C) as stored."""
    check_size(path, page.imagelength, page.imagewidth)
    if page.samplesperpixel > 4 or page.imagedepth > 1 or page.dtype is None or page.dtype.kind not in "biuf":
        raise InputError(f"{path}: the image is {page.dtype} of shape {page.shape}. Save one frame of plain numbers.")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise InputError(
            f"{path}: its compression (number {int(page.compression)}) cannot be decoded. "
            "Convert it to an uncompressed file with its maker's software or Adobe DNG Converter."
        )
    _check_segments(path, page)
    pixels = page.asarray(maxworkers=thread_count(), buffersize=1 << 25, squeeze=False)[:, 0]
    pixels = np.moveaxis(pixels[..., 0], 0, 2) if len(pixels) > 1 else pixels[0]
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels


def _check_segments(path: Path, page: tifffile.TiffPage) -> None:
    """tifffile fills missing strips and tiles with zeros, and the JPEG codec makes up the rest of a cut one."""
    count, size = math.prod(page.chunked), math.prod(page.chunks)
    segments = list(zip(page.dataoffsets[:count], page.databytecounts[:count], strict=True))
    if len(segments) < count or not all(offset > 0 and length > 0 for offset, length in segments):
        raise ValueError(f"some of its {count:,} strips or tiles are missing")
    if count * size > 4 * page.size + _MOST_PADDING:
        raise ValueError("its tiles are far larger than the image")
    check_length(path, max(offset + length for offset, length in segments))
    if page.compression == 1 and 8 * sum(page.databytecounts) < page.size * page.bitspersample:
        raise ValueError("there is too little pixel data")
    if page.compression in _JPEG_COMPRESSIONS:
        with path.open("rb") as file:
            for offset, length in segments:
                file.seek(offset)
                if jpeg.sample_count(file) > size:
                    raise ValueError("a JPEG tile is larger than its place")
                if not jpeg.has_end(file, offset, length):
                    raise ValueError("a JPEG tile has no end")


def main_page(path: Path, pages: list[tifffile.TiffPage]) -> tifffile.TiffPage:
    """The largest image, which has to be the only one of its size."""
    largest = max(pages, key=lambda page: page.imagelength * page.imagewidth)
    if sum(page.shape == largest.shape and not page.is_mask for page in pages) > 1:
        raise InputError(f"{path}: this is a stack of several images. Save each frame as a file of its own.")
    return largest


def read(path: Path) -> tuple[NDArray[Any], Chromaticities | None]:
    """(H, W) or (H, W, C), and the primaries if they are stated."""
    with pages_of(path) as pages:
        page = main_page(path, pages)
        rationals = np.array([*page.tags.valueof(_PRIMARIES, ()), *page.tags.valueof(_WHITE_POINT, ())], float)
        stated = len(rationals) == 16 and rationals[1::2].all()
        return read_page(path, page), tuple(rationals[::2] / rationals[1::2]) if stated else None


def settings_tag(settings: str | None) -> dict[int, str]:
    """TIFF text is 7-bit ASCII, and readers strip it."""
    return {} if settings is None else {_SETTINGS_TAG: f"snaphdr:{quote(settings, safe='{}[]:,' + chr(34))}"}


def write(
    file: BinaryIO,
    pixels: NDArray[Any],
    chromaticities: Chromaticities | None = None,
    settings: str | None = None,
    pixel_aspect: float = 1.0,
) -> None:
    """Write (H, W) or (H, W, 3) without compression, which gains little on noisy values."""
    tags: list[Any] = [(code, "s", 0, text, True) for code, text in settings_tag(settings).items()]
    profile = None
    if chromaticities is not None:
        for code, values in ((_PRIMARIES, chromaticities[:6]), (_WHITE_POINT, chromaticities[6:])):
            rationals = [part for value in values for part in (round(value * 10**6), 10**6)]
            tags.append((code, "2i" if min(values) < 0 else "2I", len(values), rationals, True))
        # Editors take primaries, and the fact that the values are linear, only from an ICC profile.
        profile = icc.profile(chromaticities)
    slices = bands(pixels.shape)
    tifffile.imwrite(
        file,
        (packed(pixels[rows]).tobytes() for rows in slices),
        shape=pixels.shape,
        dtype=pixels.dtype,
        bigtiff=pixels.nbytes > 2**32 - 2**25,
        photometric="rgb" if pixels.ndim == 3 else "minisblack",
        rowsperstrip=slices[0].stop,
        resolution=(300, 300 * pixel_aspect),
        iccprofile=profile,
        software="snaphdr",
        metadata=None,
        extratags=tags,
    )


def read_settings(path: Path) -> str | None:
    with pages_of(path) as pages:
        text = str(pages[0].tags.valueof(_SETTINGS_TAG))
    return unquote(text.removeprefix("snaphdr:")) if text.startswith("snaphdr:") else None
