import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from snaphdr import Sensor, simulate


@pytest.fixture(scope="session")
def trials():
    """The random sensors and error measures of the benchmark."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "calibration.py")))


@pytest.fixture(scope="session")
def scene():
    """Coloured clouds over ten stops, with edges, a patch of fine texture and a lamp that clips every exposure."""
    rng, shape = np.random.default_rng(0), (288, 384)

    def clouds(size):
        field = gaussian_filter(rng.standard_normal(shape), size)
        return field / field.std()

    stops = 1.7 * clouds(30) + (clouds(12) > 0.5) + 0.5 * clouds(0.8) * (clouds(25) > 0.4) - 6.5
    y, x = np.indices(shape)
    light = 2**stops + 4 * np.exp(-((y - 100) ** 2 + (x - 250) ** 2) / 300)
    return (light[..., None] * 2 ** np.dstack([0.3 * clouds(20) - 0.4, 0 * stops, 0.3 * clouds(20) - 0.6])).astype("f4")


@pytest.fixture(scope="session")
def shoot(trials):
    """Photograph a scene into a capture that states only colours and levels."""

    def capture(light, sensor, seed=0):
        sensor = Sensor.load(sensor)
        return trials.as_capture(simulate(light, sensor, seed), sensor)

    return capture


@pytest.fixture(scope="session")
def dual_iso():
    return Sensor.load("dual-iso")
