from dataclasses import replace

import numpy as np
import pytest

from snaphdr import Sensor, simulate
from snaphdr.calibration import Calibration, calibrate
from snaphdr.capture import Capture
from snaphdr.errors import CalibrationError
from snaphdr.sensor import PRESETS, spread


def test_each_exposure_has_its_own_clip_level(scene, shoot, dual_iso):
    sensor = replace(dual_iso, clip=[[14000], [14000], [17000], [17000]])
    result = calibrate(shoot(scene, sensor))
    assert result.sensor.to_dict()["clip"] == sensor.to_dict()["clip"]
    assert result.sensor.white == 18431
    assert (result.sources["clip"], result.sources["white"]) == ("measured", "file")


def test_each_colour_can_have_its_own_clip_level(scene, shoot):
    sensor = Sensor(**PRESETS["bayer"], clip=[[3600, 4000], [4000, 3800]])
    assert calibrate(shoot(scene, sensor)).sensor.clip.tolist() == sensor.clip.tolist()


@pytest.mark.parametrize("preset", ["dual-iso", "bayer"])
@pytest.mark.parametrize(("shape", "scatter"), [((288, 384), 0.001), ((288, 384), 0.008), ((384,), 0.004)])
def test_a_clip_level_that_varies_is_put_under_all_clipped_pixels(scene, shoot, preset, shape, scatter):
    capture = shoot(scene, preset)
    ceiling = np.round(0.9 * capture.white * (1 + scatter * np.random.default_rng(1).standard_normal(shape)))
    found = calibrate(replace(capture, mosaic=np.minimum(capture.mosaic, ceiling).astype(np.uint16))).sensor
    assert found.clip.max() <= np.quantile(ceiling, 0.01)
    assert found.clip.min() > 0.9 * capture.white * (1 - 6 * scatter)


def test_a_soft_shoulder_counts_as_clipped(scene, dual_iso):
    linear = (simulate(scene, replace(dual_iso, clip=60000)) - 2048.0) / 16383
    bent = np.where(linear > 0.7, 0.7 + 0.2 * np.tanh((linear - 0.7) / 0.2), linear)
    capture = Capture(np.round(2048 + 16383 * bent).astype(np.uint16), "", dual_iso.colors, dual_iso.black, 18431, True)
    level = (calibrate(capture).sensor.cell("clip")[2:] - 2048) / 16383
    assert level.min() > 0.7
    assert level.max() < 0.87  # Here the response is 10% too low.


def test_few_clipped_pixels_are_enough_and_hot_pixels_do_not_hide_them(scene, shoot):
    light = np.minimum(scene, 0.3)
    light[100:104, 250:254] = 2
    capture = shoot(light, Sensor(**PRESETS["bayer"], clip=3900))
    assert calibrate(capture).sensor.clip == 3900
    capture = shoot(scene, Sensor(**PRESETS["bayer"], clip=3900))
    capture.mosaic[::60, ::90] = 4351
    assert calibrate(capture).sensor.clip == 3900


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("top", [0.03, 0.5])
def test_a_bright_surface_is_not_a_clip_level(scene, shoot, preset, top):
    found = calibrate(shoot(np.minimum(scene, top), preset)).sensor
    assert (found.clip == found.white).all()


def test_an_exposure_that_never_clips_takes_the_level_of_the_others(scene, shoot, dual_iso):
    assert calibrate(shoot(np.minimum(scene, 0.4), replace(dual_iso, clip=16000))).sensor.clip == 16000


@pytest.mark.parametrize("shift", [1, 16])
def test_unstated_levels_are_measured_and_white_stays_that_of_the_type(trials, scene, shift):
    sensor = Sensor("RGGB", [[1], [8], [8], [1]], 256, 4095, shot_variance=1e-4, read_variance=2e-7)
    result = calibrate(Capture(simulate(scene, sensor) * shift, white=65535), colors="RGGB")
    assert trials.gain_error(result.sensor, sensor) < 0.02
    assert result.sensor.black.item() == pytest.approx(256 * shift, abs=shift)
    assert (result.sensor.white, result.sensor.clip) == (65535, 4095 * shift)
    assert [result.sources[key] for key in ("colors", "black", "white")] == ["given", "measured", "assumed"]


