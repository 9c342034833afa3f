"""Camera files that hold no usable mosaic, and what to do about each."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from snaphdr.errors import InputError

DEMOSAICKED = (
    "this image is already demosaicked (a linear, lossy or small raw), so its exposures cannot be told apart. "
    "Give the camera's original raw file."
)
MONOCHROME = "this is a monochrome frame, and only RGB sensors are supported. Develop it in a raw editor."

_FINISHED = "this is a {} picture, already demosaicked and tone-mapped. Give the raw file of the same shot."
_RESULT = "this {} image is not a raw frame. Give a mosaic, or make one from this scene with snaphdr simulate."

BY_FORMAT = {
    "JPEG": _FINISHED.format("JPEG"),
    "HEIF": _FINISHED.format("HEIF"),
    "EXR": _RESULT.format("EXR"),
    "Radiance": _RESULT.format("Radiance"),
    "MLV": "this is an MLV clip. Unpack it to DNG frames with mlv_dump or MLV App, with their Dual ISO processing off.",
    "ZIP": "this is a ZIP or npz archive. Unpack it, or save the mosaic alone with numpy.save.",
    None: "the file has no known header. For a headerless dump, give --size and --bits; else copy it again.",
}


def rgb_pattern(path: Path, letters: NDArray[np.str_]) -> tuple[str, ...]:
    """A tile of colour letters as rows, if it holds red, green and blue and nothing else."""
    found = sorted(set(letters.flat), key="RGBCMYWE?".find)
    if len(found) == 1:
        raise InputError(f"{path}: {MONOCHROME}")
    if found != ["R", "G", "B"]:
        raise InputError(
            f"{path}: this is an {''.join(found)} mosaic, and only sensors with red, green and blue filters and no "
            "others are supported. Develop it in a raw editor."
        )
    return tuple("".join(row) for row in letters)
