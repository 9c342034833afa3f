from dataclasses import replace

import numpy as np
import pytest

from snaphdr import Sensor
from snaphdr.calibration import align, calibrate
from snaphdr.errors import CalibrationError
from snaphdr.sensor import PRESETS, spread

SHAPE = (96, 144)


def awkward_scenes():
    rng, (y, x) = np.random.default_rng(0), np.indices(SHAPE)
    greys = {
        "black": 0 * y,
        "faint": 0 * y + 0.0021,
        "flat": 0 * y + 0.05,
        "bright": 0 * y + 0.8,
        "saturated": 0 * y + 9,
        "ramp": 2.0 ** (x / 12 - 12),
        "plateau": np.minimum(x / 100, 0.8),
        "steps": 2.0 ** -(x // 18),
        "lines": 0.01 + 0.02 * (y // 2 % 2),
        "checks": 0.01 + 0.02 * ((y // 2 + x // 2) % 2),
        "zone plate": 0.03 * (1.01 + np.cos((x**2 + y**2) / 90)),
    }
    yield from ((name, np.dstack([grey] * 3)) for name, grey in greys.items())
    yield "random", rng.random((*SHAPE, 3))
    yield "random stops", 2 ** rng.uniform(-12, 1, (*SHAPE, 3))
    yield from ((f"tiny {size}", rng.random((*size, 3))) for size in [(1, 1), (2, 5), (7, 64), (16, 16)])


@pytest.mark.parametrize("preset", PRESETS)
def test_a_true_sensor_is_used_unchanged_whatever_the_scene(scene, shoot, preset):
    sensor = Sensor.load(preset)
    for name, light in [("clouds", scene), *awkward_scenes()]:
        result = calibrate(replace(shoot(light, sensor), name=name), sensor=sensor)
        assert result.sensor == sensor, name
        assert set(result.sources.values()) == {"given"}, name


def test_a_true_sensor_with_a_long_period_is_accepted(scene, shoot):
    gains = 4.0 ** np.random.default_rng(0).integers(3, size=(10, 14))
    sensor = Sensor(["RRRGGG"] * 3 + ["GGGBBB"] * 3, gains, 64, 1023, 1000, 1e-4, 1e-6)
    assert calibrate(shoot(scene, sensor), sensor=sensor).sensor == sensor


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"gains": 1}, "gains"),
        ({"gains": [[1], [1], [8], [8]]}, "gains.* 2 times apart"),
        ({"gains": [[1], [16], [16], [1]]}, r"another phase, gains = \[\[1\], \[1\], \[16\], \[16\]\]"),
        ({"gains": [[16], [16], [1], [1]]}, "another phase"),
        ({"black": 0}, "black is 0"),
        ({"black": 3000}, "black is 3000"),
        ({"white": 4095, "clip": 4095}, "white is 4095"),
        ({"white": 30000, "clip": 25000}, "clip is 25000"),
        ({"colors": "GRBG"}, "colors are GR/BG"),
    ],
)
def test_a_contradicted_sensor_is_refused_by_the_value(scene, shoot, dual_iso, change, words):
    with pytest.raises(CalibrationError, match=words):
        calibrate(shoot(scene, dual_iso), sensor=replace(dual_iso, **change))


def test_exposures_are_not_forced_on_an_ordinary_frame(scene, shoot, dual_iso):
    with pytest.raises(CalibrationError, match="gains"):
        calibrate(shoot(scene, replace(dual_iso, gains=1)), sensor=dual_iso)


def test_nominal_values_pass_for_real_ones(scene, shoot, dual_iso):
    real = replace(dual_iso, gains=[[1], [1], [15.2], [15.2]], black=2051, read_variance=2e-6)
    assert calibrate(shoot(scene, real), sensor=dual_iso).sensor == dual_iso


@pytest.mark.parametrize("preset", PRESETS)
def test_a_clip_level_that_was_not_given_is_measured(scene, shoot, preset):
    sensor = Sensor.load(preset)
    real = replace(sensor, clip=np.round(0.93 * sensor.white))
    result = calibrate(shoot(scene, real), sensor=sensor)
    assert (result.sensor, result.sources["clip"]) == (real, "measured")


def test_a_given_quad_layout_beats_a_bayer_tag(scene, shoot):
    capture = replace(shoot(scene, "quad-bayer"), colors=("RG", "GB"))
    assert calibrate(capture, sensor="quad-bayer").sensor == Sensor.load("quad-bayer")


def rolled(sensor, rows):
    names = ("gains", "clip", "shot_variance", "read_variance")
    return replace(sensor, **{name: np.roll(spread(getattr(sensor, name), (4, 1)), rows, 0) for name in names})


@pytest.mark.parametrize("rows", range(4))
@pytest.mark.parametrize("light", [0.002, 1, 30])
def test_align_moves_the_exposures_and_holds_all_else(scene, shoot, dual_iso, rows, light):
    held = replace(dual_iso, clip=[[15000], [15000], [17000], [17000]])
    assert align(shoot(light * scene, rolled(held, rows)), held) == rolled(held, rows)


def test_align_keeps_the_phase_of_a_black_frame_and_refuses_an_ordinary_one(scene, shoot, dual_iso):
    assert align(shoot(0 * scene, dual_iso), dual_iso) == dual_iso
    with pytest.raises(CalibrationError, match="does not fit"):
        align(shoot(scene, replace(dual_iso, gains=1)), dual_iso)


def test_frames_at_different_phases_are_calibrated_together(trials, scene, shoot, dual_iso):
    sensor = replace(dual_iso, clip=16000)
    frames = [shoot(np.minimum(scene, 0.04), sensor), shoot(0 * scene, sensor), shoot(scene, rolled(sensor, 1))]
    result = calibrate(frames)
    assert trials.gain_error(result.sensor, sensor) < 0.01
    assert result.sensor.clip == 16000
    assert "too dark" in result.notes[-1]
    with pytest.raises(CalibrationError, match="same settings"):
        calibrate([frames[0], shoot(scene, replace(sensor, gains=1))])
