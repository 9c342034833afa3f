import json

import numpy as np
import pytest
import torch

from snaphdr import Sensor, SnaphdrError, reconstruct, simulate
from snaphdr.methods import paper_steps
from snaphdr.methods.layout import standard_sensor
from snaphdr.methods.model_file import BUNDLED, load_model
from snaphdr.training import Recipe, train
from snaphdr.training.losses import gradient_loss
from snaphdr.training.networks import build

ME_CFA = Sensor.load("me-cfa")


def test_the_literal_recipe_has_the_papers_settings_and_size():
    recipe = Recipe.load("paper")
    assert (recipe.steps, recipe.batch, recipe.patch, recipe.rate, recipe.optimizer) == (3000, 32, 32, 0.001, "adam")
    network = build(recipe, standard_sensor(ME_CFA))
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(15.6e6, rel=0.01)
    assert network.ldr_net.sparse[0].weight.shape == (16, 16, 7, 7)
    assert network.ln_net.dense[0].weight.shape == (16, 32, 3, 3)


def test_the_gradient_loss_of_a_ramp():
    error = torch.arange(4.0).expand(1, 1, 3, 4)
    assert gradient_loss(error, 0.5) == pytest.approx((0 + 1 + 4 + 9) / 4 + 0.5 * 1)


def test_the_steps_obey_the_papers_equations():
    scene = np.kron(2 ** np.linspace(-8, -0.5, 12).reshape(3, 4, 1), np.ones((32, 32, 3))) * [1, 0.8, 0.6]
    mosaic = simulate(scene, ME_CFA)
    steps, inner = paper_steps(mosaic, ME_CFA), np.ix_(np.arange(96) % 32 // 8 == 2, np.arange(128) % 32 // 8 == 2)
    np.testing.assert_array_equal(steps.image, reconstruct(mosaic, ME_CFA, "paper"))
    np.testing.assert_array_equal(steps.tentative, reconstruct(mosaic, ME_CFA, "interpolate", "ldr-i-net"))
    np.testing.assert_allclose(steps.luminance, np.maximum(steps.tentative.max(2), 1 / 4080), rtol=1e-6)
    well_exposed = (steps.raw > 0.005) & (steps.raw < 0.995)
    np.testing.assert_allclose(steps.corrected[well_exposed], steps.irradiance[well_exposed], rtol=1e-5)
    for ldr, gain in zip(steps.ldr, (1, 4, 16), strict=True):
        np.testing.assert_allclose(ldr[inner], np.minimum(gain * scene, 1)[inner], atol=0.04)
    np.testing.assert_allclose(steps.image[inner], scene[inner], rtol=0.1)


def test_the_bundled_weights_refuse_another_layout():
    assert (BUNDLED / "paper.safetensors").stat().st_size < 12e6
    with pytest.raises(SnaphdrError, match="--sensor FILE --recipe paper"):
        reconstruct(np.zeros((8, 8)), "dual-iso", "paper")


def test_any_layout_and_number_of_exposures(scenes, tmp_path):
    sensor = Sensor("RGGB", [[1], [3], [9], [1], [27], [81]], white=1023)
    changes = {"sensor": sensor.to_dict(), "steps": 2, "batch": 2, "options": {"widths": [4, 4]}}
    train(scenes, tmp_path / "m", Recipe.load("paper").changed(changes))
    steps = paper_steps(np.full((31, 50), 200), sensor.shifted(1, 1), tmp_path / "m")
    assert steps.ldr.shape == (5, 31, 50, 3)
    assert np.isfinite(steps.image).all()


def test_one_command_trains_every_variant_and_prints_three_tables(scenes, tmp_path, cli):
    command = "tables", scenes, "-o", tmp_path, "--set", "widths=[8]", "--set", "batch=2", "--json", "--steps"
    tables = json.loads(cli(*command, 2).out)
    assert [len(table["results"]) for table in tables.values()] == [5, 3, 6]
    rows = {row["method"]: row["mean"]["g_cpsnr"] for table in tables.values() for row in table["results"]}
    assert len(rows) == 12
    assert len({load_model(path).graphs["float32"] for path in tmp_path.iterdir()}) == 7  # Every switch counts.
    full, other = (load_model(tmp_path / f"{name}.safetensors").weights for name in ("full", "linear-loss"))
    assert np.array_equal(full["ldr_net.head.weight"], other["ldr_net.head.weight"])
    assert "other settings" in cli(*command, 3).err
    assert "trained on and scored" in cli("tables", scenes / "train", "-o", tmp_path).err
