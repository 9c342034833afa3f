import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal

from snaphdr.errors import InputError
from snaphdr.io import read_capture
from snaphdr.sensor import spread

MATRIX = np.array([[0.65, -0.12, -0.09], [-0.38, 1.16, 0.25], [-0.04, 0.15, 0.6]])


def overwrite(path, **values):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name, value in values.items():
            tiff.pages[0].tags[name].overwrite(value)


@pytest.mark.parametrize(
    "storage",
    [
        {"rowsperstrip": 7, "byteorder": ">"},
        {"bitspersample": 12},
        {"bitspersample": 14, "tile": (16, 32)},
        {"thumbnail": True, "bigtiff": True},
        {"thumbnail": True, "compression": "zlib", "predictor": 2},
        {"compression": 52546, "compressionargs": {"lossless": True, "effort": 1}, "tile": (32, 32)},
    ],
)
def test_every_way_to_store_the_codes(make_dng, codes, storage):
    capture = read_capture(make_dng(codes, name="in.CR2", CFAPattern=[1, 2, 0, 1], **storage))
    assert_array_equal(capture.mosaic, codes)
    assert capture.colors == ("GB", "RG") and capture.black == 0
    assert (capture.white, capture.white_stated) == (2 ** storage.get("bitspersample", 16) - 1, False)


@pytest.mark.parametrize("shape", [(32, 32), (32, 16, 2), (16, 64), (16, 32, 2), (16, 16, 4)])
@pytest.mark.parametrize("predictor", [1, 6])
def test_lossless_jpeg_tiles_of_any_inner_shape(make_dng, codes, shape, predictor):
    padded = np.pad(codes, ((0, 18), (0, 26)))
    tiles = [padded[y : y + 32, x : x + 32].reshape(shape) for y in (0, 32) for x in (0, 32, 64)]
    space = {"colorspace": "UNKNOWN", "outcolorspace": "UNKNOWN"}
    streams = [
        imagecodecs.jpeg8_encode(t, lossless=True, predictor=predictor, bitspersample=14, **space) for t in tiles
    ]
    path = make_dng(iter(streams), shape=codes.shape, dtype="u2", tile=(32, 32), compression="zlib")
    overwrite(path, Compression=7, BitsPerSample=14)
    assert_array_equal(read_capture(path).mosaic, codes)

    overwrite(path, TileByteCounts=[len(stream) - 100 for stream in streams])
    with pytest.raises(InputError, match="tile has no end"):
        read_capture(path)


@pytest.mark.parametrize(("dtype", "predictor"), [("f2", 3), ("f4", 34894)])
def test_float_codes_have_white_at_one(make_dng, codes, dtype, predictor):
    stored = (codes / 4096).astype(dtype)
    capture = read_capture(make_dng(stored, compression="zlib", predictor=predictor))
    assert_array_equal(capture.mosaic, stored)
    assert (capture.white, capture.mosaic.dtype) == (1, np.float32)


def test_interleaved_rows_and_columns(make_dng, codes):
    stored = np.vstack([codes[field::3] for field in range(3)])
    stored = np.hstack([stored[:, 0::2], stored[:, 1::2]])
    assert_array_equal(read_capture(make_dng(stored, RowInterleaveFactor=3, ColumnInterleaveFactor=2)).mosaic, codes)


def test_the_linearization_table_comes_before_the_levels(make_dng, codes):
    table = np.arange(200) ** 2
    capture = read_capture(
        make_dng((codes >> 4).astype("u1"), LinearizationTable=table, BlackLevel=9, WhiteLevel=39000)
    )
    assert_array_equal(capture.mosaic, np.minimum(codes >> 4, 199) ** 2)
    assert (capture.black, capture.white, capture.white_stated) == (9, 39000, True)


def test_patterns_count_from_an_odd_active_area(make_dng, codes):
    black = np.arange(8).reshape(4, 2) + 60.25
    quad = np.kron([[0, 1], [1, 2]], np.ones((2, 2), int))
    tags = {"CFARepeatPatternDim": [4, 4], "CFAPattern": quad, "BlackLevelRepeatDim": [4, 2], "BlackLevel": black}
    capture = read_capture(make_dng(codes, ActiveArea=[3, 5, 44, 68], **tags))
    assert_array_equal(capture.mosaic, codes[3:44, 5:68])
    assert_array_equal(capture.black, black)
    assert capture.colors == ("RRGG", "RRGG", "GGBB", "GGBB")


