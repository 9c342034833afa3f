"""Reading a frame from any file that can hold one."""

from pathlib import Path

from snaphdr.capture import Capture
from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.io.mosaics import MOSAIC_SUFFIXES, plane_as_capture, read_plane
from snaphdr.io.source import format_of

CAPTURE_SUFFIXES = MOSAIC_SUFFIXES


def read_capture(path: PathLike, dump: None = None) -> Capture:
    """Read a mosaic."""
    path = Path(path)
    if plane := read_plane(path, format_of(path)):
        return plane_as_capture(path, *plane)
    raise InputError(f"{path}: the file's format is not known.")
