from dataclasses import replace

import numpy as np
import pytest

from snaphdr import Sensor
from snaphdr.calibration import calibrate
from snaphdr.capture import Capture
from snaphdr.errors import CalibrationError
from snaphdr.sensor import PRESETS, spread


def test_random_sensors_are_found(trials, scene, shoot):
    errors = []
    for seed, layout in enumerate(trials.LAYOUTS * 3):
        sensor = trials.random_sensor(np.random.default_rng(seed), layout)
        found = calibrate(shoot(scene, sensor, seed)).sensor
        errors.append(trials.gain_error(found, sensor))
        assert len(np.unique(found.gains)) == len(np.unique(sensor.gains.round(6)))
        assert (found.white, found.black.tolist()) == (sensor.white, sensor.black.tolist())
        np.testing.assert_allclose(found.clip, sensor.clip.max(), rtol=0.002)
    assert np.median(errors) < 0.02
    assert max(errors) < 0.1


@pytest.mark.parametrize(
    ("preset", "words"),
    [
        ("me-cfa", "3 exposures in 2x2 blocks"),
        ("dual-iso", "2 exposures in rows"),
        ("quad-bayer", "3 exposures within quads"),
    ],
)
def test_the_layout_is_named(scene, shoot, preset, words):
    assert calibrate(shoot(scene, preset)).layout == words


@pytest.mark.parametrize("ratio", [1.5, 128])
def test_ratios_beyond_the_usual(trials, scene, shoot, dual_iso, ratio):
    sensor = replace(dual_iso, gains=[[1], [ratio], [ratio], [1]], shot_variance=2e-5, read_variance=1e-7)
    assert trials.gain_error(calibrate(shoot(scene, sensor)).sensor, sensor) < 0.03


@pytest.mark.parametrize("cast", [(1, 1, 1), (3, 1, 0.1), (0.05, 1, 2), (1, 0, 0)])
def test_a_colour_cast_is_not_a_gain(trials, scene, shoot, dual_iso, cast):
    assert calibrate(shoot(scene * cast, "bayer")).sensor.gains.tolist() == [[1]]
    if min(cast):
        assert trials.gain_error(calibrate(shoot(scene * cast, dual_iso)).sensor, dual_iso) < 0.02


def test_alternate_rows_are_found_only_where_the_colours_leave_no_doubt(trials, scene, shoot):
    sensor = Sensor(**{**PRESETS["bayer"], "gains": [[1], [16]]})
    assert trials.gain_error(calibrate(shoot(scene, sensor)).sensor, sensor) < 0.02
    with pytest.raises(CalibrationError, match="colour cast"):
        calibrate(shoot(scene * (0.5, 1, 2), replace(sensor, gains=[[1], [3]])))


@pytest.mark.parametrize("drift", [0.1, 0.35])
def test_four_uneven_exposures_that_drift_stay_apart(scene, shoot, drift):
    stops = np.array([[0, 2.6], [1.3, 3.0]])
    y, x = np.indices(scene.shape[:2])
    wander = np.sin(x / 61 + spread(np.array([[0, 2], [4, 1]]), y.shape)) * np.cos(y / 92)
    sensor = Sensor("quad-RGGB", 2**stops, white=255, shot_variance=1e-4, read_variance=4e-6)
    found = calibrate(shoot(2 * scene * 2 ** (drift * wander[..., None]), sensor)).sensor
    np.testing.assert_allclose(np.log2(found.gains), stops, atol=drift / 2)
    assert found.black.tolist() == [[0]]


@pytest.mark.parametrize(
    "pattern", [[[1], [1], [3], [3]], [[1, 4], [4, 1]], [[1, 1, 1, 5]], [[1], [1], [1], [4], [4], [4]]]
)
@pytest.mark.parametrize("covered", [0.3, 0.7])
def test_periodic_texture_is_not_an_exposure(scene, shoot, pattern, covered):
    texture = spread(np.array(pattern), scene.shape[:2])
    texture[:, int(covered * texture.shape[1]) :] = 2
    result = calibrate(shoot(scene * texture[..., None], "bayer"))
    assert result.sensor.gains.tolist() == [[1]]
    assert "ordinary" in result.notes[0]


