"""Crops and error maps for the report."""

import numpy as np

from snaphdr.capture import Image
from snaphdr.color import ToneCurve, mu_law, tone_map
from snaphdr.io import encode_png
from snaphdr.metrics import error_picture
from snaphdr.metrics.strips import Plane

CROP = 96
_MAP_SIDE = 384


def _block_means(plane: Plane, side: int) -> Plane:
    for _ in range(2):
        starts = np.arange(0, len(plane), side)
        plane = (np.add.reduceat(plane, starts) / np.diff(starts, append=len(plane))[:, None]).T
    return plane


def busiest_window(truth: Image) -> tuple[slice, slice]:
    """The crop with the most fine detail. It depends on the truth alone, so it favours no method."""
    tones = mu_law(truth[..., 1])
    detail = np.abs(np.diff(tones, axis=0, append=tones[-1:])) + np.abs(np.diff(tones, axis=1, append=tones[:, -1:]))
    step = CROP // 4
    blocks = _block_means(detail, step)
    sums = np.lib.stride_tricks.sliding_window_view(blocks, [min(4, n) for n in blocks.shape]).sum((2, 3))
    corner = np.unravel_index(sums.argmax(), sums.shape)
    top, left = (max(0, min(int(at) * step, n - CROP)) for at, n in zip(corner, tones.shape, strict=True))
    return slice(top, top + CROP), slice(left, left + CROP)


class Illustrator:
    """Draws every estimate of one scene with the same crop and the same tone curve."""

    def __init__(self, truth: Image) -> None:
        self._window = busiest_window(truth)
        self._curve = ToneCurve.fit(truth[self._window])
        self._shrink = -(-max(truth.shape[:2]) // _MAP_SIDE)
        small = np.stack([_block_means(truth[..., channel], self._shrink) for channel in range(3)], axis=-1)
        overview = tone_map(small)
        rows, columns = (slice(side.start // self._shrink, -(-side.stop // self._shrink)) for side in self._window)
        frame = overview[rows, columns]
        frame[[0, -1]] = frame[:, [0, -1]] = (255, 40, 40)
        self._of_truth = {"truth": self._crop(truth), "scene": encode_png(overview)}

    def _crop(self, image: Image) -> bytes:
        return encode_png(tone_map(image[self._window], self._curve))

    def pictures(self, estimate: Image, errors: Plane) -> dict[str, bytes]:
        """PNG files: the estimate's "crop" and "errors", the "truth" of that crop, and the whole "scene"."""
        error_png = encode_png(error_picture(_block_means(errors, self._shrink)))
        return {"crop": self._crop(estimate), "errors": error_png, **self._of_truth}