@pytest.mark.parametrize("periodic", [True, False])
def test_black_deltas_of_more_than_1024_rows(make_dng, periodic):
    random = np.random.default_rng(0)
    rows, columns = random.integers(-40, 40, 1500) / 4, random.integers(-40, 40, 30) / 4
    if periodic:
        rows, columns = np.resize(rows[:4], 1500), columns * 0 + 2
    stored = random.integers(0, 4000, (1500, 34), dtype=np.uint16)
    stored[::7, 9] = 4095
    tags = {"BlackLevel": 100, "BlackLevelDeltaV": rows, "BlackLevelDeltaH": columns, "WhiteLevel": 4095}
    capture = read_capture(make_dng(stored, ActiveArea=[0, 4, 1500, 34], **tags))
    light, clipped = capture.mosaic - spread(capture.black, (1500, 30)), stored[:, 4:] == 4095
    assert_allclose(light[~clipped], (stored[:, 4:] - (100 + rows[:, None] + columns))[~clipped], atol=1e-3)
    assert (capture.mosaic[clipped] == 4095).all() and capture.black.shape == ((4, 1) if periodic else (1, 1))


@pytest.mark.parametrize("margin", ["unlit", "stated", "picture", "flat picture", "padding"])
def test_only_unlit_margins_count_as_masked_and_keep_the_patterns_phase(make_dng, margin):
    stored = np.random.default_rng(0).normal(500, 2, (200, 80)) + (np.arange(80) - 27) % 4 * 10
    stored[:, 26:] += 900
    stored[:, :26] += {"picture": np.linspace(-40, 40, 200)[:, None], "flat picture": 900}.get(margin, 0)
    stored[:, :26] *= margin != "padding"
    tags = {"MaskedAreas": [0, 2, 200, 16]} if margin == "stated" else {}
    masked = read_capture(
        make_dng(stored.round().astype("u2"), ActiveArea=[0, 27, 200, 80], BlackLevel=512, **tags)
    ).masked
    if margin in ("unlit", "stated"):
        assert_allclose(masked.mean(0), np.resize([500, 510, 520, 530], 12 if tags else 20), atol=0.6)
    else:
        assert masked is None


def test_colour_matrices_take_in_calibration_and_analog_balance(make_dng, codes):
    unit, balance = np.diag([1.1, 1, 0.9]), np.array([2, 1, 1.5])
    tags = {"ColorMatrix1": MATRIX, "CalibrationIlluminant1": 21, "CameraCalibration1": unit, "AnalogBalance": balance}
    tags |= {"ColorMatrix2": MATRIX.T, "CalibrationIlluminant2": 17, "AsShotWhiteXY": [0.35, 0.36]}
    metadata = read_capture(make_dng(codes, **tags)).metadata
    (warm, warm_matrix), (cool, cool_matrix) = metadata.color_matrices
    assert (warm, cool, metadata.white_xy, metadata.neutral) == (2850, 6500, (0.35, 0.36), None)
    assert_allclose(warm_matrix, np.diag(balance) @ MATRIX.T)
    assert_allclose([cool_matrix, metadata.xyz_to_camera], [np.diag(balance) @ unit @ MATRIX] * 2)


def test_colour_tags_follow_the_order_of_the_planes(make_dng, codes):
    tags = {"ColorMatrix1": MATRIX[::-1], "AsShotNeutral": [0.7, 1, 0.5]}
    metadata = read_capture(make_dng(codes, thumbnail=True, CFAPlaneColor=[2, 1, 0], **tags)).metadata
    assert_allclose(metadata.xyz_to_camera, MATRIX)
    assert_allclose(metadata.neutral, [0.5, 1, 0.7])


