import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from snaphdr import Sensor, SnaphdrError, reconstruct, simulate
from snaphdr.methods import Method, engines, learned
from snaphdr.methods.frame import Frame
from snaphdr.methods.model_file import BUNDLED, load_model
from snaphdr.metrics import g_cpsnr
from snaphdr.sensor import PRESETS

DUAL_ISO = Sensor.load("dual-iso")
MODELS = ["default", "fast"]


def score(image, scene):
    return g_cpsnr(image.clip(0, 1), scene)


@pytest.mark.parametrize("model", MODELS)
def test_it_beats_the_baseline_on_every_layout(model, make_scene, unusual_sensors):
    scene = make_scene(120, 131)
    for name, sensor in ({name: name for name in PRESETS} | unusual_sensors).items():
        mosaic = simulate(scene, sensor)
        ours, baseline = reconstruct(mosaic, sensor, model=model), reconstruct(mosaic, sensor, "demosaic")
        assert score(ours, scene) > score(baseline, scene) + {"default": 2, "fast": 1}[model], name


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("name", ["me-cfa", "quad-bayer", "random"])
def test_windows_leave_no_seam(model, name, make_scene, unusual_sensors):
    sensor = unusual_sensors.get(name) or Sensor.load(name)
    scene = make_scene(301, 283)
    frame = Frame(simulate(scene, sensor), sensor)
    whole, tiled = (learned.run_model(load_model(model), frame, side=side) for side in (9999, 160))
    np.testing.assert_allclose(tiled[20:-20, 20:-20], whole[20:-20, 20:-20], rtol=5e-3, atol=1e-6)
    np.testing.assert_allclose(tiled, whole, rtol=0.01, atol=1e-6)
    assert np.quantile(np.abs(tiled / whole - 1), 0.999) < 3e-3
    rim = np.pad(np.zeros((285, 267), bool), 8, constant_values=True)
    assert np.std(tiled[rim] / scene[rim]) == pytest.approx(np.std(whole[rim] / scene[rim]), rel=0.01)


@given(st.integers(1, 19), st.integers(1, 19), st.sampled_from(list(PRESETS)), st.integers(0, 3), st.integers(0, 3))
def test_any_size_and_phase(height, width, name, down, across):
    sensor = Sensor.load(name).shifted(down, across)
    result = reconstruct(simulate(np.full((height, width, 3), 0.03), sensor), sensor)
    assert (result.shape, result.dtype) == ((height, width, 3), np.float32)
    np.testing.assert_allclose(result, 0.03, rtol=0.3)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("body", [(0.6, 0.15, 0.01), (0.05, 0.5, 0.03), (0.02, 0.1, 0.6)])
def test_white_gloss_leaves_no_specks_on_a_strong_colour(model, body):
    gloss = 0.04 * np.exp(2 * gaussian_filter(np.random.default_rng(0).standard_normal((96, 96)), 0.7))
    scene = np.add.outer(gloss, body)
    error = reconstruct(simulate(scene, "bayer"), "bayer", model=model) - scene
    assert error[8:-8, 8:-8, np.argmax(body)].std() < gloss.std()


def test_phases_are_equally_good(make_scene):
    scene = make_scene(400, 400)
    sensors = [Sensor.load("me-cfa").shifted(*phase) for phase in ((0, 0), (0, 1), (1, 2), (2, 2))]
    assert np.ptp([score(reconstruct(simulate(scene, sensor), sensor), scene) for sensor in sensors]) < 0.3


def test_the_type_and_strides_of_the_codes_do_not_matter(make_scene):
    mosaic = simulate(make_scene(40, 50), DUAL_ISO)
    expected = reconstruct(mosaic, DUAL_ISO)
    for other in (mosaic.astype(">u2"), mosaic.astype(float), np.asfortranarray(mosaic), mosaic.tolist()):
        np.testing.assert_array_equal(reconstruct(other, DUAL_ISO), expected)


def test_float_codes_with_white_at_one_lose_nothing(make_scene):
    scene, mosaic = make_scene(96, 96), simulate(make_scene(96, 96), DUAL_ISO)
    unit = Sensor(**DUAL_ISO.to_dict() | {"black": 0, "white": 1, "clip": 1})
    expected = score(reconstruct(mosaic, DUAL_ISO), scene)
    assert score(reconstruct((mosaic - 2048.0) / 16383, unit), scene) == pytest.approx(expected, abs=0.02)


def test_a_clip_level_below_white_keeps_the_scale(make_scene):
    sensor = Sensor(**DUAL_ISO.to_dict() | {"clip": [[16000], [16000], [13000], [13000]]})
    scene = make_scene(96, 96).clip(max=0.8)
    expected = score(reconstruct(simulate(scene, DUAL_ISO), DUAL_ISO), scene)
    result = reconstruct(simulate(scene, sensor), sensor)
    assert np.median(result / scene) == pytest.approx(1, abs=0.003)
    assert score(result, scene) > expected - 1  # The high gain has lost a third of its range.


def test_missing_pixels_are_filled_whatever_they_hold(make_scene):
    scene = make_scene(96, 96)
    mosaic, missing = simulate(scene, DUAL_ISO), np.random.default_rng(0).random((96, 96)) < 0.01
    hot, dead = (reconstruct(np.where(missing, code, mosaic), DUAL_ISO, missing=missing) for code in (18431, 0))
    np.testing.assert_array_equal(hot, dead)
    assert score(hot, scene) > score(reconstruct(mosaic, DUAL_ISO), scene) - 0.4


