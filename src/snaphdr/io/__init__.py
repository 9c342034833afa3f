"""Files in and out. Readers go by a file's content and writers by its suffix."""

from snaphdr.io.captures import CAPTURE_SUFFIXES, DUMP_SUFFIXES, read_capture
from snaphdr.io.dng.write import write_dng
from snaphdr.io.dump import DumpFormat
from snaphdr.io.images import IMAGE_SUFFIXES, read_image, write_image
from snaphdr.io.mosaics import MOSAIC_SUFFIXES, write_mosaic
from snaphdr.io.pictures import (
    MASK_SUFFIXES,
    PICTURE_SUFFIXES,
    encode_png,
    read_mask,
    write_mask,
    write_picture,
    write_ultra_hdr,
)
from snaphdr.io.settings import made_with, read_settings

__all__ = [
    "CAPTURE_SUFFIXES",
    "DUMP_SUFFIXES",
    "IMAGE_SUFFIXES",
    "MASK_SUFFIXES",
    "MOSAIC_SUFFIXES",
    "PICTURE_SUFFIXES",
    "DumpFormat",
    "encode_png",
    "made_with",
    "read_capture",
    "read_image",
    "read_mask",
    "read_settings",
    "write_dng",
    "write_image",
    "write_mask",
    "write_mosaic",
    "write_picture",
    "write_ultra_hdr",
]
