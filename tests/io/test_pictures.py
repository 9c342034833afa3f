import io

import imagecodecs
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from snaphdr.color import ToneCurve, tone_map
from snaphdr.errors import InputError
from snaphdr.io import MASK_SUFFIXES, encode_png, read_mask, read_settings, write_mask, write_picture, write_ultra_hdr

SETTINGS = "é\n" * 30000


@pytest.fixture
def ramps():
    """Smooth colours from deep shadow to 16 times white."""
    y, x = np.mgrid[0:1:60j, 0:1:200j]
    return (np.exp2(10 * x - 6)[..., None] * np.dstack([1 - y / 2, y * 0 + 0.7, 0.3 + y / 2])).astype(np.float32)


@pytest.mark.parametrize(("suffix", "tolerance"), [(".png", 0), (".JPG", 6)])
def test_pillow_reads_pictures_with_long_settings(tmp_path, ramps, suffix, tolerance):
    picture = (255 * ramps / (1 + ramps)).astype(np.uint8)[:, ::-1]
    write_picture(tmp_path / f"out{suffix}", picture, settings=SETTINGS)
    assert np.abs(np.array(Image.open(tmp_path / f"out{suffix}"), int) - picture).max() <= tolerance
    assert read_settings(tmp_path / f"out{suffix}") == SETTINGS
    assert_array_equal(Image.open(io.BytesIO(encode_png(picture))), picture)


def test_a_float_picture_is_refused(tmp_path, ramps):
    with pytest.raises(InputError, match="uint8"):
        write_picture(tmp_path / "out.png", ramps)


@pytest.mark.parametrize("hidden", [b"nothing", b"urn:iso", b"http://ns.adobe.com/xap"])
def test_libultrahdr_restores_the_linear_image_from_either_description(tmp_path, ramps, hidden):
    picture = tone_map(ramps, curve := ToneCurve(gain=2, white=16))
    write_ultra_hdr(tmp_path / "out.jpg", ramps, curve, settings="a")
    data = (tmp_path / "out.jpg").read_bytes().replace(hidden, hidden.upper())
    errors = np.abs(imagecodecs.ultrahdr_decode(data)[..., :3] / (2 * ramps) - 1)
    assert np.median(errors) < 0.02 and errors.max() < 0.2
    assert read_settings(tmp_path / "out.jpg") == "a"

    with Image.open(tmp_path / "out.jpg") as plain:
        assert np.abs(np.array(plain, int) - picture).max() <= 6
        first, second = plain._getmp()[0xB002]
        assert plain.info["mpoffset"] + second["DataOffset"] == first["Size"] == len(data) - second["Size"]


@pytest.mark.parametrize("shape", [(1, 1, 3), (8, 9000, 3)])
def test_ultra_hdr_takes_any_size_and_a_black_image(tmp_path, shape):
    write_ultra_hdr(tmp_path / "out.jpg", np.zeros(shape))
    assert_array_equal(Image.open(tmp_path / "out.jpg"), np.zeros(shape))


@pytest.mark.parametrize("suffix", MASK_SUFFIXES)
def test_masks_come_back(tmp_path, codes, suffix):
    write_mask(tmp_path / f"mask{suffix}", codes > 3000, settings="a")
    assert_array_equal(read_mask(tmp_path / f"mask{suffix}"), codes > 3000)
    assert read_settings(tmp_path / f"mask{suffix}") == "a"


@pytest.mark.parametrize("mode", ["1", "P", "RGB", "RGBA", "transparent"])
def test_masks_as_paint_programs_save_them(tmp_path, codes, mode):
    picture = Image.fromarray(mask := codes > 3000)
    if mode == "transparent":
        picture = Image.fromarray(np.dstack([mask | True, mask & False, mask & False, mask]) * np.uint8(255))
    picture.convert(mode.replace("transparent", "RGBA")).save(tmp_path / "mask.png")
    assert_array_equal(read_mask(tmp_path / "mask.png"), mask)


def test_foreign_and_broken_files_have_no_settings(tmp_path):
    Image.new("RGB", (4, 4)).save(tmp_path / "a.png")
    (tmp_path / "b.exr").write_bytes(b"v/1\x01 cut")
    assert [read_settings(tmp_path / name) for name in ("a.png", "b.exr", "missing.tif")] == [None] * 3