@pytest.mark.parametrize(("light", "gain", "read"), [(0.002, 16, 8e-7), (0.3, 1, 1.625e-7)])
def test_grain_is_that_of_the_best_exposure_on_every_row(light, gain, read):
    mosaic = simulate(np.full((128, 256, 3), light), DUAL_ISO)
    natural = np.sqrt(2e-5 * gain * light * gain + read) / gain
    grainy, half, smooth = (reconstruct(mosaic, DUAL_ISO, denoise=amount) for amount in (0, 0.5, 1))
    assert [grainy[row::4].std() for row in range(4)] == pytest.approx([natural] * 4, rel=0.3)
    assert smooth.std() < 0.4 * natural < half.std() < grainy.std()
    assert grainy.mean() == pytest.approx(light, rel=0.01)


def test_grain_does_not_draw_a_slightly_wrong_gain():
    mosaic = simulate(
        np.full((128, 256, 3), 0.03), Sensor(**DUAL_ISO.to_dict() | {"gains": [[1], [1], [16.5], [16.5]]})
    )
    grain = reconstruct(mosaic, DUAL_ISO, denoise=0) - reconstruct(mosaic, DUAL_ISO)
    assert np.ptp(grain.reshape(-1, 4, 256, 3).mean((0, 2, 3))) < 0.002 * 0.03


@pytest.mark.skipif(engines.openvino_precision() != "bfloat16", reason="this processor has no bfloat16")
@pytest.mark.parametrize("model", MODELS)
def test_bfloat16_is_as_good_as_float32(model, make_scene, monkeypatch):
    scene = make_scene(200, 200)
    mosaic = simulate(scene, DUAL_ISO)
    exact = reconstruct(mosaic, DUAL_ISO, model=model)
    monkeypatch.setattr(learned, "_WORTH_COMPILING", 0)
    reduced = reconstruct(mosaic, DUAL_ISO, model=model)
    assert not np.array_equal(reduced, exact)
    assert score(reduced, scene) == pytest.approx(score(exact, scene), abs=0.02)


@pytest.mark.skipif(not engines.openvino_precision(), reason="OpenVINO is absent or switched off")
@pytest.mark.parametrize(("method", "model"), [("network", "default"), ("network", "fast"), ("paper", None)])
def test_both_engines_agree_in_float32(method, model, make_scene, monkeypatch):
    mosaic = simulate(make_scene(64, 64), "me-cfa")
    exact = reconstruct(mosaic, "me-cfa", method, model)
    monkeypatch.setattr(learned, "_WORTH_COMPILING", 0)
    monkeypatch.setattr(learned, "openvino_precision", lambda: "float32")
    compiled = reconstruct(mosaic, "me-cfa", method, model)
    assert not np.array_equal(compiled, exact)
    np.testing.assert_allclose(compiled, exact, rtol=1e-3, atol=1e-5)


def test_without_openvino_a_large_frame_takes_onnxruntime(make_scene, monkeypatch):
    mosaic = simulate(make_scene(64, 64), DUAL_ISO)
    exact = reconstruct(mosaic, DUAL_ISO)
    monkeypatch.setattr(learned, "_WORTH_COMPILING", 0)
    monkeypatch.setattr(learned, "openvino_precision", lambda: None)
    np.testing.assert_array_equal(reconstruct(mosaic, DUAL_ISO), exact)


def test_a_large_frame_loads_neither_torch_nor_telemetry(tmp_path):
    program = (
        "import sys, numpy, snaphdr\n"
        "for side in (16, 1100): snaphdr.reconstruct(numpy.ones((side, side), 'u2'), 'bayer', model='fast')\n"
        "print([name for name in sys.modules if 'telemetry' in name or name == 'torch'])"
    )
    run = subprocess.run([sys.executable, "-c", program], env={"HOME": str(tmp_path)}, capture_output=True, text=True)
    assert (run.stdout, run.stderr, list(tmp_path.iterdir())) == ("[]\n", "", [])


@pytest.mark.parametrize(
    ("mosaic", "options", "cause"),
    [
        (np.zeros((4, 4, 3)), {}, "one value a pixel"),
        (np.zeros((0, 4)), {}, "no pixels"),
        (np.array([[1, np.nan]]), {}, "row 0, column 1"),
        (np.zeros((4, 4)), {"method": "best"}, "not known"),
        (np.zeros((4, 4)), {"model": "huge"}, "bundled models are default, fast"),
        (np.zeros((4, 4)), {"denoise": float("nan")}, "strength"),
        (np.zeros((4, 4)), {"missing": np.zeros((2, 2))}, "shape"),
        (np.zeros((4, 4)), {"threads": 0}, "1 or more"),
    ],
)
def test_bad_arguments_name_the_cause(mosaic, options, cause):
    with pytest.raises(SnaphdrError, match=cause):
        reconstruct(mosaic, "bayer", **options)


def test_cuda_is_refused_where_there_is_none():
    if "CUDAExecutionProvider" in engines._onnxruntime().get_available_providers():
        pytest.skip("onnxruntime has CUDA here")
    with pytest.raises(SnaphdrError, match="onnxruntime-gpu"):
        reconstruct(np.zeros((4, 4)), "bayer", device="cuda")


@pytest.mark.parametrize("kept", [0, 100, -100])
def test_a_cut_model_file_is_refused(kept, tmp_path):
    (tmp_path / "cut.safetensors").write_bytes((BUNDLED / "fast.safetensors").read_bytes()[:kept])
    with pytest.raises(SnaphdrError, match=r"cut\.safetensors: this is not a whole"):
        reconstruct(np.zeros((4, 4)), "bayer", model=tmp_path / "cut.safetensors")


@pytest.mark.parametrize("text", ["network", "network:fast", "paper", "demosaic-uncorrected:menon", "demosaic:a.b:c"])
def test_a_method_is_spelt_as_it_is_read(text):
    assert str(Method.parse(text)) == text
