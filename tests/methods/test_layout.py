from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from snaphdr import Sensor
from snaphdr.methods.frame import Frame
from snaphdr.methods.layout import Layout, standard_poses, standard_sensor
from snaphdr.methods.tiling import split_cells
from snaphdr.sensor import PRESETS, spread


@pytest.mark.parametrize(
    ("name", "colors", "gains"),
    [
        ("me-cfa", ["RG", "GB"], [[16, 16, 4, 4], [16, 16, 4, 4], [4, 4, 1, 1], [4, 4, 1, 1]]),
        ("dual-iso", ["RG", "GB"], [[16], [16], [1], [1]]),
        ("quad-bayer", ["RRGG", "RRGG", "GGBB", "GGBB"], [[16, 4], [4, 1]]),
    ],
)
def test_the_standard_poses_that_saved_models_rely_on(name, colors, gains):
    table = standard_sensor(Sensor.load(name)).to_dict()
    assert (table["colors"], table["gains"]) == (colors, gains)


@pytest.mark.parametrize("order", ["RGGB", "GRBG", "GBRG", "BGGR"])
@pytest.mark.parametrize("gains", [[[1], [8], [8], [1]], [[1], [1], [8], [8]], [[8, 1, 1, 8]]])
def test_every_dual_iso_arrangement_has_one_pose(order, gains):
    assert standard_sensor(Sensor(order, gains, white=99)) == Sensor("RGGB", [[8], [8], [1], [1]], white=99)


@given(st.sampled_from(list(PRESETS)), st.integers(0, 7), st.integers(0, 7), st.integers(9, 30), st.integers(9, 30))
def test_a_posed_frame_carries_the_standard_pattern(name, down, across, height, width):
    sensor = Sensor.load(name).shifted(down, across)
    poses = standard_poses(sensor, (height, width))
    assert len(set(poses)) == (8 if name == "bayer" else 2)
    standard = standard_sensor(Sensor.load(name))
    for pose, field in product(poses, ("gains", "channels", "shot_variance")):
        seen = pose.view(spread(getattr(sensor, field), (height, width)))
        np.testing.assert_array_equal(seen, spread(getattr(standard, field), seen.shape, pose.corner))


def test_gains_a_few_percent_apart_are_one_exposure():
    layout = Layout.of(Sensor("RGGB", [[1, 1.02], [7.9, 8.1]], white=99))
    assert layout.gains == pytest.approx((1.01, 8))


def test_cells_are_split_by_place():
    array = np.arange(2 * 4 * 6).reshape(2, 4, 6)
    for i, j in np.ndindex(2, 2):
        np.testing.assert_array_equal(split_cells(array)[:, i, j], array[:, i::2, j::2])


@given(st.integers(1, 150), st.integers(1, 150), st.integers(0, 3), st.integers(40, 90), st.integers(0, 2**16))
def test_windows_put_every_pixel_back_in_its_place(height, width, phase, side, seed):
    rng = np.random.default_rng(seed)
    black = rng.integers(10, size=(3, 2))
    sensor = Sensor("GRBG", 2 ** rng.integers(3, size=(4, 2)), black, 1000).shifted(phase, 0)
    mosaic = rng.integers(10, 1000, (height, width))
    frame = Frame(mosaic, sensor)
    grid = frame.grid(side, 8, (8, 8))
    image = frame.assemble(lambda origin: split_cells(np.stack([frame.read(origin, grid.shape)] * 3)), grid)
    black = spread(sensor.black, mosaic.shape)
    np.testing.assert_allclose(image[..., 1], (mosaic - black) / (1000 - black), rtol=1e-6)
