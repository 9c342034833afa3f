import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snaphdr import Sensor, reconstruct, simulate
from snaphdr.metrics import g_cpsnr
from snaphdr.sensor import PRESETS


def test_it_is_the_mean_of_a_frame_and_its_transpose(make_scene):
    sensor = Sensor(**Sensor.load("quad-bayer").to_dict() | {"clip": 900})
    mosaic, missing = simulate(make_scene(50, 71), sensor), np.random.default_rng(0).random((50, 71)) < 0.01
    upright = reconstruct(mosaic, sensor, missing=missing)
    turned = reconstruct(mosaic.T, sensor, missing=missing.T).swapaxes(0, 1)
    np.testing.assert_allclose(reconstruct(mosaic, sensor, "ensemble", missing=missing), (upright + turned) / 2, 1e-5)


@pytest.mark.parametrize("name", PRESETS)
def test_it_beats_one_pass(name, make_scene):
    scene = make_scene(150, 161)
    one, mean = (reconstruct(simulate(scene, name), name, method, "fast") for method in ("network", "ensemble"))
    assert g_cpsnr(mean.clip(0, 1), scene) > g_cpsnr(one.clip(0, 1), scene)


def test_a_layout_without_symmetry_gets_one_pass(make_scene, unusual_sensors):
    sensor = unusual_sensors["random"]
    mosaic = simulate(make_scene(40, 50), sensor)
    np.testing.assert_array_equal(reconstruct(mosaic, sensor, "ensemble"), reconstruct(mosaic, sensor))


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from(list(PRESETS)), st.integers(0, 3), st.integers(0, 3))
def test_any_size_and_phase(height, width, name, down, across):
    sensor = Sensor.load(name).shifted(down, across)
    result = reconstruct(simulate(np.full((height, width, 3), 0.03), sensor), sensor, "ensemble", "fast")
    assert (result.shape, result.dtype) == ((height, width, 3), np.float32)
    np.testing.assert_allclose(result, 0.03, rtol=0.3)


def test_grain_is_as_strong_as_in_one_pass_on_clipped_rows_too():
    mosaic = simulate(np.full((128, 256, 3), 0.3), "dual-iso")
    one, mean = (reconstruct(mosaic, "dual-iso", method, denoise=0) for method in ("network", "ensemble"))
    assert [mean[row::4].std() for row in range(4)] == pytest.approx([one[row::4].std() for row in range(4)], rel=0.05)


def test_progress_runs_once_through_all_passes():
    calls = []
    reconstruct(np.zeros((16, 16), "u2"), "bayer", "ensemble", "fast", progress=lambda *call: calls.append(call))
    assert calls == [(done, 8) for done in range(1, 9)]
