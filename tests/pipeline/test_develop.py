import numpy as np
import pytest
from PIL import Image, ImageOps

import snaphdr
from snaphdr import Sensor, Settings, develop
from snaphdr.capture import Capture, Metadata
from snaphdr.errors import InputError
from snaphdr.io.dng.tags import SHORT, Directory
from snaphdr.pipeline import settings as settings_module
from snaphdr.pipeline.frame import upright

KNOWN = {"sensor": "dual-iso", "method": "demosaic"}


def flat(color, shape=(48, 64)):
    return np.full((*shape, 3), color, np.float32)


def mean(image):
    return image[8:-8, 8:-8].mean((0, 1), dtype=np.float64)


@pytest.mark.parametrize("sensor", ["me-cfa", "dual-iso", "quad-bayer", "bayer"])
def test_a_simulated_mosaic_with_its_sensor_gives_what_reconstruct_gives(scene, sensor, monkeypatch):
    monkeypatch.setattr(settings_module, "CAMERA_DENOISE", 0.3)
    mosaic = snaphdr.simulate(0.9 * scene[:191, :285], sensor)
    result = develop(mosaic, Settings(sensor=sensor, fix_defects=False))
    np.testing.assert_array_equal(result.image, snaphdr.reconstruct(mosaic, sensor))


def test_camera_files_get_their_own_default_denoising(camera, scene, monkeypatch):
    monkeypatch.setattr(settings_module, "CAMERA_DENOISE", 0.3)
    path = camera.shoot("a.dng", scene)
    default, same, full = (develop(path, Settings(denoise=strength)).image for strength in (None, 0.3, 1))
    assert np.array_equal(default, same) and not np.array_equal(default, full)


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (None, [0.4, 0.1, 0.05]),
        ("rec2020", [0.2861, 0.1202, 0.0601]),  # From colour-science.
        ("aces", [0.2230, 0.1221, 0.0617]),
    ],
)
def test_the_scenes_colours_come_back_in_each_space(camera, space, expected):
    path = camera.shoot("a.dng", flat([0.4, 0.1, 0.05]))
    np.testing.assert_allclose(mean(develop(path, Settings(color_space=space, **KNOWN)).image), expected, atol=1e-3)


def test_camera_rgb_is_balanced_only_on_request(camera):
    path = camera.shoot("a.dng", flat(0.3))
    raw, balanced = (develop(path, Settings(color_space="camera", wb=wb, **KNOWN)).image for wb in (None, "4,2,3"))
    np.testing.assert_allclose(mean(raw), 0.3 * camera.neutral, atol=1e-3)
    np.testing.assert_allclose(mean(balanced), 0.3 * camera.neutral * [2, 1, 1.5], atol=2e-3)


def test_without_colour_data_the_result_stays_camera_rgb_and_says_so():
    result = develop(snaphdr.simulate(flat([0.2, 0.4, 0.1]), "dual-iso"), Settings(color_space="aces", **KNOWN))
    np.testing.assert_allclose(mean(result.image), [0.2, 0.4, 0.1], atol=1e-3)
    assert result.color_space == "camera" and "stays camera RGB" in " ".join(result.to_dict()["notes"])


@pytest.mark.parametrize("tag", [None, (0.01, 1, 0.5)])
def test_an_absent_or_absurd_balance_is_estimated_despite_a_lawn(camera, tag):
    image = flat([0.05, 0.25, 0.02], (192, 288))
    image[:48] = np.random.default_rng(0).uniform(0.03, 0.6, (4, 24, 1)).repeat(12, 0).repeat(12, 1)
    balance = develop(camera.shoot("a.dng", image, neutral=tag), Settings(**KNOWN)).measurement.balance
    assert balance.source == "measured"
    np.testing.assert_allclose(balance.neutral, camera.neutral, rtol=0.03)


@pytest.mark.parametrize(
    ("make", "sensor", "manual", "wb", "source"),
    [
        ("Canon", "dual-iso", 0, None, "measured"),
        ("Canon", "dual-iso", 0, "as-shot", "file"),
        ("Canon", "dual-iso", 1, None, "file"),
        ("Canon", "bayer", 0, None, "file"),
        ("Sony", "dual-iso", 0, None, "file"),
    ],
)
def test_only_canons_automatic_balance_of_a_dual_iso_frame_is_distrusted(make, sensor, manual, wb, source):
    (exif := Directory()).put(41987, SHORT, manual)
    metadata = Metadata(camera=f"{make} 1", neutral=np.array([0.5, 1, 0.5]), tags={34665: exif})
    capture = Capture(snaphdr.simulate(flat(0.02), sensor), metadata=metadata)
    assert snaphdr.inspect(capture, Settings(sensor=sensor, wb=wb)).measurement.balance.source == source


