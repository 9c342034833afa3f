import dataclasses
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snaphdr import Sensor, SnaphdrError, simulate
from snaphdr.files import check_output, whole_file
from snaphdr.parallel import limit_threads
from snaphdr.sensor import PRESETS
from snaphdr.simulation import scale_scene

TEXT = 'colors = ["RG", "GB"]\ngains = [[1], [8]]\nwhite = 1023\n'


def load(tmp_path, data):
    (tmp_path / "s.toml").write_bytes(data if isinstance(data, bytes) else data.encode())
    return Sensor.load(tmp_path / "s.toml")


@pytest.mark.parametrize("name", PRESETS)
def test_a_saved_sensor_is_plain_toml_and_loads_equal(name, tmp_path):
    Sensor.load(name).save(tmp_path / "s.toml")
    assert tomllib.loads((tmp_path / "s.toml").read_text())["format"] == 1
    assert Sensor.load(tmp_path / "s.toml") == Sensor.load(name)


def test_defaults_and_frozenness(tmp_path):
    sensor = load(tmp_path, TEXT)
    assert (sensor.black, sensor.clip, sensor.shot_variance, sensor.read_variance) == (0, 1023, 0, 0)
    with pytest.raises(dataclasses.FrozenInstanceError):
        sensor.white = 1
    with pytest.raises(ValueError, match="read-only"):
        sensor.gains[0] = 2


@pytest.mark.parametrize(
    "text", ["\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), TEXT.lower(), TEXT.replace("[[1], [8]]", "[[100], [800]]")]
)
def test_a_sensor_file_as_people_save_it(text, tmp_path):
    assert load(tmp_path, text) == load(tmp_path, TEXT)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT + "gain = 2", "unknown key 'gain'"),
        (TEXT + "black = 2000", "above black"),
        (TEXT + "clip = nan", "NaN"),
        (TEXT + "read_variance = -1", "between 0 and 1"),
        (TEXT + "format = 2", "Upgrade"),
        (TEXT + "black = [[1, 2], [3]]", "differ in length"),
        (TEXT.replace("[[1], [8]]", "[1, 8]"), "two rows"),
        (TEXT.replace("[8]", "[0]"), "above 0"),
        (TEXT.replace("GB", "GW"), "RGBW"),
        (TEXT.replace("white", "#"), "white is missing"),
        (TEXT[:-12], "not valid TOML"),
        (TEXT.encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_sensor_file_is_named_with_the_cause(text, cause, tmp_path):
    with pytest.raises(SnaphdrError, match=rf"s\.toml: .*{cause}"):
        load(tmp_path, text)


def test_a_damaged_sensor_file_loads_or_is_refused(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    pieces = [*'[]{}",.=-\n0e', "1e999", "true", "9" * 30, "9" * 5000, "1979-05-27", "[" * 2000, "1e-320"]
    for _ in range(400):
        at = rng.integers(len(TEXT))
        try:
            load(tmp_path, TEXT[:at] + pieces[rng.integers(len(pieces))] + TEXT[at + rng.integers(5) :])
        except SnaphdrError:
            refused += 1
    assert 200 < refused < 400


@given(st.integers(1, 9), st.integers(1, 9), st.integers(0, 99))
def test_simulation_without_noise_is_section_4_1_of_the_paper(height, width, seed):
    scene = np.random.default_rng(seed).uniform(-0.05, 0.4, (height, width, 3))
    mosaic = simulate(scene, "me-cfa")
    for y, x in np.ndindex(height, width):
        exposed = scene[y, x, y % 2 + x % 2] * 4 ** (y // 2 % 2 + x // 2 % 2)
        assert mosaic[y, x] == round(255 * min(max(exposed, 0), 1))


def test_simulated_noise_has_the_stated_variance():
    x = (simulate(np.full((400, 400, 3), 0.01), "dual-iso") - 2048.0) / 16383
    for row, gain in ((0, 1), (2, 16)):
        assert x[row::4].mean() == pytest.approx(0.01 * gain, rel=0.002)
        assert x[row::4].var() == pytest.approx(2e-5 * gain * 0.01 * gain + 1.6e-7 * (1 + (gain / 8) ** 2), rel=0.03)


def test_the_seed_alone_decides_the_noise():
    scene = np.full((200, 9, 3), 0.1)
    with limit_threads(1):
        alone = simulate(scene, "bayer", 3)
    assert np.array_equal(alone, simulate(scene, "bayer", 3))
    assert not np.array_equal(alone, simulate(scene, "bayer", 4))


def test_scenes_are_scaled_by_the_stated_rules():
    scene = np.linspace(-5, 500, 30000, dtype="f4").reshape(100, 100, 3)
    assert np.quantile(scale_scene(scene).max(2), 0.999) == pytest.approx(1)
    assert (scale_scene(scene, "max").max(), scale_scene(scene, "none").max(), scale_scene(scene).min()) == (1, 500, 0)


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "out"
    path.write_text("old")
    with pytest.raises(SnaphdrError, match="cannot be written"), whole_file(path) as partial:
        partial.write_text("half")
        raise OSError(28, "No space left on device")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_an_input_is_never_replaced_even_through_a_link(tmp_path):
    (tmp_path / "in").write_text("raw")
    (tmp_path / "link").symlink_to(tmp_path / "in")
    with pytest.raises(SnaphdrError, match="also an input"):
        check_output(tmp_path / "link", overwrite=True, inputs=[tmp_path / "in"])
