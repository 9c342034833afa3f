"""One frame, from its file to a linear image."""

import math
import mmap
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from snaphdr.calibration import correct_stripes, find_defects
from snaphdr.capture import Capture, Image, Mask, Metadata
from snaphdr.errors import InputError
from snaphdr.parallel import Progress, limit_threads
from snaphdr.pipeline.coloring import Coloring, has_color_data
from snaphdr.pipeline.measuring import Measurement, Source, as_capture, measure
from snaphdr.pipeline.settings import Settings
from snaphdr.sensor import Sensor


@dataclass(frozen=True, eq=False)
class Developed:
    """A reconstructed frame.

    Attributes:
        stored: (H, W, 3) linear RGB over the active area, turned as the sensor was. Before white balance, 1.0 is
            `white` at the lowest gain; the balance keeps green, so a grey that reaches it stays 1.0.
        color_space: "camera", "srgb", "rec2020" or "aces".
        measurement: The sensor and the white balance, with their origins.
        metadata: The file's, with the white balance that was used.
        stripes_corrected: Whether any row or column offset was found.
        defect_indices: `defects`, as flat indices.
        packed_clipping: `clipped`, as bits.
    """

    stored: Image
    color_space: str
    measurement: Measurement
    metadata: Metadata
    stripes_corrected: bool
    defect_indices: NDArray[np.intp]
    packed_clipping: NDArray[np.uint8]

    @property
    def image(self) -> Image:
        """A view of `stored`, turned upright as the file says."""
        return upright(self.stored, self.metadata.orientation)

    @property
    def pixel_aspect(self) -> float:
        """The width of `image`'s pixels over their height."""
        return self.metadata.pixel_aspect ** (-1 if self.metadata.orientation > 4 else 1)

    @property
    def sensor(self) -> Sensor:
        return self.measurement.calibration.sensor

    @property
    def clipped(self) -> Mask:
        """Over `image`: where a colour is clipped in every exposure."""
        mask = np.unpackbits(self.packed_clipping, axis=1, count=self.stored.shape[1]).view(bool)
        return upright(mask, self.metadata.orientation)

    @property
    def defects(self) -> Mask:
        """Over the mosaic, as `Settings.defects` takes it: the pixels that were filled in."""
        return _sparse_mask(self.defect_indices, self.stored.shape[:2])

    def to_dict(self) -> dict[str, Any]:
        """What was found and done, as plain values."""
        height, width = self.stored.shape[:2]
        return {
            **{"camera": self.metadata.camera, "width": width, "height": height},
            **self.measurement.to_dict(),
            "color_space": self.color_space,
            "stripes_corrected": self.stripes_corrected,
            "defects": len(self.defect_indices),
            "clipped": int(np.bitwise_count(self.packed_clipping).sum()) / (height * width),
        }


def upright(image: NDArray[Any], orientation: int) -> NDArray[Any]:
    """A view of an image as TIFF's Orientation tag, 1 to 8, says to show it."""
    turned = image.swapaxes(0, 1) if orientation > 4 else image
    rows, columns = ((1, 1), (1, -1), (-1, -1), (-1, 1))[(orientation - 1) % 4]
    return turned[::rows, ::columns]


def develop(
    source: Source,
    settings: Settings | None = None,
    *,
    held: Measurement | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Developed:
    """Read, calibrate, repair, reconstruct and colour one frame.

    Args:
        source: A raw file, or (H, W) codes.
        settings: By default, everything is measured or read from the file.
        held: A measurement from `inspect` or from another frame. Only the exposures' phase is then found anew.
        threads: The most threads to use; all cores by default.
        progress: Called as the reconstruction goes on.
    """
    settings = settings or Settings()
    with limit_threads(threads):
        capture = as_capture(source, settings)
        measurement = held.aligned(capture) if held else measure([capture], settings)
        sensor, balance = measurement.calibration.sensor, measurement.balance
        method = settings.reconstruction(from_camera=has_color_data(capture.metadata))
        try:
            method.check(sensor)
        except InputError as error:
            raise InputError(f"{capture.name}: {error}") from None

        mosaic = correct_stripes(capture, sensor) if settings.fix_stripes else capture.mosaic
        stripes_corrected = mosaic is not capture.mosaic
        capture = replace(capture, mosaic=mosaic)  # This frees the mosaic as it was read.
        defects = np.flatnonzero(_missing(capture, sensor, settings))
        image = method(mosaic, sensor, _sparse_mask(defects, mosaic.shape) if len(defects) else None, progress)

        metadata = capture.metadata if settings.lens_shading else replace(capture.metadata, lens_shading=None)
        if balance is not None:
            metadata = replace(metadata, neutral=balance.neutral, white_xy=None)
        coloring = Coloring.of(metadata, balance, settings)
        packed_clipping = coloring.apply(image, mosaic, sensor)
    return Developed(image, coloring.space, measurement, metadata, stripes_corrected, defects, packed_clipping)


def _sparse_mask(indices: NDArray[np.intp], shape: tuple[int, ...]) -> Mask:
    """A mask that takes memory only where it is set. `np.zeros` asks for huge pages, which a few defects fill."""
    mask = np.frombuffer(mmap.mmap(-1, math.prod(shape), access=mmap.ACCESS_COPY), bool)
    mask[indices] = True
    return mask.reshape(shape)


def _missing(capture: Capture, sensor: Sensor, settings: Settings) -> Mask:
    """The defects that are found, that the file lists, and that the user gives."""
    shape = capture.mosaic.shape
    missing = find_defects(capture.mosaic, sensor) if settings.fix_defects else np.zeros(shape, bool)
    if settings.fix_defects and capture.metadata.defects is not None:
        missing[tuple(capture.metadata.defects.T)] = True
    if (given := settings.given_defects()) is not None:
        if given.shape != shape:
            raise InputError(
                f"{capture.name}: the mosaic is {shape[1]} x {shape[0]}, but the defect mask is "
                f"{' x '.join(map(str, given.shape[::-1]))}. Give a mask of the active area, as --save-defects writes."
            )
        missing |= given
    return missing
