from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

from snaphdr import Sensor, simulate
from snaphdr.pipeline.demo_scene import draw_scene

SRGB_TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])
XYZ_TO_CAMERA = np.array([[0.6941, -0.1164, -0.0857], [-0.3825, 1.1597, 0.2534], [-0.0416, 0.1540, 0.6039]])


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def scene():
    return draw_scene(192, 288)


@pytest.fixture(scope="session")
def camera():
    """A Dual ISO camera in daylight. `shoot` photographs linear sRGB into a DNG, written without snaphdr's code."""
    srgb_to_camera = XYZ_TO_CAMERA @ SRGB_TO_XYZ
    srgb_to_camera /= srgb_to_camera[1].sum()
    neutral = srgb_to_camera.sum(1)

    def rationals(values):
        return [part for value in np.ravel(values) for part in (round(value * 10**6), 10**6)]

    def shoot(path, srgb, sensor="dual-iso", *, seed=0, neutral=neutral, orientation=1, edit=None):
        sensor = Sensor.load(sensor)
        mosaic = simulate(srgb @ srgb_to_camera.T, sensor, seed)
        if edit:
            edit(mosaic)
        tags = [
            (274, 3, 1, orientation),
            (33421, 3, 2, (2, 2)),
            (33422, 1, 4, (0, 1, 1, 2)),
            (50706, 1, 4, (1, 4, 0, 0)),
            (50714, 3, 1, int(sensor.black.min())),
            (50717, 3, 1, int(sensor.white.min())),
            (50721, 10, 9, rationals(XYZ_TO_CAMERA)),
            (50778, 3, 1, 21),
            *([] if neutral is None else [(50728, 5, 3, rationals(neutral))]),
        ]
        tifffile.imwrite(path, mosaic, photometric=32803, metadata=None, extratags=tags)
        return path

    return SimpleNamespace(shoot=shoot, neutral=neutral, matrix=srgb_to_camera, xyz_to_camera=XYZ_TO_CAMERA)


@pytest.fixture
def card(tmp_path, camera, scene):
    """A folder with three frames of a still scene."""
    folder = tmp_path / "card"
    folder.mkdir()
    for seed, name in enumerate(["IMG_1.DNG", "img 2.dng", "été[3].Dng"]):
        camera.shoot(folder / name, scene, seed=seed)
    return folder
