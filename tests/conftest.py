import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

from snaphdr.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of scenes, captures and reference values, which is kept beside the repository."""
    if not SHARED.is_dir():
        pytest.skip("the shared test data is not beside the repository")
    return SHARED


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run the command line in this process. A traceback fails the test."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["snaphdr", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capfd.readouterr()
        return SimpleNamespace(code=stop.value.code or 0, out=out, err=err)

    return run
