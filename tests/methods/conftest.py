import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from snaphdr import Sensor


@pytest.fixture(scope="session")
def make_scene():
    """Soft texture over eight stops, with hard edges and mild colour."""

    def make(height, width, seed=0):
        rng = np.random.default_rng(seed)

        def field(sigma):
            noise = gaussian_filter(rng.standard_normal((height + 40, width + 40)), sigma)
            return (noise / noise.std())[20:-20, 20:-20]

        stops = -4.5 + 1.2 * field(9) + 0.25 * field(1.5) + 1.0 * (field(6) > 0.5)
        return np.clip(2 ** (stops[..., None] + 0.3 * np.stack([field(7) for _ in range(3)], -1)), 0, 1).astype("f4")

    return make


@pytest.fixture(scope="session")
def unusual_sensors():
    rng = np.random.default_rng(1)
    noise = {"black": 256, "white": 4351, "shot_variance": 1e-4, "read_variance": 2e-7}
    x_trans = ["GGRGGB", "GGBGGR", "BRGRBG", "GGBGGR", "GGRGGB", "RBGBRG"]
    zigzag = np.array([[1, 1, 0, 1], [0, 0, 0, 1], [0, 1, 1, 1], [0, 1, 0, 0]])
    return {
        "zigzag": Sensor("GRBG", 8**zigzag, **noise),
        "x-trans": Sensor(x_trans, [[1], [1], [8], [8]], **noise),
        "3x3": Sensor(["RRRGGG"] * 3 + ["GGGBBB"] * 3, [[1, 4, 16], [4, 16, 1], [16, 1, 4]], **noise),
        "random": Sensor("BGGR", 4 ** rng.integers(3, size=(10, 14)), **noise),
        "columns, 64": Sensor("GBRG", [[1, 64, 64, 1]], **noise),
    }
