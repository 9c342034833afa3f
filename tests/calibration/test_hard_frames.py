"""Frames at the edge of what can be told: drifting ratios, night scenes, and texture without a flat spot."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import snaphdr
from snaphdr import Sensor, simulate
from snaphdr.calibration import calibrate
from snaphdr.capture import Capture
from snaphdr.io import write_mosaic
from snaphdr.sensor import spread


def polarised(gains, black=0, clip=255):
    return Sensor("quad-RGGB", gains, black, 255, clip, shot_variance=3e-4, read_variance=4e-6)


def calibrate_bare(light, sensor):
    """From a file that states nothing, such as a PNG."""
    return calibrate(Capture(simulate(light, sensor).astype(np.uint8), white=255), colors=sensor.colors).sensor


@pytest.mark.parametrize("seed", range(4))
def test_drifting_ratios_are_fitted_by_their_typical_value(trials, scene, seed):
    capture, sensor = trials.drifting_frame(np.random.default_rng(seed), scene)
    found = calibrate(capture, colors=sensor.colors).sensor
    assert found.gains.shape == (2, 2)
    assert trials.gain_error(found, sensor) < 0.2


@pytest.mark.parametrize("black", [0, 2])
@pytest.mark.parametrize("drift", [-0.6, 0.6])
def test_a_ratio_that_drifts_with_the_light_is_no_black_level(trials, scene, black, drift):
    across = np.linspace(-0.5, 0.5, scene.shape[1])
    light = 0.05 * 2 ** (4 * across[:, None]) * (scene / gaussian_filter(scene, (20, 20, 0)))
    sensor = polarised([[12, 2.5], [3.3, 1]], black, clip=254)
    wander = 2 ** (drift * across * spread(sensor.gains < 2, scene.shape[:2]))
    found = calibrate_bare(light * wander[..., None], sensor)
    assert found.black.item() == pytest.approx(black, abs=0.3 * bool(black))
    assert trials.gain_error(found, sensor) < 0.15
    assert found.clip == 254


def test_drift_neither_makes_nor_hides_a_black_level_in_photographs(trials, shared):
    scenes = [scene for _, scene, _, _ in trials.frames(shared / "scenes" / "train", 11, seed=12)]
    for index, black in ((0, 1), (10, 0)):  # A single line through the whole frame gives 0 and 1.5.
        capture, sensor = trials.drifting_frame(np.random.default_rng([1, index]), scenes[index])
        found = calibrate(capture, colors=sensor.colors).sensor
        assert sensor.black == black
        assert found.black.item() == pytest.approx(black, abs=0.3 * black)


def test_ratios_that_differ_by_colour_are_still_four_exposures(trials, scene):
    sensor = polarised([[50, 5], [7, 1]])
    leak = np.where(spread(sensor.gains == 1, scene.shape[:2])[..., None], 2 ** np.array([0.8, 0, -0.4]), 1)
    found = calibrate_bare(scene * leak, sensor)
    assert found.gains.shape == (2, 2)
    assert trials.gain_error(found, sensor) < 0.3


def test_an_exposure_that_is_clipped_everywhere_is_named_as_the_cause(scene):
    with pytest.raises(snaphdr.errors.CalibrationError, match="clipped"):
        calibrate_bare(0.1 + scene, polarised([[1, 3], [16, 22]]))


@pytest.mark.parametrize("gains", [[[1], [1], [24], [24]], [[1, 1, 10, 10]]])
def test_a_night_scene_under_one_code_is_measured_where_the_codes_change(trials, scene, shoot, gains):
    glow = 2 ** (6 * gaussian_filter(np.random.default_rng(0).standard_normal(scene.shape[:2]), 1.5))
    glow[:100] = 0.5  # The sky.
    sensor = Sensor("RGGB", gains, white=255)
    light = glow[..., None] * (0.8, 1, 0.7) * 0.2 / 255 + np.maximum(scene - 1, 0)
    assert trials.gain_error(calibrate(shoot(light, sensor)).sensor, sensor) < 0.08


@pytest.mark.parametrize(("stops", "size"), [(0.2, 0.55), (0.3, 0.6), (0.2, 0.7)])
def test_noise_that_texture_hides_is_not_overstated(scene, shoot, dual_iso, stops, size):
    grit = 2 ** (stops * gaussian_filter(np.random.default_rng(0).standard_normal(scene.shape[:2]), size))
    sensor = replace(dual_iso, shot_variance=2e-5, read_variance=2e-8)
    found = calibrate(shoot((scene + 0.01) * grit[..., None], sensor)).sensor
    assert (0.1 * found.cell("shot_variance") + found.cell("read_variance") < 2 * (0.1 * 2e-5 + 2e-8)).all()


def test_random_sensors_are_found_through_dng_files(trials, scene, tmp_path):
    errors = []
    for seed, layout in enumerate(trials.LAYOUTS, 100):
        sensor, path = trials.random_sensor(np.random.default_rng(seed), layout), tmp_path / f"{layout}.dng"
        write_mosaic(path, simulate(scene, sensor, seed), sensor)
        found = snaphdr.inspect(path).sensor
        errors.append(trials.gain_error(found, sensor))
        assert np.array_equal(spread(found.channels, (12, 12)), spread(sensor.channels, (12, 12)))
        assert (found.black, found.white) == (sensor.black, sensor.white)
        np.testing.assert_allclose(found.clip, sensor.clip.max(), rtol=0.002)
    assert np.median(errors) < 0.02
    assert max(errors) < 0.1


@pytest.mark.parametrize(("name", "code"), [("me-cfa", 127), ("dual-iso", 0), ("quad-bayer", 900)])
def test_a_blank_frame_contradicts_no_sensor(name, code):
    found = calibrate(Capture(np.full((64, 64), code, np.uint16)), sensor=name).sensor
    assert np.array_equal(found.gains, Sensor.load(name).gains)


def test_a_colour_whose_high_gain_is_all_clipped_is_never_turned_round(trials, shared):
    [(_, _, sensor, mosaic)] = trials.frames(shared / "scenes" / "train", 204, seed=48, first=203)
    with pytest.raises(snaphdr.SnaphdrError, match="too much of it is clipped"):
        calibrate(Capture(mosaic, colors=sensor.colors, black=sensor.black, white=16383, white_stated=True))
