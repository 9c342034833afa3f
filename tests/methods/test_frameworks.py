import numpy as np
import pytest
from scipy.ndimage import correlate, zoom

from snaphdr import Sensor, SnaphdrError, reconstruct, simulate
from snaphdr.methods import Method
from snaphdr.methods.exposures import correct_pixels, interpolate, merge, numpy_tent
from snaphdr.methods.layout import Layout
from snaphdr.metrics import g_cpsnr
from snaphdr.sensor import spread

ME_CFA = Sensor.load("me-cfa")
EXACT = Sensor(ME_CFA.colors, ME_CFA.gains, white=1)


def ramp(height=96, width=112):
    rows, columns = np.mgrid[:height, :width]
    return np.stack([0.01 + 2e-4 * rows, 0.01 + 3e-4 * columns, 0.05 - 1e-4 * (rows + columns)], -1)


def bicubic(image, factor):
    return zoom(image, (factor, factor, 1), order=3, grid_mode=True, mode="nearest")


def test_interpolation_is_a_normalised_tent_filter():
    values = np.random.default_rng(0).random((1, 13, 17))
    mask = spread(np.array([[0, 0, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]], float), (13, 17))[None]
    kernel = np.outer([1, 2, 3, 4, 3, 2, 1], [1, 2, 3, 2, 1])[None]
    expected = correlate(values * mask, kernel, mode="constant") / correlate(mask, kernel, mode="constant")
    np.testing.assert_allclose(interpolate(values, mask, numpy_tent((4, 3))), expected)


def test_the_merge_follows_debevec():
    images = [np.array([0.1, 1, 0, 0.02]), np.array([0.5, 1, 0, 1.0])]
    weighted = np.exp((0.1 * np.log(0.1) + 0.5 * np.log(0.5 / 4)) / 0.6)
    np.testing.assert_allclose(merge(images, [1, 4]), [weighted, 1, 0, 0.02], rtol=1e-6)


@pytest.mark.parametrize("light", [0.5, 0.1, 0.001])
def test_correction_restores_clipped_and_black_pixels_of_a_flat_field(light):
    layout, shape = Layout.of(ME_CFA), (16, 16)
    gain, level = spread(ME_CFA.gains, shape)[None], spread(layout.levels, shape)
    color = (spread(layout.channels, shape) == np.arange(3)[:, None, None]).astype(float)
    truth = light * np.tensordot([1, 0.8, 0.6], color, 1)[None]
    x = np.where(truth * gain < 0.005, 0, np.minimum(truth * gain, 1))
    assert not np.allclose(x / gain, truth)
    np.testing.assert_allclose(correct_pixels(x, gain, color, level, layout, numpy_tent((4, 4))), truth, rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "model"),
    [("demosaic", "bilinear"), ("demosaic", "menon"), ("interpolate", "linear"), ("interpolate", bicubic)],
)
@pytest.mark.parametrize("phase", [(0, 0), (1, 2), (3, 3)])
def test_a_ramp_comes_back_in_place(method, model, phase):
    """A sub-mosaic left at the wrong offset would be out by 1e-4 or more."""
    sensor = EXACT.shifted(*phase)
    result = reconstruct(simulate(ramp(), sensor), sensor, method, model)
    np.testing.assert_allclose(result[24:-24, 24:-24], ramp()[24:-24, 24:-24], atol=1e-5)


def test_menon_is_the_librarys_on_gamma_encoded_values(make_scene):
    from colour_demosaicing import demosaicing_CFA_Bayer_Menon2007

    sensor = Sensor("RGGB", white=1)
    mosaic = simulate(make_scene(500, 420), sensor)
    expected = np.maximum(demosaicing_CFA_Bayer_Menon2007(mosaic ** (1 / 2.2), "RGGB"), 0) ** 2.2
    close = np.isclose(reconstruct(mosaic, sensor, "demosaic", "menon"), expected, atol=1e-5)
    assert close[10:-10, 10:-10].mean() > 0.999  # Rounding can tip its choice of direction.


def test_correction_helps_as_section_4_3_claims(make_scene):
    scene = make_scene(96, 96)
    mosaic = simulate(scene, ME_CFA)
    with_it, without = (reconstruct(mosaic, ME_CFA, "demosaic", correction=on).clip(0, 1) for on in (True, False))
    assert g_cpsnr(with_it, scene) > g_cpsnr(without, scene) + 3


@pytest.mark.parametrize("method", ["demosaic", "interpolate"])
def test_missing_pixels_are_not_used(method):
    mosaic, missing = simulate(ramp(), EXACT), np.zeros(ramp().shape[:2], bool)
    missing[40, 41] = True
    result = reconstruct(np.where(missing, 0.9, mosaic), EXACT, method, missing=missing)
    np.testing.assert_allclose(result, reconstruct(mosaic, EXACT, method), atol=1e-6)


def test_a_function_is_found_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "my_grey.py").write_text("def grey(mosaic):\n    return mosaic[..., None].repeat(3, 2)\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # Restores the path afterwards.
    result = Method.parse("demosaic:my_grey:grey")(np.full((8, 8), 0.25), Sensor("RGGB", white=1))
    np.testing.assert_allclose(result, 0.25, rtol=1e-5)


@pytest.mark.parametrize(
    ("sensor", "method", "model", "cause"),
    [
        ("quad-bayer", "demosaic", "menon", "Bayer demosaicker"),
        ("me-cfa", "demosaic", lambda mosaic: mosaic, "must return"),
        ("me-cfa", "demosaic", "no_such_module:f", "cannot be imported"),
        ("me-cfa", "demosaic", "amaze", "no such demosaicker"),
        (Sensor("RGGB", [[1, 4], [4, 4]], white=255), "interpolate", None, "lacks a colour"),
    ],
)
def test_a_framework_says_what_it_cannot_do(sensor, method, model, cause):
    with pytest.raises(SnaphdrError, match=cause):
        reconstruct(np.zeros((8, 8)), sensor, method, model)
