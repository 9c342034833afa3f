"""From camera RGB to the result, in place: highlights, lens shading, white balance and the colour matrix."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Image, Mask, Metadata, Mosaic
from snaphdr.color import Matrix, camera_to_rgb
from snaphdr.parallel import bands, thread_map
from snaphdr.pipeline.balance import Neutral, WhiteBalance, stated_neutral
from snaphdr.pipeline.highlights import CLIPPED_BIT, Clipping, roll_off
from snaphdr.pipeline.settings import COLOR_SPACES, Settings
from snaphdr.sensor import Sensor

_MOST_IN_DNG = 1.99  # Past twice white, LibRaw scales a float DNG by its brightest pixel.


def has_color_data(metadata: Metadata) -> bool:
    return metadata.xyz_to_camera is not None or stated_neutral(metadata) is not None


@dataclass(frozen=True, eq=False)
class Coloring:
    """What is done to the colours of one frame.

    Attributes:
        space: The key of `COLOR_SPACES` that the result is in.
        matrix: (3, 3) from camera RGB to that space, white balance included.
        neutral: What clipped highlights roll off to, whether or not the result is balanced.
        metadata: For the lens shading, which is None there if it is switched off.
        for_editor: Whether the result is for a DNG, whose reader applies the lens shading.
    """

    space: str
    matrix: Matrix
    neutral: Neutral
    metadata: Metadata
    for_editor: bool

    @classmethod
    def of(cls, metadata: Metadata, balance: WhiteBalance | None, settings: Settings) -> Coloring:
        neutral = np.ones(3) if balance is None else balance.neutral
        for_editor = settings.format == "dng"
        space = "camera" if for_editor or metadata.xyz_to_camera is None else settings.color_space or "srgb"
        if metadata.xyz_to_camera is not None and (primaries := COLOR_SPACES[space]):
            matrix = camera_to_rgb(metadata.xyz_to_camera, neutral, primaries, metadata.color_matrices)
        elif for_editor or (settings.color_space == "camera" and settings.wb is None):
            matrix = np.eye(3)
        else:
            matrix = np.diag(1 / neutral)
        return cls(space, matrix, neutral, metadata, for_editor)

    def apply(self, image: Image, mosaic: Mosaic, sensor: Sensor) -> NDArray[np.uint8]:
        """Colour an (H, W, 3) image in place. Returns where it is clipped, packed by `np.packbits` along rows."""
        # Unbalanced channels clip at one level, so there is no step to hide.
        clipping = Clipping(mosaic, sensor, gradual=bool(np.ptp(self.neutral)))
        clipped = np.zeros((len(image), -(-image.shape[1] // 8)), np.uint8)
        matrix = None if np.array_equal(self.matrix, np.eye(3)) else self.matrix.T.astype(np.float32, order="C")

        def band(rows: slice) -> None:
            pixels, bits = image[rows], clipping.near(rows)
            shaded = self.metadata.lens_shading is not None and (bits is not None or not self.for_editor)
            gains = self.metadata.shading_gains(image.shape, rows) if shaded else None
            if bits is not None:
                clipped[rows] = np.packbits(self._roll_off(pixels, bits, gains, clipping), axis=1)
            if gains is not None and not self.for_editor:
                pixels *= gains
            if matrix is not None:
                pixels[:] = pixels @ matrix

        thread_map(band, bands(image.shape))
        return clipped

    def _roll_off(self, pixels: Image, bits: NDArray[np.uint8], gains: Image | None, clipping: Clipping) -> Mask:
        """Roll a band's highlights off to what will be neutral after shading and balance. Returns its clipping mask."""
        flat, where = pixels.reshape(-1, 3, copy=False), np.flatnonzero(bits)
        planes = np.ascontiguousarray(flat.take(where, axis=0).T)
        degree = clipping.degree(planes, bits.take(where))
        scale = (1 / self.neutral[:, None]).astype(np.float32)
        if gains is not None:
            scale = scale * np.maximum(gains.reshape(-1, 3).take(where, axis=0).T, 1e-3)
        balanced = planes * scale
        planes += (roll_off(balanced, degree, clipping.ceiling[:, None] * scale) - balanced) / scale
        if self.for_editor:
            planes /= np.maximum(planes.max(0) / _MOST_IN_DNG, 1)
        for channel, plane in enumerate(planes):
            flat[where, channel] = plane
        mask = np.zeros(bits.shape, bool)
        mask.put(where, degree.max(0) > 0.5)
        return mask & (bits >= CLIPPED_BIT)
