"""What a frame is: a mosaic, and what its file says about it."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snaphdr.errors import InputError
from snaphdr.sensor import Sensor, Tile

MAX_PIXELS = 400_000_000

CLIPPED = 0.995
"""From this part of the way between black and the clip level, a code is only a lower bound on the light."""

Mosaic = NDArray[Any]
"""(H, W) raw codes, integer or float."""

Mask = NDArray[np.bool_]


Image = NDArray[np.float32]
"""(H, W, 3) linear RGB."""


@dataclass(frozen=True, eq=False)
class Metadata:
    """What a file says beyond its pixels' layout and levels. None stands for absent or unusable.

    Attributes:
        camera: Make and model.
        xyz_to_camera: (3, 3), as DNG's ColorMatrix, for the light that is nearest to daylight.
        color_matrices: Where the file has one for each of several lights: (kelvin, (3, 3)), warmest light first.
            These and `xyz_to_camera` include DNG's AnalogBalance and CameraCalibration.
        neutral: (3,) camera RGB of a grey object as shot, with green at 1.
        white_xy: CIE x and y of the light, which a DNG may state in place of `neutral`.
        lens_shading: (h, w, 3) gains for R, G and B, to be interpolated linearly. The grid's corners lie on the
            outer corners of the active area.
        defects: (n, 2) rows and columns of the pixels that the file marks as bad.
        crop: Top, left, height and width of the part of the active area that editors show.
        orientation: TIFF orientation, 1 to 8.
        pixel_aspect: Width of a pixel over its height.
        baseline_exposure: In stops.
        iso: As the camera states it.
        exposure_time: In seconds.
        frame_rate: Frames a second.
        timecode: The 8 bytes of a SMPTE 331M time code.
        tags: TIFF tags by number, with EXIF and the camera's profile, which `io.write_dng` carries over.
    """

    camera: str | None = None
    xyz_to_camera: NDArray[np.float64] | None = None
    color_matrices: tuple[tuple[float, NDArray[np.float64]], ...] = ()
    neutral: NDArray[np.float64] | None = None
    white_xy: tuple[float, float] | None = None
    lens_shading: NDArray[np.float32] | None = field(default=None, repr=False)
    defects: NDArray[np.int64] | None = field(default=None, repr=False)
    crop: tuple[int, int, int, int] | None = None
    orientation: int = 1
    pixel_aspect: float = 1.0
    baseline_exposure: float = 0.0
    iso: float | None = None
    exposure_time: float | None = None
    frame_rate: Fraction | None = None
    timecode: bytes | None = None
    tags: dict[int, Any] = field(default_factory=dict, repr=False)

    def shading_gains(self, shape: tuple[int, ...], rows: slice = slice(None)) -> Image:
        """(rows, W, 3): `lens_shading` at the pixels of a band of an active area of `shape`."""
        grid = np.ones((1, 1, 3), np.float32) if self.lens_shading is None else self.lens_shading
        y = (np.arange(shape[0])[rows] + 0.5) / shape[0] * (grid.shape[0] - 1)
        x = (np.arange(shape[1]) + 0.5) / shape[1] * (grid.shape[1] - 1)
        top = int(y.min())
        return sample_grid(grid[top : int(y.max()) + 2], y - top, x)


def sample_grid(grid: NDArray[np.float32], y: NDArray[Any], x: NDArray[Any]) -> NDArray[np.float32]:
    """(len(y), len(x), C): an (h, w, C) grid interpolated linearly at fractional indices, and held past its edges."""
    for axis, at in ((1, x), (0, y)):
        before, part = np.divmod(np.clip(at, 0, grid.shape[axis] - 1), 1)
        low, high = (grid.take(before.astype(int) + step, axis, mode="clip") for step in (0, 1))
        high -= low
        high *= part.astype(np.float32).reshape(-1, *[1] * (2 - axis))
        grid = np.add(low, high, out=low)
    return grid


@dataclass(frozen=True, eq=False)
class Capture:
    """One sensor readout, before black subtraction and white balance.

    Attributes:
        mosaic: (H, W) linear codes of the active area. All tiles start at its top left.
        name: What messages call it, usually the file's path.
        colors: Rows of letters, or None where the file does not say.
        black: Tile of codes, or None where the file does not say.
        white: The stated white level or, where there is none, the largest code of the type or bit depth.
        white_stated: Whether the file or the user stated `white`.
        masked: (H, n) codes of unlit pixels beside each active row, or None. Column j has the place in the
            pattern that column j of the mosaic has.
        metadata: Colour data and tags to carry over.
    """

    mosaic: Mosaic
    name: str = "mosaic"
    colors: tuple[str, ...] | None = None
    black: Tile | None = None
    white: float = 1.0
    white_stated: bool = False
    masked: Mosaic | None = None
    metadata: Metadata = field(default_factory=Metadata)


def check_size(name: object, height: int, width: int) -> None:
    """Refuse an empty or oversized image. Readers call it on the header, before they allocate."""
    if height < 1 or width < 1:
        raise InputError(f"{name}: the image is {width} x {height} and holds no pixels. Check how it was saved.")
    if int(height) * int(width) > MAX_PIXELS:
        raise InputError(
            f"{name}: the image is {width} x {height}, past the limit of {MAX_PIXELS // 10**6} megapixels. "
            "If that size is right, cut it into parts."
        )


def as_mosaic(codes: ArrayLike, name: object = "mosaic") -> Mosaic:
    """Check that `codes` is a finite (H, W) array of numbers, and return it without a copy."""
    mosaic = np.asarray(codes)
    if mosaic.ndim == 3 and mosaic.shape[2] == 1:
        mosaic = mosaic[..., 0]
    if mosaic.ndim != 2:
        raise InputError(
            f"{name}: the shape is {mosaic.shape}, but a mosaic is (height, width) with one value a pixel. "
            "Give the raw frame, before demosaicking."
        )
    if mosaic.dtype.kind not in "iuf":
        raise InputError(f"{name}: the values are {mosaic.dtype}. Give integer or float codes.")
    check_size(name, *mosaic.shape)
    if not np.isfinite([mosaic.min(), mosaic.max()]).all():
        row, column = np.unravel_index(np.argmin(np.isfinite(mosaic)), mosaic.shape)
        raise InputError(
            f"{name}: the mosaic holds NaN or infinity, first at row {row}, column {column}. "
            "Replace such values with codes, and mark them in a defect mask."
        )
    return mosaic


def as_scene(scene: ArrayLike, name: object = "scene") -> Image:
    """Check that `scene` is a finite (H, W, 3) image, and return it as float32."""
    image = np.asarray(scene)
    if image.ndim != 3 or image.shape[2] != 3 or image.dtype.kind not in "iuf":
        raise InputError(f"{name}: this is {image.dtype} of shape {image.shape}. Give (height, width, 3) linear RGB.")
    check_size(name, *image.shape[:2])
    image = image.astype(np.float32, copy=False)
    if not np.isfinite([image.min(), image.max()]).all():
        raise InputError(f"{name}: the image holds NaN or infinity. Replace such values first.")
    return image


def is_quantised(mosaic: Mosaic, sensor: Sensor) -> bool:
    """Whether the codes are whole numbers, whatever their type."""
    if mosaic.dtype.kind != "f":
        return True
    sample = mosaic[:: 1 + len(mosaic) // 61, :: 1 + mosaic.shape[1] // 61]
    return bool(sensor.white.min() > 1 and np.array_equal(sample, sample.round()))
