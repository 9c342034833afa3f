"""From a camera's own RGB to a standard space. Its matrices run from CIE XYZ to the camera, as DNG's do."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from snaphdr.color.spaces import REC709, Chromaticities, Matrix, adaptation, conversion_matrix, rgb_to_xyz

Vector = NDArray[np.floating]

ByLight = Sequence[tuple[float, Matrix]]
"""A matrix for each of several lights: (kelvin, matrix), warmest light first."""

_MIREDS = np.arange(67.0, 600)  # 15,000 K to 1,670 K


def black_body(kelvin: Vector) -> NDArray[np.float64]:
    """(n, 3) CIE XYZ at Y = 1, by Krystek's (1985) approximation, which holds from 1,000 K to 15,000 K."""
    t = kelvin
    u = (0.860117757 + 1.54118254e-4 * t + 1.28641212e-7 * t**2) / (1 + 8.42420235e-4 * t + 7.08145163e-7 * t**2)
    v = (0.317398726 + 4.22806245e-5 * t + 4.20481691e-8 * t**2) / (1 - 2.89741816e-5 * t + 1.61456053e-7 * t**2)
    return np.stack([3 * u, 2 * v, 4 - u - 10 * v], 1) / (2 * v[:, None])


def camera_to_rgb(
    xyz_to_camera: Matrix, neutral: Vector, target: Chromaticities = REC709, by_light: ByLight = ()
) -> Matrix:
    """(3, 3) from camera RGB to a space in which `neutral`, the camera's response to grey, becomes (1, 1, 1).

    With matrices for several lights, this follows chapter 6 of the DNG specification: interpolate them for the
    light of the shot, and adapt its white. With the daylight matrix alone, white is balanced on the camera's own
    channels, as in dcraw, which holds up better in other light.
    """
    srgb_to_xyz = rgb_to_xyz(REC709)
    if len(by_light) > 1:
        matrix = xyz_to_camera
        for _ in range(8):  # The light is found through the matrix, which depends on the light.
            matrix = _for_light(by_light, np.linalg.solve(matrix, neutral))
        xyz_to_camera = matrix @ adaptation(srgb_to_xyz.sum(1), np.linalg.solve(matrix, neutral))
    srgb_to_camera = xyz_to_camera @ srgb_to_xyz
    srgb_to_camera *= (neutral / srgb_to_camera.sum(1))[:, None]
    return conversion_matrix(REC709, target) @ np.linalg.inv(srgb_to_camera)


def neutral_of_light(xyz_to_camera: Matrix, xy: tuple[float, float], by_light: ByLight = ()) -> NDArray[np.float64]:
    """The camera's response to grey under a light of CIE chromaticity `xy`, with green at 1."""
    white = np.array([*xy, 1 - sum(xy)])
    neutral = (_for_light(by_light, white) if len(by_light) > 1 else xyz_to_camera) @ white
    return np.asarray(neutral / neutral[1], np.float64)


def _for_light(by_light: ByLight, white: Vector) -> Matrix:
    """The matrices, interpolated in the inverse of the correlated colour temperature of `white` (XYZ)."""
    mired = _MIREDS[np.linalg.norm(_uv(black_body(1e6 / _MIREDS)) - _uv(white), axis=1).argmin()]
    known, matrices = zip(*((1e6 / kelvin, matrix) for kelvin, matrix in reversed(by_light)), strict=True)
    return np.apply_along_axis(lambda values: np.interp(mired, known, values), 0, np.array(matrices))


def _uv(xyz: Vector) -> Vector:
    """CIE 1960 chromaticity."""
    return xyz[..., :2] * [4, 6] / (xyz @ [1, 15, 3])[..., None]
