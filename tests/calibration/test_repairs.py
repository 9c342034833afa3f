from dataclasses import replace

import numpy as np
import pytest

from snaphdr import Sensor, simulate
from snaphdr.calibration import correct_stripes, find_defects
from snaphdr.pipeline.demo_scene import draw_scene
from snaphdr.sensor import PRESETS


@pytest.fixture(params=[*PRESETS, "x-trans"])
def sensor(request, trials):
    if request.param == "x-trans":
        return Sensor(**{**PRESETS["dual-iso"], "colors": trials.X_TRANS})
    return Sensor.load(request.param)


def test_hot_and_dead_pixels_are_found_and_nothing_else(scene, sensor):
    clean = simulate(np.clip(scene, 0.008, 0.02), sensor)
    assert not find_defects(clean, sensor).any()
    hot, dead = np.zeros((2, *clean.shape), bool)
    hot[::41, ::37], dead[20::41, 20::37] = True, True
    dead &= clean > sensor.black + 0.018 * (sensor.white - sensor.black)
    found = find_defects(np.where(hot, sensor.white, np.where(dead, sensor.black, clean)).astype(np.uint16), sensor)
    assert found[hot].mean() > 0.85
    assert found[dead].mean() > 0.8
    assert not found[~hot & ~dead].any()


@pytest.mark.parametrize("width", [0.5, 1.0])
def test_stars_are_not_defects(sensor, width):
    rng, sky = np.random.default_rng(0), np.full((192, 192, 3), 0.001)
    y, x = np.indices((12, 12)) - 6
    for top, left in np.ndindex(15, 15):
        dy, dx = rng.random(2)
        star = 2 ** rng.uniform(-8, 2) * np.exp(-((y - dy) ** 2 + (x - dx) ** 2) / (2 * width**2))
        sky[13 * top :, 13 * left :][:12, :12] += (star[..., None] * rng.uniform(0.5, 1, 3))[
            : 192 - 13 * top, : 192 - 13 * left
        ]
    assert find_defects(simulate(sky, sensor), sensor).sum() <= 1


def test_thin_lines_and_texture_are_not_defects(scene, sensor):
    light = scene.copy()
    light[50], light[:, 81], light[np.arange(200), np.arange(200)], light[150, :200] = 0.9, 0.9, 0.9, 0
    assert find_defects(simulate(light, sensor), sensor).sum() <= 2


@pytest.mark.parametrize("shape", [(1, 1), (5, 300), (9, 9), (30, 26)])
def test_small_frames_are_left_alone(scene, shoot, sensor, shape):
    capture = shoot(scene[: shape[0], : shape[1]], sensor)
    assert find_defects(capture.mosaic, sensor).tolist() == np.zeros(shape, bool).tolist()
    assert correct_stripes(capture, sensor) is capture.mosaic


def test_lines_in_the_scene_are_not_stripes(scene, shoot, sensor):
    rng, (y, x) = np.random.default_rng(0), np.indices(scene.shape[:2])
    greys = [
        0.01 + 0.003 * (y % 16 == 0) + 0.003 * (x % 10 == 0),
        0.01 * (1.2 + np.sin(y / 1.3)),
        0.01 * (1.2 + np.sin(y**2 / 200)),
        0.02 * rng.random(len(y))[y],
        0.002 * (1 + 0.3 * np.repeat(rng.random(96), 3))[y],
        2.0 ** (x / 32 - 12),
    ]
    for number, light in enumerate([scene, *(np.dstack([grey] * 3) for grey in greys)]):
        capture = shoot(light, sensor)
        assert correct_stripes(capture, sensor) is capture.mosaic, number


@pytest.mark.parametrize("shape", [(288, 1), (1, 384)])
@pytest.mark.parametrize("size", [10, 25])
def test_stripes_are_removed_without_moving_the_level(scene, shoot, dual_iso, shape, size):
    capture = shoot(scene / 32, dual_iso)
    clipped = capture.mosaic == 18431
    offsets = np.round(np.random.default_rng(0).normal(0, size, shape)) * ~clipped
    striped = (capture.mosaic + offsets).astype(np.uint16)
    result = correct_stripes(replace(capture, mosaic=striped), dual_iso)
    left = result - capture.mosaic.astype(float)
    assert result.dtype == np.uint16
    assert left.std() < 0.65 * size
    assert abs(left.mean() - offsets.mean()) < 0.1
    assert not left[clipped].any()


def test_masked_pixels_give_the_row_offsets(scene, shoot, dual_iso):
    capture, offsets = shoot(np.minimum(scene, 0.05), dual_iso), np.round(8 * np.sin(np.arange(288) / 9))[:, None]
    masked = simulate(np.zeros((288, 128, 3)), dual_iso) + offsets
    result = correct_stripes(replace(capture, mosaic=capture.mosaic + offsets, masked=masked), dual_iso)
    assert np.std(result - capture.mosaic) < 1.3
    assert np.array_equal(result, result.round())


@pytest.mark.parametrize("preset", ["bayer", "dual-iso", "quad-bayer"])
def test_brick_courses_and_ripples_are_not_stripes(shoot, preset):
    for seed, shape in enumerate([(192, 288), (192, 288), (256, 384)]):
        capture = shoot(0.9 * draw_scene(*shape), preset, seed)
        assert correct_stripes(capture, Sensor.load(preset)) is capture.mosaic