def test_green_imbalance_is_not_an_exposure(scene, shoot, dual_iso):
    uneven = scene * spread(np.array([[1, 1.08], [1, 1]]), scene.shape[:2])[..., None]
    assert calibrate(shoot(uneven, "bayer")).sensor.gains.tolist() == [[1]]
    assert calibrate(shoot(uneven, dual_iso)).layout == "2 exposures in rows"


def test_a_flat_field_is_enough(trials, shoot, dual_iso):
    flat = np.full((96, 96, 3), (0.02, 0.04, 0.03))
    assert trials.gain_error(calibrate(shoot(flat, dual_iso)).sensor, dual_iso) < 0.02
    assert calibrate(shoot(flat, "bayer")).sensor.gains.tolist() == [[1]]


@pytest.mark.parametrize("preset", ["dual-iso", "me-cfa", "quad-bayer"])
@pytest.mark.parametrize(
    ("light", "clip", "reason"), [(0, 1, "dark"), (5, 1, "clipped"), (5, 0.9, "clipped"), (0.4, 0.9, "clipped")]
)
def test_a_frame_that_cannot_tell_asks_for_a_sensor_file(shoot, preset, light, clip, reason):
    sensor = Sensor.load(preset)
    with pytest.raises(CalibrationError, match=f"{reason}.*--sensor"):
        calibrate(shoot(np.full((96, 96, 3), light), replace(sensor, clip=np.round(clip * sensor.white))))


@pytest.mark.parametrize("rows", [[1, 8, 8], [1, 1, 1, 8, 8, 8], [1, 1, 1, 1, 8, 8, 8, 8], [1] * 5 + [8] * 5])
def test_other_periods_are_refused_rather_than_left_striped(scene, shoot, rows):
    with pytest.raises(CalibrationError, match="cannot tell"):
        calibrate(shoot(scene, Sensor(**{**PRESETS["bayer"], "gains": np.array(rows)[:, None]})))


@pytest.mark.parametrize("gains", [1, [[16, 4], [4, 1]]])
def test_a_quad_frame_that_declares_bayer_is_refused_until_its_colours_are_given(scene, shoot, gains):
    capture = replace(shoot(scene, Sensor(**{**PRESETS["quad-bayer"], "gains": gains})), colors=("RG", "GB"))
    with pytest.raises(CalibrationError, match="colo"):
        calibrate(capture)
    assert calibrate(capture, colors="quad-RGGB").sources["colors"] == "given"


def test_bayer_colours_given_for_a_quad_frame_are_obeyed_with_a_note(scene, shoot):
    quad = calibrate(shoot(scene, Sensor(**{**PRESETS["quad-bayer"], "gains": 1})), colors="BGGR")
    assert quad.sensor.colors == ("BG", "GR")
    assert "quad-Bayer" in quad.notes[0]
    assert not any("quad" in note for note in calibrate(shoot(scene, "dual-iso"), colors="RGGB").notes)


def test_colours_are_never_guessed(scene, shoot):
    with pytest.raises(CalibrationError, match=r"frame.png.*--colors"):
        calibrate(Capture(shoot(scene, "bayer").mosaic, "frame.png", white=65535))


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (15, 15), (17, 23), (50, 49)])
def test_small_frames_give_an_answer_or_a_reason(trials, scene, shoot, dual_iso, shape):
    try:
        found = calibrate(shoot(scene[: shape[0], : shape[1]], dual_iso)).sensor
    except CalibrationError as error:
        assert "cannot tell" in str(error)
    else:
        assert trials.gain_error(found, dual_iso) < 0.2


def test_a_frame_with_no_unclipped_area_is_measured_from_its_darkest_pixels(trials, scene, shoot, dual_iso):
    gravel = 2 ** np.random.default_rng(0).normal(-2.5, 1.2, (*scene.shape[:2], 1)) * (0.7, 1, 0.6)
    assert trials.gain_error(calibrate(shoot(gravel, dual_iso)).sensor, dual_iso) < 0.05
