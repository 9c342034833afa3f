import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from snaphdr.errors import InputError, OutputError
from snaphdr.io import MOSAIC_SUFFIXES, read_capture, read_settings, write_mosaic
from snaphdr.sensor import Sensor


def saved(tmp_path, save, *arguments):
    """Every file gets the same misleading name."""
    with (tmp_path / "frame é.JPG").open("wb") as file:
        save(file, *arguments)
    return tmp_path / "frame é.JPG"


@pytest.mark.parametrize(
    "save",
    [
        np.save,
        lambda file, x: np.save(file, x[..., None]),
        lambda file, x: np.save(file, x[None]),
        lambda file, x: np.save(file, np.asfortranarray(x.astype(">u2"))),
        lambda file, x: np.save(file, x.astype(np.int64)),
        lambda file, x: np.save(file, x.astype(np.float64)),
        lambda file, x: Image.fromarray(x).save(file, "PNG"),
        lambda file, x: Image.fromarray(x).save(file, "PPM"),
        lambda file, x: Image.fromarray(x).save(file, "TIFF", compression="tiff_lzw"),
        lambda file, x: file.write(imagecodecs.png_encode(np.dstack([x, x, x]))),
        lambda file, x: file.write(imagecodecs.png_encode(np.dstack([x, x, x, x * 0 + 65535]))),
        lambda file, x: tifffile.imwrite(file, x, byteorder=">", bigtiff=True, tile=(16, 16), compression="zlib"),
        lambda file, x: tifffile.imwrite(file, x, extratags=[(271, "s", 0, "Basler", False)]),
        lambda file, x: file.write(b"P5 # GIMP\n#\n70\t46\r\n65535\r\n" + x.astype(">u2").tobytes()),
        lambda file, x: np.savetxt(file, x, "%d", header="P2\n# plain\n70 46\n65535", comments=""),
    ],
)
def test_mosaics_as_people_save_them_give_the_same_capture(tmp_path, codes, save):
    capture = read_capture(saved(tmp_path, save, codes))
    assert_array_equal(capture.mosaic, codes)
    assert capture.mosaic.dtype.isnative and capture.mosaic.flags.c_contiguous
    assert (capture.colors, capture.black, capture.white, capture.white_stated) == (None, None, 65535, False)


@pytest.mark.parametrize(
    ("save", "white", "stated"),
    [
        (lambda file, x: file.write(b"P5\n70 46\n4095\n" + x.astype(">u2").tobytes()), 4095, True),
        (lambda file, x: tifffile.imwrite(file, x, bitspersample=12), 4095, True),
        (lambda file, x: Image.fromarray(x.astype(np.uint8)).convert("P").save(file, "PNG"), 255, False),
        (lambda file, x: np.save(file, x / 4095), 1, False),
    ],
)
def test_white_comes_from_the_header_or_the_type(tmp_path, codes, save, white, stated):
    capture = read_capture(saved(tmp_path, save, codes))
    assert (capture.white, capture.white_stated) == (white, stated)


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda file, x: None, "empty"),
        (lambda file, x: file.write(x.tobytes()), "headerless dump, give --size"),
        (lambda file, x: file.write(b"MLVI4\0\0\0v2.0"), "MLV clip. Unpack"),
        (lambda file, x: Image.new("RGB", (8, 8)).save(file, "JPEG"), "JPEG picture"),
        (lambda file, x: np.savez(file, x), "npz"),
        (lambda file, x: np.save(file, np.dstack([x, x, x + 1])), "colour image"),
        (lambda file, x: np.save(file, np.dstack([x & 255, x >> 8])), "2 channels"),
        (lambda file, x: np.save(file, x.ravel()), "not one image"),
        (lambda file, x: np.save(file, np.where(x == x[3, 5], np.nan, x)), "NaN"),
        (lambda file, x: tifffile.imwrite(file, np.stack([x] * 5)), "stack"),
        (lambda file, x: file.write(b"P5\n70 46\n4095\n" + x.astype("<u2").tobytes()), "big-endian"),
        (lambda file, x: file.write(b"P5\n30000 20000\n255\n"), "400 megapixels"),
        (lambda file, x: file.write(b"\x89PNG\r\n\x1a\n" + struct.pack(">8x2I", 30000, 20000)), "400 megapixels"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, codes, save, cause):
    with pytest.raises(InputError, match=f"frame é.JPG: .*{cause}"):
        read_capture(saved(tmp_path, save, codes))


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_capture(tmp_path / "none.dng")
    with pytest.raises(InputError, match="a folder"):
        read_capture(tmp_path)


@pytest.mark.parametrize("suffix", MOSAIC_SUFFIXES)
def test_written_mosaics_keep_their_codes(tmp_path, codes, suffix):
    path = tmp_path / f"out{suffix}"
    write_mosaic(path, codes.T, Sensor("RGGB", white=65535), settings="seed 1\n")
    other = {".npy": np.load, ".dng": tifffile.imread}.get(suffix, Image.open)
    assert_array_equal(other(path), codes.T)
    assert_array_equal(read_capture(path).mosaic, codes.T)
    assert read_settings(path) == "seed 1\n"


@pytest.mark.parametrize("white", [1, 1087, 2**20])
def test_a_mosaics_dng_states_colours_and_levels_and_no_more(tmp_path, codes, white):
    sensor = Sensor("quad-GRBG", [[1, 4]], black=np.array([[1, 1.5]]) * white / 64, white=white)
    mosaic = (codes / 4096 * white).astype(np.float32 if white == 1 else np.uint32)
    write_mosaic(tmp_path / "out.dng", mosaic, sensor)
    capture = read_capture(tmp_path / "out.dng")
    assert_array_equal(capture.mosaic, mosaic)
    assert_array_equal(capture.black, sensor.black)
    assert (capture.colors, capture.white, capture.metadata.xyz_to_camera) == (sensor.colors, white, None)


def test_png_does_not_round_fractions_away(tmp_path, codes):
    with pytest.raises(OutputError, match="whole codes"):
        write_mosaic(tmp_path / "out.png", codes / 4096, "bayer")
    assert not list(tmp_path.iterdir())