def test_a_black_frame_gets_daylights_balance(camera):
    result = develop(camera.shoot("a.dng", flat(0), neutral=None), Settings(**KNOWN))
    assert result.measurement.balance.source == "assumed"
    np.testing.assert_allclose(result.measurement.balance.neutral, camera.neutral, rtol=2e-3)


@pytest.mark.parametrize("method", ["network", "demosaic"])
def test_grey_stays_grey_as_each_channel_clips_below_the_stated_white(camera, method):
    sensor = Sensor(**Sensor.load("dual-iso").to_dict() | {"clip": 16000})
    light = np.geomspace(0.02, 8, 512)
    result = develop(camera.shoot("a.dng", flat(light[:, None], (64, 512)), sensor), Settings(method=method))
    row = result.image[16:48].mean(0)[8:-8]
    light = light[8:-8]
    assert (np.ptp(row, axis=1) / row.mean(1))[light > 0.8].max() < 0.08
    assert np.ptp(row[light > 2.5], axis=1).max() < 1e-3
    # The scale is white's, not the clip level's, and red carries it on past green's limit.
    np.testing.assert_allclose(
        row[:, 1][(light > 0.3) & (light < 1.6)], light[(light > 0.3) & (light < 1.6)], rtol=0.06
    )
    clipped = result.clipped[32, 8:-8]
    assert clipped[light > 0.88].all() and not clipped[light < 0.78].any()


def test_a_red_lamp_that_clips_only_red_stays_red():
    result = develop(snaphdr.simulate(flat([3, 0.1, 0.05]), "dual-iso"), Settings(wb="2,1,1.5", **KNOWN))
    np.testing.assert_allclose(mean(result.image), [2, 0.1, 0.075], rtol=0.02)


@pytest.mark.parametrize("level", [0.1, 9])
def test_lens_shading_is_undone_and_tints_no_highlight(level):
    grid = np.array([[[1, 1, 1], [2, 1.5, 1.2]]] * 2, np.float32)
    gains = 1 + (grid[0, 1] - 1) * ((np.arange(64) + 0.5) / 64)[:, None]
    capture = Capture(snaphdr.simulate(flat(level) / gains, "dual-iso"), metadata=Metadata(lens_shading=grid))
    right = develop(capture, Settings(**KNOWN)).image[8:-8, 52:58].mean((0, 1))
    np.testing.assert_allclose(right, 0.1 if level < 1 else right.max(), rtol=0.02)
    assert develop(capture, Settings(lens_shading=False, **KNOWN)).image[24, 56, 0] < 0.6 * right[0]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_matches_pillow(orientation):
    picture = Image.fromarray(pixels := np.arange(6, dtype=np.uint8).reshape(2, 3))
    picture.getexif()[274] = orientation
    np.testing.assert_array_equal(upright(pixels, orientation), ImageOps.exif_transpose(picture))


def test_defects_are_found_unless_switched_off_and_given_ones_are_always_filled(camera):
    def spoil(mosaic):
        mosaic[20, 30] = 18000

    path = camera.shoot("a.dng", flat(0.02, (96, 128)), edit=spoil)
    repaired, kept = (develop(path, Settings(fix_defects=fix, **KNOWN)) for fix in (True, False))
    assert np.argwhere(repaired.defects).tolist() == [[20, 30]] and not kept.defects.any()
    given = develop(path, Settings(fix_defects=False, defects=repaired.defects, **KNOWN))
    assert max(repaired.image.max(), given.image.max()) < 0.05
    with pytest.raises(InputError, match=r"a\.dng: the mosaic is 128 x 96, but the defect mask is 5 x 4"):
        develop(path, Settings(defects=np.zeros((4, 5)), **KNOWN))


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (13, 2)])
def test_a_frame_smaller_than_its_pattern_is_developed(shape):
    result = develop(snaphdr.simulate(flat(2, shape), "me-cfa"), Settings(sensor="me-cfa", wb="auto"))
    assert result.image.shape == (*shape, 3) and np.isfinite(result.image).all()


def test_the_dual_iso_550d_frame_matches_its_ordinary_original(shared):
    merged, plain = (develop(shared / "captures" / f"canon550d{kind}.dng") for kind in ("_dual_iso", ""))
    np.testing.assert_allclose(merged.sensor.gains.ravel(), [1, 7.6, 7.6, 1], rtol=0.01)
    assert plain.sensor.gains.max() == 1 and merged.image.shape == (1156, 1734, 3)
    rows = merged.image.reshape(-1, 4, 1734, 3).mean((0, 2), dtype=np.float64)
    assert (np.ptp(rows, axis=0) / rows.mean(0)).max() < 0.005
    assert np.median(np.abs(merged.image - plain.image) / np.abs(plain.image).clip(1e-4)) < 0.02
