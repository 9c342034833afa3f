"""Output formats: their names, and pictures."""

from collections.abc import Collection

import numpy as np

from snaphdr.capture import Image, sample_grid
from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.io.output import suffix_of
from snaphdr.parallel import bands, thread_map

SUFFIXES = {
    "exr": (".exr",),
    "dng": (".dng",),
    "hdr": (".hdr", ".pic"),
    "tiff": (".tiff", ".tif"),
    "tif": (".tif", ".tiff"),
    "pfm": (".pfm",),
    "npy": (".npy",),
    "png": (".png",),
    "jpg": (".jpg", ".jpeg"),
    "jpeg": (".jpeg", ".jpg"),
    "ultrahdr": (".jpg", ".jpeg"),
}
"""For each format, the suffixes that an output may have. A batch uses the first."""

PICTURE_FORMATS = ("png", "jpg", "jpeg", "ultrahdr")

_MOST_STOPS = 20


def parse_format(name: str) -> str:
    """A format from its name, in any case."""
    if (word := name.lower().lstrip(".").replace("-", "")) not in SUFFIXES:
        raise InputError(f"format {name!r} is not known. Give one of {', '.join(SUFFIXES)}.")
    return word


def format_for(output: PathLike, formats: Collection[str]) -> str:
    """The one of `formats` that an output's suffix stands for."""
    suffix = suffix_of(output, sorted({suffix for name in formats for suffix in SUFFIXES[name]}))
    return min((name for name in formats if suffix in SUFFIXES[name]), key=lambda name: SUFFIXES[name].index(suffix))


def check_exposure(stops: float) -> None:
    if not abs(stops) <= _MOST_STOPS:
        raise InputError(f"exposure is {stops}. Give stops from -{_MOST_STOPS} to {_MOST_STOPS}.")


def with_square_pixels(image: Image, pixel_aspect: float) -> Image:
    """The image stretched along the long side of its pixels, as picture viewers know only square ones."""
    if pixel_aspect < 1:
        return with_square_pixels(image.swapaxes(0, 1), 1 / pixel_aspect).swapaxes(0, 1)
    width = round(image.shape[1] * pixel_aspect)
    if width == image.shape[1]:
        return image
    x = (np.arange(width) + 0.5) * image.shape[1] / width - 0.5
    square = np.empty((len(image), width, 3), np.float32)

    def band(rows: slice) -> None:
        square[rows] = sample_grid(image[rows], np.arange(rows.stop - rows.start), x)

    thread_map(band, bands(square.shape))
    return square
