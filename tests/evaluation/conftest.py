import numpy as np
import pytest


@pytest.fixture
def scene():
    """Makes a smooth (40, 48, 3) scene whose brightest part is clipped at 1, so that scaling leaves it alone."""

    def make(seed=0):
        y, x = np.mgrid[:40, :48]
        waves = np.sin(x / 7 + seed) * np.cos(y / 9)
        return np.float32(np.minimum(2 ** (5 * waves - 4)[..., None] * np.array([1, 0.7, 0.4]), 1))

    return make


@pytest.fixture
def scenes(scene, tmp_path):
    folder = tmp_path / "scenes"
    folder.mkdir()
    for seed, name in enumerate(["a", "b.v2"]):
        np.save(folder / f"{name}.npy", scene(seed))
    return folder