def test_float_mosaics(trials, scene):
    sensor = Sensor("RGGB", [[1], [8], [8], [1]], white=1, clip=0.9, shot_variance=1e-4, read_variance=2e-7)
    found = calibrate(Capture(simulate(scene, sensor)), colors="RGGB").sensor
    assert trials.gain_error(found, sensor) < 0.02
    assert found.clip.item() == pytest.approx(0.9)
    np.testing.assert_allclose(found.shot_variance, 1e-4, rtol=0.5)


def test_a_wrong_black_tag_is_overruled_unless_the_user_gave_it(scene, shoot, dual_iso):
    capture = replace(shoot(scene, dual_iso), black=np.array([[2000.0]]))
    np.testing.assert_allclose(calibrate(capture).sensor.black, 2048, atol=1.5)
    assert calibrate(capture, black=2047).sensor.black == 2047


def test_black_offsets_come_from_masked_pixels(scene, shoot, dual_iso):
    sensor = replace(dual_iso, black=[[2046], [2046], [2060], [2060]])
    masked = simulate(np.zeros((len(scene), 64, 3)), sensor, seed=1)
    found = calibrate(replace(shoot(scene, sensor), black=dual_iso.black, masked=masked)).sensor
    np.testing.assert_allclose(found.black, sensor.black, atol=0.5)
    np.testing.assert_allclose(found.read_variance, sensor.read_variance, rtol=0.1)


def test_without_masked_pixels_the_exposures_are_made_to_agree_in_the_dark(scene, shoot, dual_iso):
    sensor = replace(dual_iso, black=[[2048], [2048], [2080], [2080]])
    found = calibrate(replace(shoot(scene / 8, sensor), black=dual_iso.black)).sensor
    np.testing.assert_allclose(found.cell("black"), sensor.cell("black"), atol=6)


@pytest.mark.parametrize("margin", [0, 9000])
def test_margins_that_are_not_dark_are_ignored(scene, shoot, dual_iso, margin):
    masked = np.random.default_rng(0).poisson(margin, (len(scene), 32))
    assert calibrate(replace(shoot(scene, dual_iso), masked=masked)).sensor.black == 2048


@pytest.mark.parametrize("preset", PRESETS)
def test_noise_is_found_despite_texture(scene, shoot, preset):
    sensor = Sensor.load(preset)
    span = (sensor.white - sensor.black).item()

    def variance(of, x):
        return spread(of.shot_variance * x, (4, 4)) + spread(of.read_variance, (4, 4)) + 1 / (12 * span**2)

    found = calibrate(shoot(scene / 2, sensor)).sensor
    for light in (0.003, 0.03):
        np.testing.assert_allclose(variance(found, light), variance(sensor, light), rtol=0.4)


def test_the_report_gives_noise_in_codes_and_range_in_stops():
    sensor = Sensor("RGGB", [[1], [1], [16], [16]], 0, 4096, read_variance=(4 / 4096) ** 2, shot_variance=0.5 / 4096)
    report = Calibration(sensor, {}).to_dict()
    low, high = report["exposures"]
    assert (low["read_noise"], low["shot_noise"], high["ev"], high["share"]) == (4, 0.5, 4, 0.5)
    assert (low["dynamic_range"], report["dynamic_range"]) == pytest.approx((10, 14), abs=0.01)


@pytest.mark.parametrize("light", [0.001, 0.03])
def test_an_unstated_black_level_that_cannot_be_measured_is_asked_for(trials, dual_iso, light):
    capture = Capture(simulate(np.full((96, 96, 3), light), dual_iso), white=65535)
    with pytest.raises(CalibrationError, match="--black"):
        calibrate(capture, colors="RGGB")
    assert trials.gain_error(calibrate(capture, colors="RGGB", black=2048).sensor, dual_iso) < 0.05
