import struct

import imagecodecs
import numpy as np
import pytest
import rawpy
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from snaphdr.errors import InputError
from snaphdr.io import read_capture, write_dng
from snaphdr.io.dng.tags import ASCII, LONG, RATIONAL, SHORT, Directory, encode_directory
from snaphdr.io.vendor import _first_directory


def directory(**tags):
    result = Directory()
    for name, (kind, value) in tags.items():
        result.put(name, kind, value)
    return result


FIRST = directory(Make=(ASCII, "Canon"), Model=(ASCII, "Canon EOS 550D"), Orientation=(SHORT, 6))
EXIF = directory(ISO=(SHORT, 100), ExposureTime=(RATIONAL, 1 / 50), LensModel=(ASCII, "EF50mm f/1.8 II"))


def make_cr2(path, stored):
    """A made-up CR2: a first directory with EXIF, and a second for one lossless JPEG of two components."""
    space = {"colorspace": "UNKNOWN", "outcolorspace": "UNKNOWN"}
    pairs = stored.reshape(len(stored), -1, 2)
    stream = imagecodecs.jpeg8_encode(pairs, lossless=True, predictor=1, bitspersample=14, **space)
    raw = directory(Compression=(SHORT, 6), StripOffsets=(LONG, 2048), StripByteCounts=(LONG, len(stream)))
    first = bytearray(encode_directory(Directory(FIRST | {34665: EXIF}), 16))
    struct.pack_into("<I", first, 2 + 12 * 4, 1024)
    header = (b"II*\0\x10\0\0\0CR\x02\0\0\4\0\0" + first).ljust(1024, b"\0") + encode_directory(raw, 1024)
    path.write_bytes(header.ljust(2048, b"\0") + stream)
    return path


def test_a_cr2s_pixels_and_exif_reach_the_dng(tmp_path):
    stored = np.random.default_rng(0).integers(2048, 9000, (240, 320), dtype=np.uint16)
    capture = read_capture(make_cr2(tmp_path / "IMG_0001.tif", stored))
    assert_array_equal(capture.mosaic, stored)
    assert (capture.colors, capture.metadata.orientation) == (("RG", "GB"), 6)

    write_dng(tmp_path / "out.dng", np.zeros((240, 320, 3)), capture.metadata)
    with tifffile.TiffFile(tmp_path / "out.dng") as tiff:
        tags = {tag.name: tag.value for tag in tiff.pages[0].tags}
    assert (tags["Model"], tags["Orientation"], len(tags["ColorMatrix1"])) == ("Canon EOS 550D", 6, 18)
    assert tags["ExifTag"] == {"ISOSpeedRatings": 100, "ExposureTime": (1, 50), "LensModel": "EF50mm f/1.8 II"}


@pytest.mark.parametrize("missing", [4, 100, 50000])
def test_a_cut_cr2_is_refused_in_one_line(tmp_path, cli, missing):
    path = make_cr2(tmp_path / "in.CR2", np.random.default_rng(0).integers(0, 9000, (240, 320), dtype=np.uint16))
    path.write_bytes(path.read_bytes()[:-missing])
    run = cli("inspect", path)
    assert (run.code, run.out, run.err.count("\n")) == (1, "", 1) and "cut short" in run.err


def test_exif_is_found_inside_other_containers():
    def tiff(tags):
        return b"II*\0\x08\0\0\0" + encode_directory(Directory(tags), 8)

    cr3 = b"\0\0\0\x18ftypcrx ....CMT1" + tiff(FIRST) + b"....CMT2" + tiff(EXIF)
    raf = b"FUJIFILMCCD-RAW \xff\xd8\xff\xe1..Exif\0\0" + tiff(FIRST | {34665: EXIF})
    assert _first_directory(cr3) == _first_directory(raf) == FIRST | {34665: EXIF}


@pytest.mark.parametrize("name", ["canon550d.dng", "canon550d_dual_iso.dng", "canon_s40.crw", "kodak_dc120.kdc"])
def test_real_files_agree_with_libraw(shared, name):
    capture = read_capture(shared / "captures" / name)
    with rawpy.imread(str(shared / "captures" / name)) as raw:
        assert_array_equal(capture.mosaic, raw.raw_image_visible)
        assert "".join(capture.colors) == "".join("RGBG"[i] for i in raw.raw_colors_visible[:2, :2].flat)
        assert (capture.black, capture.white) == (raw.black_level_per_channel[0], raw.white_level)


def test_vendor_metadata_is_kept_where_it_is_usable(shared):
    canon, kodak = (read_capture(shared / "captures" / name).metadata for name in ("canon_s40.crw", "kodak_dc120.kdc"))
    assert (canon.camera, canon.iso) == ("Canon PowerShot S40", 50 if hasattr(rawpy.RawPy, "other") else None)
    assert_allclose(1 / canon.neutral, [1.62, 1, 1.56], atol=0.005)
    assert (kodak.neutral, kodak.xyz_to_camera, round(kodak.pixel_aspect, 3)) == (None, None, 1.535)


@pytest.mark.parametrize("name", ["canon550d_dual_iso.dng", "canon_s40.crw", "kodak_dc120.kdc"])
def test_real_files_that_are_cut_are_refused(shared, tmp_path, name):
    data = (shared / "captures" / name).read_bytes()
    for length in (20, len(data) // 2, len(data) - 3000):
        (tmp_path / name).write_bytes(data[:length])
        with pytest.raises(InputError, match="cut short"):
            read_capture(tmp_path / name)
