import warnings

import numpy as np
import pytest

from snaphdr import color
from snaphdr.errors import InputError

XYZ = (1, 0, 0, 1, 0, 0, 1 / 3, 1 / 3)


@pytest.fixture(scope="module")
def colour():
    with warnings.catch_warnings(action="ignore"):
        return pytest.importorskip("colour")


@pytest.mark.parametrize(("space", "name"), [(color.REC2020, "ITU-R BT.2020"), (color.ACES, "ACES2065-1")])
def test_conversions_match_colour_science(colour, space, name):
    expected = colour.matrix_RGB_to_RGB(colour.RGB_COLOURSPACES[name], "ITU-R BT.709", "Bradford")
    np.testing.assert_allclose(color.conversion_matrix(space), expected, atol=1e-6)


def test_xyz_is_converted_without_adaptation():
    np.testing.assert_allclose(color.conversion_matrix(XYZ)[0], [3.2410, -1.5374, -0.4986], atol=1e-4)


@pytest.mark.parametrize("chromaticities", [(0,) * 8, (0.3,) * 8, (np.nan,) * 8])
def test_chromaticities_that_span_nothing_are_refused(chromaticities):
    with pytest.raises(InputError, match="no colour space"):
        color.rgb_to_xyz(chromaticities)


def test_a_camera_matrix_gives_back_the_colours_that_the_camera_saw():
    xyz_to_camera = np.array([[0.6941, -0.1164, -0.0857], [-0.3825, 1.1597, 0.2534], [-0.0416, 0.1540, 0.6039]])
    seen = xyz_to_camera @ color.rgb_to_xyz(color.REC709)
    np.testing.assert_allclose(color.camera_to_rgb(xyz_to_camera, seen.sum(1)) @ seen, np.eye(3), atol=1e-12)
    neutral = np.array([0.68, 1, 0.45])
    np.testing.assert_allclose(color.camera_to_rgb(xyz_to_camera, neutral, color.ACES) @ neutral, 1)


def test_transfer_functions_match_their_definitions(colour):
    x = np.linspace(0, 1, 1001)
    np.testing.assert_allclose(color.srgb_encode(x), colour.cctf_encoding(x, "sRGB"), atol=1e-12)
    np.testing.assert_allclose(color.mu_law(x), np.log(1 + 5000 * x) / np.log(5001))


def test_tone_map_follows_its_curve_to_within_a_code():
    image = np.exp(np.random.default_rng(0).uniform(-14, 2, (40, 50, 3))).astype(np.float32)
    image[0, :2] = [[-1, -0.0, 0], [1e30, 50, 8]]
    expected = 255 * color.srgb_encode(color.ToneCurve.fit(image)(image.astype(np.float64)))
    assert np.abs(color.tone_map(image) - expected).max() < 0.7
    assert color.tone_map(image)[0, :2].tolist() == [[0, 0, 0], [255, 255, 255]]


@pytest.mark.parametrize(("level", "codes"), [(0, (0, 0)), (-1, (0, 0)), (1e-5, (109, 118)), (300, (109, 118))])
def test_a_flat_picture_is_middle_grey_whatever_its_level(level, codes):
    # In sRGB, 0.18 is 118, and 0.18 / 1.18 is 109.
    assert codes[0] <= color.tone_map(np.full((1, 1, 3), level, np.float32)).min() <= codes[1]


def test_black_bodies_match_plancks_law(colour):
    for kelvin in (2000, 2856, 6504, 12000):
        xyz = color.black_body(np.array([float(kelvin)]))[0]
        np.testing.assert_allclose(xyz[:2] / xyz.sum(), colour.UCS_uv_to_xy(colour.CCT_to_uv([kelvin, 0])), atol=1e-3)


@pytest.mark.parametrize("xy", [(0.4476, 0.4074), (0.3805, 0.3768), (0.28, 0.29)])
def test_matrices_for_two_lights_are_interpolated_as_the_dng_specification_says(colour, xy):
    tungsten = np.array([[0.7755, -0.2449, -0.0349], [-0.3106, 1.0222, 0.3362], [-0.0156, 0.0986, 0.6409]])
    daylight = np.array([[0.6941, -0.1164, -0.0857], [-0.3825, 1.1597, 0.2534], [-0.0416, 0.1540, 0.6039]])
    by_light = (2856, tungsten), (6504, daylight)
    kelvin = colour.uv_to_CCT(colour.xy_to_UCS_uv(xy), "Robertson 1968")[0]
    share = np.clip((1 / kelvin - 1 / 6504) / (1 / 2856 - 1 / 6504), 0, 1)
    matrix = share * tungsten + (1 - share) * daylight
    neutral = color.neutral_of_light(daylight, xy, by_light)
    seen = matrix @ colour.xy_to_XYZ(xy)
    np.testing.assert_allclose(neutral, seen / seen[1], atol=2e-3)
    expected = colour.XYZ_to_RGB(np.linalg.inv(matrix / seen[1]).T, "ITU-R BT.709", xy, "Bradford").T
    np.testing.assert_allclose(color.camera_to_rgb(daylight, neutral, by_light=by_light), expected, atol=0.01)
