import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from snaphdr import Sensor, SnaphdrError, reconstruct, simulate
from snaphdr.methods.layout import standard_sensor
from snaphdr.methods.model_file import load_model
from snaphdr.methods.readout import Response
from snaphdr.training import Recipe, train, trainer
from snaphdr.training.export import to_tensors
from snaphdr.training.networks import build
from snaphdr.training.recipe import choose_recipe, parse_settings
from snaphdr.training.sensors import Camera, random_sensor


def same_weights(a, b):
    return all(np.array_equal(a.weights[name], b.weights[name]) for name in a.weights)


def test_training_improves_on_held_out_scenes(scenes, tiny, tmp_path):
    short, longer = (train(scenes, tmp_path / f"{n}", tiny.changed({"steps": n})).record for n in (1, 120))
    assert (longer["training_scenes"], len(longer["validation_scenes"])) == (3, 1)
    for sensor, score in longer["validation_g_cpsnr"].items():
        assert score > short["validation_g_cpsnr"][sensor] + 1


@pytest.mark.skipif(not shutil.which("c++"), reason="torch.compile needs a C++ compiler")
def test_compiling_changes_no_gradient():
    """torch 2.13 gives none at all for the coarse levels of this shape if their convolutions are compiled."""
    torch.manual_seed(0)
    network = build(Recipe.load("fast"), None).to(memory_format=torch.channels_last)
    batch = Camera(None, 64, True, 0, "cpu")(torch.rand(16, 3, 64, 64) ** 4, torch.tensor(False), True)
    loss, weights = network.stages()[0].loss, list(network.parameters())
    plain, compiled = (torch.autograd.grad(each(batch), weights) for each in (loss, torch.compile(loss, dynamic=False)))
    assert max((a - b).norm() / a.norm() for a, b in zip(plain, compiled, strict=True)) < 0.05


@pytest.mark.parametrize("optimizer", ["soap", "muon"])
def test_a_killed_run_resumes_to_the_same_weights(optimizer, scenes, tiny, tmp_path, monkeypatch):
    tiny = tiny.changed({"optimizer": optimizer})
    monkeypatch.setattr(trainer, "_CHECKPOINT_SECONDS", -1)
    unbroken, steps = train(scenes, tmp_path / "a", tiny), []

    def kill(done, total):
        if done == 7:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(scenes, tmp_path / "b", tiny, progress=kill)
    with pytest.raises(SnaphdrError, match=r"other settings \(rate\)"):
        train(scenes, tmp_path / "b", tiny.changed({"rate": 0.002}))
    own = choose_recipe(tmp_path / "b.checkpoint", None, {})
    assert own == tiny
    resumed = train(scenes, tmp_path / "b", own, progress=lambda done, total: steps.append(done))
    assert steps == list(range(7, 13))
    assert same_weights(resumed, unbroken)
    assert not same_weights(train(scenes, tmp_path / "c", tiny.changed({"seed": 1})), unbroken)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "b", "c"]


@pytest.mark.parametrize("name", ["default", "fast", "paper"])
def test_a_bundled_graph_is_its_weights_run_by_todays_code(name, monkeypatch):
    monkeypatch.setattr("snaphdr.training.networks.base.fast_dtype", lambda device: torch.float32)
    model, sensor = load_model(name), standard_sensor(Sensor.load("me-cfa"))
    network = build(Recipe().changed(model.recipe), sensor).eval()
    network.load_state_dict(to_tensors(model.weights))
    scene = np.kron(2 ** np.random.default_rng(0).uniform(-7, 0, (12, 14, 3)), np.ones((8, 8, 1)))
    mosaic, margin = simulate(scene, sensor), max(8, model.interface.multiple[0])
    rows, columns = (np.r_[np.arange(margin) % 4, :n, n - 4 + np.arange(margin) % 4] for n in mosaic.shape)
    x = torch.tensor(mosaic[rows][:, columns] / 255, dtype=torch.float32)
    with torch.no_grad():
        expected = network(x[None, None], torch.tensor(Response.of(sensor).maps(x.shape))[None])
    expected = expected[0, :, margin:-margin, margin:-margin].permute(1, 2, 0)
    np.testing.assert_allclose(reconstruct(mosaic, sensor, model=name), expected, rtol=2e-3, atol=1e-5)


@pytest.mark.parametrize(("name", "recipe"), [("default", "default"), ("fast", "fast"), ("paper", "paper-small")])
def test_a_bundled_model_was_made_by_its_committed_recipe(name, recipe):
    model = load_model(name)
    assert model.recipe == Recipe.load(recipe).to_dict()
    assert model.record["steps"] == model.recipe["steps"]


