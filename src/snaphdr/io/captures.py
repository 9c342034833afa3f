"""Reading a frame from any file that can hold one."""

from pathlib import Path

import numpy as np
import tifffile

from snaphdr.capture import Capture
from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.io.dng.read import CFA, LINEAR_RAW, read_dng
from snaphdr.io.dump import DumpFormat, read_dump
from snaphdr.io.formats import tiff
from snaphdr.io.mosaics import MOSAIC_SUFFIXES, plane_as_capture, read_plane
from snaphdr.io.refusals import BY_FORMAT
from snaphdr.io.source import format_of, reading
from snaphdr.io.vendor import VENDOR_SUFFIXES, read_vendor

DUMP_SUFFIXES = (".raw", ".bin", ".raw8", ".raw10", ".raw12", ".raw14", ".raw16")
CAPTURE_SUFFIXES = (*MOSAIC_SUFFIXES, *VENDOR_SUFFIXES, *DUMP_SUFFIXES)


def read_capture(path: PathLike, dump: DumpFormat | None = None) -> Capture:
    """Read a DNG, a vendor's raw file, a mosaic in npy, PNG, PGM or TIFF, or a headerless dump.

    The file's content decides, not its suffix. `dump` applies to a file that has no known header or exactly the
    dump's length, so that one setting serves a mixed folder.
    """
    path = Path(path)
    kind = format_of(path)
    with reading(path, "raw file"), np.errstate(all="ignore"):
        if dump is not None and (kind is None or path.stat().st_size == dump.file_bytes):
            return read_dump(path, dump)
        if kind == "TIFF":
            with tiff.pages_of(path) as pages:
                if "DNGVersion" in pages[0].tags:
                    return read_dng(path, pages)
                if _is_vendor_tiff(path, pages):
                    kind = "vendor raw"
                elif any(page.photometric == CFA and "CFAPattern" in page.tags for page in pages):
                    return read_dng(path, pages)
        if kind == "vendor raw":
            return read_vendor(path)
        if plane := read_plane(path, kind):
            return plane_as_capture(path, *plane)
    raise InputError(f"{path}: {BY_FORMAT[kind]}")


def _is_vendor_tiff(path: Path, pages: list[tifffile.TiffPage]) -> bool:
    """Many raw formats are TIFF files whose first image is only a thumbnail."""
    raw_inside = bool(pages[0].subifds) or any(page.photometric in (CFA, LINEAR_RAW) for page in pages)
    return "Make" in pages[0].tags and (raw_inside or path.suffix.lower() in VENDOR_SUFFIXES)
