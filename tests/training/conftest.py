import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from snaphdr.training import Recipe, sensors


@pytest.fixture(autouse=True)
def few_sensors(monkeypatch):
    monkeypatch.setattr(sensors, "_BANK_SIZE", 40)
    monkeypatch.setattr("snaphdr.training.patches._DRAWINGS", 1)


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """A split folder of scenes with awkward sizes and brightness, and negative values."""
    root, rng = tmp_path_factory.mktemp("scenes"), np.random.default_rng(0)
    shapes = {"train": [(70, 90), (9, 200), (64, 64), (81, 55)], "test": [(48, 56)]}
    for split, sizes in shapes.items():
        (root / split).mkdir()
        for index, size in enumerate(sizes):
            stops = 18 * gaussian_filter(rng.standard_normal((*size, 1)), (3, 3, 0)) + rng.normal(0, 0.3, 3)
            np.save(root / split / f"{index}.npy", np.float32(1e3 ** (index - 1) * (2**stops - 0.02)))
    return root


@pytest.fixture
def tiny():
    options = {"widths": [16, 16], "hidden": [16, 16], "down": [1, 1], "up": [1]}
    return Recipe(options=options, steps=12, batch=4, patch=32)
