import tracemalloc
from fractions import Fraction

import imagecodecs
import numpy as np
import OpenEXR
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from snaphdr.capture import Metadata
from snaphdr.color import ACES, REC2020
from snaphdr.errors import InputError, OutputError
from snaphdr.io import made_with, read_image, read_settings, write_dng, write_image
from snaphdr.parallel import limit_threads

SETTINGS = '{"name": "été\n<b>", "share": "5%"} ' * 20


def read_pfm(path):
    """As most research code does it: three header lines, and then all that is left."""
    with path.open("rb") as file:
        assert file.readline() == b"PF\n"
        width, height = map(int, file.readline().split())
        assert float(scale := file.readline()) == -1 and len(scale) < 80
        return np.fromfile(file, "<f4").reshape(height, width, 3)[::-1]


OTHER_READERS = {
    ".exr": lambda path: OpenEXR.File(str(path)).channels()["RGB"].pixels,
    ".hdr": lambda path: imagecodecs.rgbe_decode(path.read_bytes()),
    ".tif": tifffile.imread,
    ".pfm": read_pfm,
    ".npy": np.load,
}


@pytest.mark.parametrize("suffix", OTHER_READERS)
@pytest.mark.parametrize("view", [np.asarray, np.rot90, np.fliplr, np.asfortranarray, lambda x: x[:1, :1]])
def test_other_readers_get_any_view_back_with_settings_embedded(tmp_path, image, suffix, view):
    path, image = tmp_path / f"out{suffix.upper()}", view(image)
    write_image(path, image, half=False, settings=SETTINGS)
    tolerance = image.max(2, keepdims=True) / 128 if suffix == ".hdr" else 0
    for result in (OTHER_READERS[suffix](path), read_image(path)):
        assert result.shape == image.shape and (np.abs(result - image) <= tolerance).all()
    assert made_with(path, SETTINGS) and not made_with(path, SETTINGS + " ")
    assert suffix == ".pfm" or read_settings(path) == SETTINGS
    write_image(path, image)
    assert read_settings(path) is None


def test_settings_do_not_stop_npy_from_being_mapped(tmp_path, image):
    write_image(tmp_path / "out.npy", image, settings=SETTINGS)
    assert_array_equal(np.load(tmp_path / "out.npy", mmap_mode="r"), image)


@pytest.mark.parametrize("half", [True, False])
def test_an_exr_joined_from_bands_is_the_file_that_the_library_writes(tmp_path, half):
    image = np.random.default_rng(0).random((333, 1001, 3), np.float32)
    write_image(tmp_path / "ours.exr", image, half=half)
    header = {"compression": OpenEXR.PIZ_COMPRESSION if half else OpenEXR.NO_COMPRESSION}
    OpenEXR.File(header, {"RGB": image.astype("f2" if half else "f4")}).write(str(tmp_path / "whole.exr"))
    assert (tmp_path / "ours.exr").read_bytes() == (tmp_path / "whole.exr").read_bytes()


@pytest.mark.parametrize("scale", [1e-7, 1, 1e6])
def test_halves_are_used_only_where_they_hold_the_image(tmp_path, image, scale):
    write_image(tmp_path / "out.exr", image * scale)
    stored = OTHER_READERS[".exr"](tmp_path / "out.exr")
    assert stored.dtype == (np.float16 if scale == 1 else np.float32)
    assert_allclose(stored, image * scale, rtol=2**-11)


def test_exr_states_its_primaries_and_the_shot(tmp_path, image):
    metadata = Metadata(camera="A1", iso=200, frame_rate=Fraction(24000, 1001), timecode=b"\x12\x34\x56\x21\0\0\0\0")
    write_image(tmp_path / "out.exr", image, chromaticities=ACES, metadata=metadata)
    header = OpenEXR.File(str(tmp_path / "out.exr")).header()
    assert_allclose(header["chromaticities"], ACES, atol=1e-6)
    assert (header["cameraModel"], header["isoSpeed"], header["framesPerSecond"]) == ("A1", 200, metadata.frame_rate)
    code = header["timeCode"]
    assert (code.hours, code.minutes, code.seconds, code.frame) == (21, 56, 34, 12)


@pytest.mark.parametrize("suffix", [".exr", ".hdr", ".tif"])
def test_stated_primaries_are_converted_on_reading(tmp_path, suffix):
    red_in_rec2020 = np.full((2, 2, 3), [0.6274, 0.0691, 0.0164])  # ITU-R BT.2087
    write_image(tmp_path / f"out{suffix}", red_in_rec2020, chromaticities=REC2020)
    assert_allclose(read_image(tmp_path / f"out{suffix}")[0, 0], [1, 0, 0], atol=0.006)


