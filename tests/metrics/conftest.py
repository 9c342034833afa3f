import numpy as np
import pytest


@pytest.fixture
def pair():
    """A noisy estimate and its truth: twelve stops of smooth colour, with odd sides."""
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:45, :67]
    truth = 2 ** (-6 + 6 * np.sin(x / 9)[..., None] * np.cos(y / 7)[..., None]) * np.array([1, 0.8, 0.5])
    return np.float32(truth * rng.normal(1, 0.03, truth.shape)), np.float32(truth)
