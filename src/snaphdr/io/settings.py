"""The settings that outputs carry, by which a batch knows its own finished work."""

from pathlib import Path

from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.io.formats import exr, jpeg, netpbm, npy, png, radiance, tiff
from snaphdr.io.source import format_of, reading

_FORMATS = {
    "EXR": exr,
    "JPEG": jpeg,
    "PFM": netpbm,
    "PGM": netpbm,
    "npy": npy,
    "PNG": png,
    "Radiance": radiance,
    "TIFF": tiff,
}


def read_settings(path: PathLike) -> str | None:
    """The text that a writer was given, without reading the pixels. None for any other file, readable or not.

    PFM has room only for a digest of the text, so compare with `made_with`.
    """
    path = Path(path)
    try:
        with reading(path, "file"):
            module = _FORMATS.get(format_of(path) or "")
            return module.read_settings(path) if module else None
    except InputError:
        return None


def made_with(path: PathLike, settings: str) -> bool:
    """Whether the file was written with these settings."""
    return read_settings(path) in (settings, netpbm.digest(settings))
