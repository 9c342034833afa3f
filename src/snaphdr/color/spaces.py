"""Linear RGB spaces. A matrix acts on column vectors, so an image is converted by `image @ matrix.T`."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from snaphdr.errors import InputError

Matrix = NDArray[np.floating]

Chromaticities = Sequence[float]
"""CIE x and y of red, green, blue and white: eight numbers, in OpenEXR's order."""

REC709 = (0.64, 0.33, 0.30, 0.60, 0.15, 0.06, 0.3127, 0.3290)
"""The primaries of sRGB too."""
REC2020 = (0.708, 0.292, 0.170, 0.797, 0.131, 0.046, 0.3127, 0.3290)
ACES = (0.7347, 0.2653, 0.0, 1.0, 0.0001, -0.0770, 0.32168, 0.33767)
"""ACES2065-1, with the AP0 primaries."""

_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def rgb_to_xyz(chromaticities: Chromaticities) -> Matrix:
    """(3, 3) from a space's RGB to CIE XYZ, with its white at Y = 1."""
    x, y = np.reshape(np.asarray(chromaticities, np.float64), (4, 2)).T
    # Only white is divided by its y: a primary may have y = 0, as two of XYZ's own do.
    xyz = np.stack([x, y, 1 - x - y])
    if not np.isfinite(xyz).all() or y[3] <= 0 or np.linalg.cond(xyz[:, :3]) > 1e6:
        raise InputError("the chromaticities describe no colour space. Save the image with valid primaries.")
    return xyz[:, :3] * np.linalg.solve(xyz[:, :3], xyz[:, 3] / y[3])


LUMINANCE = rgb_to_xyz(REC709)[1].astype(np.float32)
"""(3,) weights of Rec. 709's R, G and B."""


def adaptation(source_white: NDArray[np.floating], target_white: NDArray[np.floating]) -> Matrix:
    """(3, 3) on CIE XYZ that takes one white, given as XYZ, to another by Bradford's method."""
    cones = (_BRADFORD @ target_white) / (_BRADFORD @ source_white)
    return np.linalg.solve(_BRADFORD, cones[:, None] * _BRADFORD)


def conversion_matrix(source: Chromaticities, target: Chromaticities = REC709) -> Matrix:
    """(3, 3) from one space's RGB to another's, adapted so that white stays white.

    CIE XYZ itself is not adapted: its equal-energy white is a convention, and not the light of the scene.
    """
    before, after = rgb_to_xyz(source), rgb_to_xyz(target)
    if not any(np.allclose(matrix, np.eye(3), atol=1e-4) for matrix in (before, after)):
        before = adaptation(before.sum(1), after.sum(1)) @ before
    return np.linalg.solve(after, before)
