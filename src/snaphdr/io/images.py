"""Linear RGB images: scenes and results."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snaphdr.capture import Image, Metadata, as_scene
from snaphdr.color import REC709, Chromaticities, conversion_matrix
from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.io.formats import exr, netpbm, npy, radiance, tiff
from snaphdr.io.output import suffix_of, writing
from snaphdr.io.source import format_of, reading
from snaphdr.parallel import bands, thread_map

IMAGE_SUFFIXES = (".exr", ".hdr", ".pic", ".tif", ".tiff", ".pfm", ".npy")

_READERS = {
    "EXR": exr.read,
    "Radiance": radiance.read,
    "TIFF": tiff.read,
    "PFM": lambda path: (netpbm.read_pfm(path), None),
    "npy": lambda path: (npy.read(path), None),
}
_LARGEST_HALF = 65504
_LEAST_HALF_PEAK = 2.0**-8  # Halves step by 2^-24 near 0, which is 16 stops below this.


def read_image(path: PathLike) -> Image:
    """Read an EXR, Radiance, float TIFF, PFM or npy file as (H, W, 3) float32.

    Stated primaries are converted to Rec. 709's. Grey becomes three equal channels, alpha is ignored and negative
    values are kept. With a warning, NaN and -inf become 0, and +inf becomes the largest finite value.
    """
    path = Path(path)
    if (kind := format_of(path)) not in _READERS:
        found = f"this is a {kind} file, not a linear HDR image" if kind else "the file's format is not known"
        raise InputError(f"{path}: {found}. Give EXR, Radiance HDR, float TIFF, PFM or npy.")
    with reading(path, f"{kind} file"), np.errstate(all="ignore"):
        stored, chromaticities = _READERS[kind](path)
        image = _as_rgb(stored, path)
        _replace_non_finite(image, path)
        if chromaticities is not None and not np.allclose(chromaticities, REC709, atol=1e-4):
            _convert(image, chromaticities, path)
    return image


def _as_rgb(stored: NDArray[Any], path: Path) -> Image:
    if stored.dtype.kind != "f":
        raise InputError(
            f"{path}: the values are {stored.dtype.name}, whose scale and gamma are not known. Save linear floats."
        )
    stored = np.atleast_3d(stored)
    if not stored.size:
        raise InputError(f"{path}: the image has no channels. Check how it was saved.")
    colors = stored[..., :3] if stored.shape[2] >= 3 else stored[..., :1].repeat(3, axis=2)
    return np.ascontiguousarray(colors, np.float32)


def _replace_non_finite(image: Image, path: Path) -> None:
    if np.isfinite([image.min(), image.max()]).all():
        return
    finite = np.isfinite(image)
    np.nan_to_num(image, copy=False, nan=0, neginf=0, posinf=float(image.max(where=finite, initial=0)))
    warnings.warn(f"{path}: {finite.size - finite.sum():,} NaN or infinite values were replaced.", stacklevel=3)


def _convert(image: Image, chromaticities: Chromaticities, path: Path) -> None:
    try:
        matrix = conversion_matrix(chromaticities).T.astype(np.float32)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    thread_map(lambda rows: np.copyto(image[rows], np.nan_to_num(image[rows] @ matrix, copy=False)), bands(image.shape))


def write_image(
    path: PathLike,
    image: ArrayLike,
    *,
    half: bool = True,
    chromaticities: Chromaticities | None = None,
    settings: str | None = None,
    metadata: Metadata | None = None,
) -> None:
    """Write linear RGB in the format that the suffix names, replacing any file at `path`.

    Args:
        path: Ends in one of `IMAGE_SUFFIXES`.
        image: (H, W, 3); any view will do.
        half: Whether EXR holds half floats. An image that is too bright or too dark for them gets full floats.
        chromaticities: x and y of red, green, blue and white, for EXR, Radiance and TIFF to state.
        settings: Text for `read_settings` and `made_with`.
        metadata: Gives the pixel aspect and, for EXR, the camera, exposure, frame rate and time code.
    """
    suffix = suffix_of(path, IMAGE_SUFFIXES)
    image, metadata = as_scene(image, path), metadata or Metadata()
    with writing(path) as file:
        if suffix == ".exr":
            exr.write(file, image, half and _fits_half(image), chromaticities, settings, metadata)
        elif suffix in (".hdr", ".pic"):
            radiance.write(file, image, chromaticities, settings, metadata.pixel_aspect)
        elif suffix in (".tif", ".tiff"):
            tiff.write(file, image, chromaticities, settings, metadata.pixel_aspect)
        elif suffix == ".pfm":
            netpbm.write_pfm(file, image, settings)
        else:
            npy.write(file, image, settings)


def _fits_half(image: Image) -> bool:
    peak = max(image.max(), -image.min())
    return bool(peak == 0 or _LEAST_HALF_PEAK <= peak <= _LARGEST_HALF)
