"""A demonstration that needs no files: draw a scene, photograph it, and reconstruct it."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Image, Mosaic
from snaphdr.color import ToneCurve, tone_map
from snaphdr.errors import OutputError
from snaphdr.files import PathLike
from snaphdr.io import made_with, write_image, write_mosaic, write_picture
from snaphdr.methods import reconstruct
from snaphdr.metrics import g_cpsnr
from snaphdr.pipeline.demo_scene import draw_scene
from snaphdr.sensor import Sensor, spread
from snaphdr.simulation import simulate

FILES = {
    "scene.exr": "the scene, as drawn",
    "mosaic.png": "the raw codes that the sensor recorded",
    "result.exr": "the reconstruction",
    "comparison.png": "the mosaic (left) beside the reconstruction (right), over enlarged details",
}

_STAMP = "snaphdr demo"
_DETAILS = (170, 380), (372, 196)  # The top left corners of the sun, and of a column's foot with the tiles below.
_ZOOM = 4
_GAP = 8


def run_demo(folder: PathLike, sensor: Sensor | PathLike = "dual-iso") -> float:
    """Write `FILES` into a folder, replacing only those of an earlier demo. Returns the result's G-CPSNR in dB."""
    folder, sensor = Path(folder), Sensor.load(sensor)
    for path in (folder / name for name in FILES):
        if path.exists() and not made_with(path, _STAMP):
            raise OutputError(f"{path}: the demo did not write this file. Choose another folder with -o.")
    scene = draw_scene()
    mosaic = simulate(scene, sensor)
    result = reconstruct(mosaic, sensor)
    write_mosaic(folder / "mosaic.png", mosaic, sensor, settings=_STAMP)
    write_image(folder / "scene.exr", scene, settings=_STAMP)
    write_image(folder / "result.exr", result, settings=_STAMP)
    curve = ToneCurve.fit(scene)
    panels = as_recorded(mosaic, sensor), tone_map(result, curve)
    write_picture(folder / "comparison.png", _side_by_side(*map(_over_details, panels)), settings=_STAMP)
    return g_cpsnr(np.clip(result, 0, 1), scene)


def as_recorded(mosaic: Mosaic, sensor: Sensor) -> NDArray[np.uint8]:
    """The codes as a grey picture, from black to white."""
    black, white = (spread(level, mosaic.shape) for level in (sensor.black, sensor.white))
    codes: Image = np.dstack([(mosaic - black) / (white - black)] * 3)
    return tone_map(codes, ToneCurve(gain=4))


def _over_details(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    width = (picture.shape[1] - _GAP) // (2 * _ZOOM)
    crops = (picture[top : top + 72, left : left + width].repeat(_ZOOM, 0).repeat(_ZOOM, 1) for top, left in _DETAILS)
    return np.vstack([np.pad(picture, ((0, _GAP), (0, 0), (0, 0)), constant_values=255), _side_by_side(*crops)])


def _side_by_side(left: NDArray[np.uint8], right: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.hstack([np.pad(left, ((0, 0), (0, _GAP), (0, 0)), constant_values=255), right])