@pytest.mark.parametrize("suffix", [".exr", ".hdr", ".tif", ".pfm", ".npy", ".dng"])
def test_writers_hold_no_second_copy_of_a_large_image(tmp_path, suffix):
    image = np.broadcast_to(np.float32(0.5), (3000, 2000, 3))
    tracemalloc.start()
    with limit_threads(1):
        (write_dng if suffix == ".dng" else write_image)(tmp_path / f"out{suffix}", image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < image.nbytes / 4


@pytest.mark.parametrize(
    ("name", "size", "mean"),
    [
        ("Rec709", (610, 406), (0.3653, 0.2778, 0.1153)),
        ("Rec709_YC", (610, 406), (0.3653, 0.2778, 0.1153)),
        ("XYZ", (610, 406), (0.3653, 0.2778, 0.1153)),
        ("Carrots", (600, 400), (0.2089, 0.1321, 0.0529)),
        ("Garden", (874, 493), 0.3341),
        ("ColorCodedLevels", (512, 512), 0.4946),
        ("t05", (340, 260), (0.0029, 0.0029, 0.7486)),
        ("t08", (501, 401), (0.0045, 0.0055, 0.4420)),
        ("WideColorGamut", (800, 800), (1.0991, 0.9623, 1.0819)),
        ("multipart.0001", (2048, 1556), (0.0543, 0.0442, 0.0614)),
    ],
)
def test_the_openexr_test_images(shared, name, size, mean):
    image = read_image(shared / "formats" / f"{name}.exr")
    assert image.shape == (*size[::-1], 3) and image.dtype == np.float32
    assert_allclose(image.mean((0, 1), np.float64), mean, atol=1e-3 if "YC" in name else 1e-4)


def test_nan_and_infinity_are_replaced_and_reported(shared):
    with pytest.warns(UserWarning, match="18 NaN or infinite"):
        image = read_image(shared / "formats" / "BrightRingsNanInf.exr")
    assert (image.min(), image.max(), (image == 0).sum()) == (0, 1025, 12)


def test_a_deep_exr_is_refused(shared):
    with pytest.raises(InputError, match=r"deep.*Flatten"):
        read_image(shared / "formats" / "Trunks.exr")


def test_a_renderers_named_layer_is_found(tmp_path, image):
    layers = {"View.Albedo": image * 0, "View.Combined": image}
    channels = {f"{name}.{c}": x[..., i].copy() for name, x in layers.items() for i, c in enumerate("RGB")}
    OpenEXR.File({}, channels).write(str(tmp_path / "in.exr"))
    assert_array_equal(read_image(tmp_path / "in.exr"), image)


@pytest.mark.parametrize("rle", [True, False])
@pytest.mark.parametrize(
    ("order", "store"),
    [
        ("-Y 9 +X 12", np.asarray),
        ("+Y 9 +X 12", np.flipud),
        ("-Y 9 -X 12", np.fliplr),
        ("+X 12 -Y 9", lambda x: x.swapaxes(0, 1)),
        ("+X 12 +Y 9", lambda x: np.rot90(x, -1)),
        ("-X 12 -Y 9", np.rot90),
    ],
)
def test_radiance_row_orders_and_exposures(tmp_path, order, store, rle):
    image = np.random.default_rng(0).integers(128, 256, (9, 12, 3)).astype(np.float32)
    header = "#?RGBE\nEXPOSURE=2\nold.hdr:\n\tEXPOSURE=7\nEXPOSURE= 4e0\nPRIMARIES=0 0 0 0 0 0 0 0\n"
    pixels = imagecodecs.rgbe_encode(store(image * 8).copy(), header=False, rle=rle)
    (tmp_path / "in.hdr").write_bytes(f"{header}FORMAT=32-bit_rle_rgbe\n\n{order}\n".encode() + pixels)
    assert_array_equal(read_image(tmp_path / "in.hdr"), image)


def test_radiance_keeps_negative_values_dark(tmp_path):
    write_image(tmp_path / "out.hdr", [[[1, -0.01, 0.5]]])
    assert_array_equal(read_image(tmp_path / "out.hdr"), [[[1, 0, 0.5]]])


@pytest.mark.parametrize(
    "save",
    [
        lambda file, x: np.save(file, x.astype(">f8")),
        lambda file, x: np.save(file, x.transpose(2, 0, 1)[None]),
        lambda file, x: np.save(file, np.dstack([x, x[..., 0] * 0])),
        lambda file, x: tifffile.imwrite(file, x.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
        lambda file, x: tifffile.imwrite(
            file, x, photometric="rgb", compression="lzw", predictor=True, tile=(16, 16), byteorder=">"
        ),
        lambda file, x: file.write(b"PF\r\n53 37\r\n1.000000\r\n" + x[::-1].astype(">f4").tobytes()),
    ],
)
def test_images_as_others_save_them_and_under_a_wrong_suffix(tmp_path, image, save):
    with (tmp_path / "in.exr").open("wb") as file:
        save(file, image)
    assert_array_equal(read_image(tmp_path / "in.exr"), image)


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda file: tifffile.imwrite(file, np.ones((8, 8, 3), np.uint16)), "uint16.*linear floats"),
        (lambda file: file.write(imagecodecs.png_encode(np.ones((8, 8, 3), np.uint8))), "PNG file, not a linear"),
        (lambda file: np.save(file, np.array([print], object)), "not plain numbers"),
        (lambda file: file.write(b"PF\n30000 20000\n-1\n"), "400 megapixels"),
        (lambda file: file.write(b"#?RADIANCE\n\n-Y 30000 +X 20000\n"), "400 megapixels"),
    ],
)
def test_what_is_no_linear_image_is_refused(tmp_path, save, cause):
    with (tmp_path / "in").open("wb") as file:
        save(file)
    with pytest.raises(InputError, match=cause):
        read_image(tmp_path / "in")


def test_an_unknown_suffix_writes_nothing(tmp_path, image):
    with pytest.raises(OutputError, match=r"\.bmp.*\.exr"):
        write_image(tmp_path / "out.bmp", image)
    assert not list(tmp_path.iterdir())
