import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import OpenEXR
import pytest

from snaphdr.cli import app

CHATTY = """
import os
import numpy as np

def demosaic(mosaic, *_):
    print("from Python")
    os.write(1, b"from C")
    return np.dstack([mosaic] * 3)
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("mosaic.npy", np.zeros((8, 8), np.uint8))
    scene = np.ones((96, 96, 3), np.float32) * np.arange(96, dtype=np.float32)[:, None]
    OpenEXR.File({"compression": OpenEXR.ZIP_COMPRESSION}, {"RGB": scene}).write("good.exr")
    data = Path("good.exr").read_bytes()
    Path("bad.exr").write_bytes(data[:-60] + b"\xff" * 40 + data[-20:])


def process(command, stdout=subprocess.PIPE):
    """A real process, with the buffered streams that users have."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    arguments = [sys.executable, "-m", "snaphdr", *command.split()]
    return subprocess.run(arguments, stdout=stdout, stderr=subprocess.PIPE, text=True, env=environment, timeout=120)


def test_a_codec_adds_no_lines_of_its_own_to_the_error():
    run = process("tonemap bad.exr -o a.png")
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (1, "", 1) and "bad.exr: " in run.stderr


def test_what_a_users_function_prints_stays_out_of_the_json():
    Path("chatty.py").write_text(CHATTY)
    run = process("reconstruct mosaic.npy -o a.exr --sensor me-cfa --method demosaic:chatty:demosaic --json")
    assert json.loads(run.stdout)["status"] == "written"
    assert "from Python" in run.stderr and "from C" in run.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reports a closed pipe as another error")
def test_a_closed_pipe_ends_a_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    run = process("compare good.exr good.exr --metric cpsnr", stdout=writer)
    os.close(writer)
    assert (run.returncode, run.stderr) == (1, "")


@pytest.mark.parametrize(
    "command", ["compare bad.exr good.exr", "inspect none.dng", "reconstruct good.exr -o a.exr", "evaluate . --csv"]
)
def test_a_failure_is_one_json_object_too(cli, command):
    run = cli(*command.split(), "--json")
    assert run.code == 1 and run.err == f"error: {json.loads(run.out)['error']}\n"


def test_every_command_takes_json(cli):
    for command in app.registered_commands:
        assert "--json" in cli(command.callback.__name__, "--help").out
    for command in ("simulate good.exr -o a.png --sensor bayer", "tonemap good.exr -o b.png"):
        assert Path(json.loads(cli(*command.split(), "--json").out)["output"]).is_file()
    assert all(Path(name).is_file() for name in json.loads(cli("demo", "--json").out)["files"])


@pytest.mark.parametrize("output", ["a.exr", "out/"])
def test_a_read_only_folder_is_refused_before_the_input_is_read(cli, monkeypatch, output):
    monkeypatch.setattr(os, "access", lambda _, mode: not mode & os.W_OK)  # Permissions do not bind root.
    run = cli("reconstruct", "none.dng", "-o", output)
    assert (run.code, run.err.count("\n")) == (1, 1) and "read-only" in run.err
