"""Files as each released format wrote them. They are never regenerated: later releases must go on opening them."""

import json
import shutil
from pathlib import Path

import numpy as np

from snaphdr import Sensor, reconstruct
from snaphdr.training import train
from snaphdr.training.recipe import choose_recipe

STORED = Path(__file__).parents[1] / "stored"
MOSAIC = 2048 + (np.arange(24 * 28).reshape(24, 28) * 7919) % 9000


def test_a_sensor_file_of_format_1():
    assert Sensor.load(STORED / "sensor-1.toml") == Sensor.load("dual-iso")


def test_a_model_of_format_1_runs_and_trains_on(scenes, tmp_path):
    model, expected = STORED / "model-1.safetensors", np.load(STORED / "model-1-result.npy")
    np.testing.assert_allclose(reconstruct(MOSAIC, "dual-iso", model=model), expected, rtol=1e-3, atol=1e-5)
    train(scenes, tmp_path / "m", choose_recipe(None, model, {"steps": 1, "rate": 1e-9}), start=model)
    np.testing.assert_allclose(reconstruct(MOSAIC, "dual-iso", model=tmp_path / "m"), expected, rtol=1e-3, atol=1e-5)


def test_a_checkpoint_of_format_1_resumes(scenes, tiny, tmp_path):
    shutil.copy(STORED / "checkpoint-1", tmp_path / "m.checkpoint")
    steps = []
    train(scenes, tmp_path / "m", tiny, progress=lambda done, total: steps.append(done))
    assert steps == list(range(2, 13))


def test_a_checkpoint_of_format_1_resumes_after_its_bundled_recipe_has_changed(scenes, tmp_path, cli):
    checkpoint = shutil.copy(STORED / "checkpoint-1", tmp_path / "m.checkpoint")
    command = "train", scenes, "-o", tmp_path / "m"
    assert "give this file as --recipe" in cli(*command).err
    assert "Give --steps" in cli(*command, "--recipe", checkpoint).err
    run = cli(*command, "--recipe", checkpoint, "--steps", 3, "--json")
    assert "Resuming" in run.err
    assert json.loads(run.out)["recipe"]["options"]["widths"] == [16, 16]
