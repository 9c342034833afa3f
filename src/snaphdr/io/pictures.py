"""Pictures to look at, and masks."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snaphdr.capture import Mask, as_scene
from snaphdr.color import ToneCurve, tone_map
from snaphdr.errors import InputError, OutputError
from snaphdr.files import PathLike
from snaphdr.io.formats import jpeg, netpbm, npy, png, tiff, ultra_hdr
from snaphdr.io.mosaics import read_plane
from snaphdr.io.output import suffix_of, writing
from snaphdr.io.source import format_of

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
MASK_SUFFIXES = (".png", ".tif", ".tiff", ".pgm", ".npy")


def _as_picture(srgb: ArrayLike, name: object) -> NDArray[np.uint8]:
    picture = np.asarray(srgb)
    if picture.dtype != np.uint8 or picture.ndim < 2 or picture.shape[2:] not in ((), (3,)) or not picture.size:
        raise InputError(f"{name}: this is {picture.dtype} of shape {picture.shape}. Give (height, width, 3) uint8.")
    return picture


def _check_jpeg_size(path: PathLike, shape: tuple[int, ...]) -> None:
    if max(shape) > jpeg.MAX_SIDE:
        raise OutputError(f"{path}: JPEG holds at most {jpeg.MAX_SIDE} pixels a side, not {max(shape)}. Write PNG.")


def encode_png(srgb: ArrayLike) -> bytes:
    """(H, W, 3) or (H, W) uint8 as a PNG file's bytes."""
    return png.encode(_as_picture(srgb, "picture"), srgb=True)


def write_picture(path: PathLike, srgb: ArrayLike, *, settings: str | None = None) -> None:
    """Write (H, W, 3) or (H, W) uint8 as PNG or JPEG, replacing any file at `path`."""
    picture = _as_picture(srgb, path)
    if suffix_of(path, PICTURE_SUFFIXES) == ".png":
        pieces: list[bytes | memoryview] = [png.encode(picture, settings, srgb=True)]
    else:
        _check_jpeg_size(path, picture.shape)
        pieces = jpeg.insert(jpeg.encode(picture), jpeg.comments(settings))
    with writing(path) as file:
        file.writelines(pieces)


def write_ultra_hdr(
    path: PathLike, linear_srgb: ArrayLike, curve: ToneCurve | None = None, *, settings: str | None = None
) -> None:
    """Write a JPEG that any viewer shows tone-mapped and an HDR display shows linear, replacing any file at `path`.

    Args:
        linear_srgb: (H, W, 3).
        curve: For ordinary displays; its gain also sets the brightness on HDR ones. By default one is fitted.
        settings: Text for `read_settings` and `made_with`.
    """
    suffix_of(path, (".jpg", ".jpeg"))
    image = as_scene(linear_srgb, path)
    _check_jpeg_size(path, image.shape)
    curve = curve or ToneCurve.fit(image)
    with writing(path) as file:
        file.writelines(ultra_hdr.encode(image, curve.gain, tone_map(image, curve), settings))


def read_mask(path: PathLike) -> Mask:
    """(H, W), true where a PNG, TIFF, PGM or npy file is not black. Transparent pixels count as black."""
    path = Path(path)
    if (plane := read_plane(path, format_of(path))) is None:
        raise InputError(f"{path}: a mask cannot be read from this format. Save it as PNG, TIFF, PGM or npy.")
    marked = np.atleast_3d(plane[0]) != 0
    if marked.shape[2] in (2, 4):
        marked = marked[..., :-1] & marked[..., -1:]
    return np.logical_or.reduce(list(np.moveaxis(marked, 2, 0)))


def write_mask(path: PathLike, mask: ArrayLike, *, settings: str | None = None) -> None:
    """Write an (H, W) mask as white on black, or as booleans in npy, replacing any file at `path`."""
    suffix = suffix_of(path, MASK_SUFFIXES)
    mask = np.asarray(mask, bool)
    picture = _as_picture(mask * np.uint8(255), path)
    with writing(path) as file:
        if suffix == ".npy":
            npy.write(file, mask, settings)
        elif suffix == ".png":
            file.write(png.encode(picture, settings))
        elif suffix == ".pgm":
            netpbm.write_pgm(file, picture, 255, settings)
        else:
            tiff.write(file, picture, settings=settings)