@pytest.mark.parametrize(
    "larger",
    [
        {"widths": [24, 20], "hidden": [32, 48]},
        {"down": [2, 3], "up": [2]},
        {"widths": [16, 16, 32], "hidden": [16, 16, 16], "down": [1, 1, 1], "up": [1, 1]},
        {"strong_colors": True},
    ],
)
def test_a_larger_network_starts_with_the_smaller_ones_result_and_all_of_it_learns(larger, tiny, monkeypatch):
    monkeypatch.setattr("snaphdr.training.networks.base.fast_dtype", lambda device: torch.float32)
    torch.manual_seed(0)
    tiny = tiny.changed({"options": {"shared_detail": True}})
    small, large = build(tiny, None), build(tiny.changed({"options": larger}), None)
    large.start_from(small.state_dict())
    batch = Camera(None, 32, True, 0, "cpu")(torch.rand(8, 3, 32, 32) ** 4, torch.tensor(False), True)
    torch.testing.assert_close(large(batch.x, batch.maps), small(batch.x, batch.maps), rtol=1e-4, atol=1e-6)
    optimizer = torch.optim.Adam(large.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        large.stages()[0].loss(batch).backward()
        optimizer.step()
    assert all((weight.grad != 0).float().mean() > 0.6 for weight in large.parameters())


def test_a_specialist_takes_its_layout_in_any_phase_and_no_other(scenes, tmp_path, cli):
    output = tmp_path / "mine.safetensors"
    run = cli("train", scenes, "-o", output, "--from", "fast", "--sensor", "dual-iso", "--steps", 2, "--json")
    assert json.loads(run.out)["start"]["steps"] == load_model("fast").record["steps"]
    sensor = Sensor("GBRG", [[1], [15.5], [15.5], [1]], 2048, 15000)
    result = reconstruct(simulate(np.full((20, 20, 3), 0.02), sensor), sensor, model=output)
    np.testing.assert_allclose(result, 0.02, rtol=0.03)
    for other in ("quad-bayer", Sensor("RGGB", [[1], [1], [4], [4]], white=255)):
        with pytest.raises(SnaphdrError, match=r"another layout.*snaphdr train"):
            reconstruct(np.zeros((8, 8)), other, model=output)


def test_a_users_own_module_is_trained_and_evaluated(scenes, tmp_path, cli, monkeypatch):
    (tmp_path / "my_net.py").write_text(
        "import torch\n"
        "class Net(torch.nn.Conv2d):\n"
        "    def __init__(self, size): super().__init__(3, 3, size, padding=size // 2)\n"
        "    def forward(self, x, color, gain, shot, read): return super().forward(color * x / gain)\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # Restores the path afterwards.
    assert cli("train", scenes, "-o", "net.model", "--module", "my_net:Net", "--set", "size=5", "--steps", 3).code == 0
    assert load_model("net.model").weights["module.weight"].shape == (3, 3, 5, 5)
    run = cli("evaluate", scenes, "--sensor", "bayer", "--method", "net.model", "--json")
    assert np.isfinite(json.loads(run.out)["results"][0]["mean"]["g_cpsnr"])
    assert "name it with --module" in cli("train", scenes, "-o", "next.model", "--from", "net.model").err


def test_two_processes_train_one_model_under_torchrun(scenes, tmp_path):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    command += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "snaphdr"]
    arguments = [
        "train",
        scenes,
        "--recipe",
        "fast",
        "--sensor",
        "bayer",
        "--steps",
        "3",
        "--set",
        "augmentation=flips",
    ]
    run = subprocess.run([*command, *arguments, "-o", tmp_path / "m"], capture_output=True, text=True, timeout=300)
    assert run.returncode == 0, run.stderr
    together = load_model(tmp_path / "m")
    alone = train(scenes, tmp_path / "alone", Recipe().changed(together.recipe))
    assert together.record["processes"] == 2
    assert not same_weights(together, alone)  # The second process's patches count.


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--set", "rate=fast"], "wrong kind"),
        (["--set", "patch=40"], "multiple of 16"),
        (["--set", "depth=3"], "depth"),
        (["--set", "rate"], "NAME=VALUE"),
        (["--steps", "0"], "steps is 0"),
        (["--recipe", "best"], "bundled recipes"),
        (["--recipe", "fast", "--from", "default"], "do not fit"),
        (["--recipe", "paper", "--set", "loss_domain=log"], "loss_domain must be"),
    ],
)
def test_bad_settings_get_one_line(arguments, cause, scenes, tmp_path, cli):
    run = cli("train", scenes, "-o", tmp_path / "m", *arguments)
    assert (run.code, run.err.count("\n"), list(tmp_path.iterdir())) == (1, 1, [])
    assert cause in run.err


def test_settings_are_read_as_typed():
    changes = parse_settings(["rate = 1e-3", "correction=False", "widths=[8, 16]", "loss_domain=linear"], seed=None)
    assert changes == {"rate": 0.001, "options": {"correction": False, "widths": [8, 16], "loss_domain": "linear"}}


def test_the_training_camera_is_the_simulator():
    sensor = Sensor("GRBG", [[1], [5]], 100, 1100, [[900], [1000]])
    scene = np.random.default_rng(0).uniform(0, 0.4, (16, 16, 3)).astype("f4")
    truth = torch.tensor(scene).permute(2, 0, 1)[None]
    batch = Camera(sensor, 16, False, 0, "cpu")(truth * Response.of(sensor).scale ** -1, torch.tensor(False), False)
    codes = 100 + batch.x[0, 0].numpy() * np.tile([[800], [900]], (8, 1))
    np.testing.assert_allclose(codes, simulate(scene, sensor), atol=1e-3)


def test_random_sensors_repeat_within_the_cameras_tile():
    rng = np.random.default_rng(0)
    assert all(24 % side == 0 for _ in range(300) for side in random_sensor(rng).period)