def test_a_gain_map_for_each_site_and_a_vignette(make_dng, codes, opcode_list):
    ramp = np.array([[1, 2, 3], [2, 3, 4]])
    maps = [
        (9, 0, "10I4dI6f", *site, 46, 70, 0, 1, 2, 2, 2, 3, 1, 0.5, 0, 0, 1, *(ramp * scale).flat)
        for site, scale in (((0, 0), 1.5), ((0, 1), 1), ((1, 0), 1), ((1, 1), 0.5))
    ]
    vignette = opcode_list((3, 0, "7d", 0.5, 0, 0, 0, 0, 0.5, 0.5))
    metadata = read_capture(make_dng(codes, OpcodeList2=opcode_list(*maps), OpcodeList3=vignette)).metadata
    y, x = np.mgrid[:46, :70] + 0.5
    expected = (1 + y / 46 + 2 * x / 70) * (1 + 0.5 * ((y - 23) ** 2 + (x - 35) ** 2) / (23**2 + 35**2))
    expected = expected[..., None] * [1.5, 1, 0.5]
    assert_allclose(metadata.shading_gains(codes.shape), expected, rtol=1e-3)
    assert_allclose(metadata.shading_gains(codes.shape, slice(40, 64)), expected[40:], rtol=1e-3)


def test_marked_pixels_become_defects(make_dng, codes, opcode_list):
    codes |= 1
    codes[9, 9] = codes[0, 0] = 0
    marks = opcode_list((4, 1, "2I", 0, 0), (5, 1, "9I", 0, 1, 1, 5, 6, 20, 30, 21, 32))
    defects = read_capture(make_dng(codes, OpcodeList1=marks, ActiveArea=[2, 2, 46, 70])).metadata.defects
    assert defects.tolist() == [[3, 4], [7, 7], [18, 28], [18, 29]]


@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"CFAPattern": [0, 1, 6, 2]}, "RGBW mosaic"),
        ({"CFAPattern": [1, 1, 1, 1]}, "monochrome"),
        ({"photometric": 34892}, "monochrome"),
        ({"CFALayout": 2}, "staggered"),
        ({"DNGBackwardVersion": [2, 0, 0, 0]}, "reader of DNG 2.0"),
        ({"ActiveArea": [0, 0, 50, 70]}, "ActiveArea"),
        ({"BlackLevel": 300, "WhiteLevel": 255}, "black level"),
        ({"OpcodeList2": bytes([0, 0, 0, 1, 0, 0, 0, 8]) + bytes(12)}, "requires opcode 8"),
    ],
)
def test_unusable_dngs_are_refused_for_their_cause(make_dng, codes, tags, cause):
    photometric = tags.get("photometric", 32803)
    path = make_dng(codes, **tags | {"photometric": 32803})
    overwrite(path, PhotometricInterpretation=photometric)
    with pytest.raises(InputError, match=cause):
        read_capture(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ImageWidth": 30000, "ImageLength": 20000}, "400 megapixels"),
        ({"ImageWidth": 20000, "ImageLength": 20000}, "tiles are missing"),
        ({"Compression": 9}, "GoPro"),
        ({"Compression": 32767}, "compression .number 32767"),
    ],
)
def test_headers_are_checked_before_decoding(make_dng, codes, changes, cause):
    overwrite(path := make_dng(codes, tile=(16, 16)), **changes)
    with pytest.raises(InputError, match=cause):
        read_capture(path)


def test_a_size_of_the_wrong_type_is_refused_before_it_is_multiplied(make_dng, codes):
    with tifffile.TiffFile(path := make_dng(codes, tile=(16, 16)), mode="r+") as tiff:
        tiff.pages[0].tags["ImageLength"].overwrite(b"\x14", dtype=1)
    with pytest.raises(InputError, match="size is not a number"):
        read_capture(path)


def test_the_550ds_border_gives_its_true_black_and_its_made_up_tags_are_dropped(shared):
    capture = read_capture(shared / "captures" / "canon550d.dng")
    assert (capture.masked.mean(), capture.masked.std()) == pytest.approx((2048.8, 17.0), abs=0.1)
    assert (capture.metadata.neutral, capture.metadata.iso, capture.metadata.baseline_exposure) == (None, None, 0)
