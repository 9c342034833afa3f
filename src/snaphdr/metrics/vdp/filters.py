"""The linear operations of HDR-VDP, arranged to work in strips."""

from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
from scipy import fft, sparse

from snaphdr.metrics.strips import Plane, from_strips, map_strips
from snaphdr.parallel import thread_count

Rows = Callable[[slice], Plane]
"""A plane that is computed a strip at a time."""


class RadialFilter:
    """Multiplies the spectrum of a plane, padded to twice its size, by a function of radial frequency."""

    def __init__(self, shape: tuple[int, ...], response: Callable[[Plane], Plane], sampling: float) -> None:
        """`response` takes cycles per degree, and `sampling` is in samples per degree."""
        down, across = (np.arange(n + 1) * sampling / (2 * n) for n in shape)
        gains = from_strips(
            lambda rows: response(np.sqrt(down[rows, None] ** 2 + across**2)), (len(down), len(across)), np.float64
        )
        self._shape, self._flat_gain = shape, gains[0, 0]
        # The same kernel at a size with small prime factors gives the same pixels several times as fast.
        # It is even in both directions, so one quadrant and the cosine transform describe it.
        self._sizes = [2 * fft.next_fast_len(n, real=True) for n in shape]
        kernel = fft.idctn(gains, type=1, overwrite_x=True, workers=thread_count())
        quadrant = [n // 2 + 1 for n in self._sizes]
        self._gains = fft.dctn(kernel, type=1, s=quadrant, overwrite_x=True, workers=thread_count())

    def __call__(self, plane: Rows, surround: float) -> Rows:
        """Filter a plane that lies in a field of the value `surround`. Float64 keeps glare right in deep shadows."""
        (height, width), (tall, wide) = self._shape, self._sizes
        spectrum = from_strips(
            lambda rows: fft.rfft(plane(rows) - surround, wide), (height, wide // 2 + 1), np.complex128
        )

        def filter_columns(columns: slice) -> None:
            block, gains = fft.fft(spectrum[:, columns], tall, axis=0), self._gains[:, columns]
            block[: len(gains)] *= gains
            block[len(gains) :] *= gains[-2:0:-1]
            spectrum[:, columns] = fft.ifft(block, axis=0, overwrite_x=True)[:height]

        map_strips(filter_columns, (spectrum.shape[1], tall), least=8)
        return lambda rows: fft.irfft(spectrum[rows], wide)[:, :width] + surround * self._flat_gain


def correlate(plane: Plane, kernels: Sequence[Plane], steps: Sequence[int]) -> list[Plane]:
    """A plane, with mirrored borders, correlated with each odd square kernel and sampled at that kernel's step."""
    height, width = plane.shape
    margin = max(map(len, kernels)) // 2
    results = [np.empty((-(-height // step), -(-width // step)), np.float32) for step in steps]
    mirrored = np.pad(np.arange(height), margin, "reflect")
    flipped = np.stack([np.pad(kernel[::-1, ::-1], margin - len(kernel) // 2) for kernel in kernels])

    @lru_cache
    def spectra(size: tuple[int, ...]) -> Plane:
        return fft.fft(fft.rfft(flipped, size[1]), size[0], axis=1)

    def strip(rows: slice) -> None:
        padded = np.pad(plane[mirrored[rows.start : rows.stop + 2 * margin]], ((0, 0), (margin, margin)), "reflect")
        size = tuple(fft.next_fast_len(n, real=True) for n in padded.shape)
        spectrum = fft.rfft2(padded, size)
        for result, gains, step in zip(results, spectra(size), steps, strict=True):
            valid = tuple(slice(2 * margin, n, step) for n in padded.shape)
            result[rows.start // step : -(-rows.stop // step)] = fft.irfft2(spectrum * gains, size)[valid]

    map_strips(strip, plane.shape, least=64)
    return results


@lru_cache(maxsize=256)
def _resize_weights(before: int, after: int) -> sparse.csr_array:
    """(after, before) weights of MATLAB's antialiased bicubic `imresize`."""
    zoom = min(1, after / before)
    centres = ((np.arange(after) + 0.5) * before / after - 0.5)[:, None]
    taps = np.floor(centres - 2 / zoom).astype(int) + np.arange(int(4 / zoom) + 2)
    x = np.abs(zoom * (centres - taps))
    weights = np.where(x <= 1, (1.5 * x - 2.5) * x**2 + 1, (((2.5 - 0.5 * x) * x - 4) * x + 2) * (x < 2))
    weights /= weights.sum(1, keepdims=True)
    taps %= 2 * before
    places = np.repeat(np.arange(after), taps.shape[1]), np.minimum(taps, 2 * before - 1 - taps).ravel()
    matrix = sparse.csr_array((weights.astype(np.float32).ravel(), places), (after, before))
    matrix.eliminate_zeros()
    return matrix


def resizer(before: tuple[int, ...], after: tuple[int, ...], rows: slice) -> Callable[[Rows], Plane]:
    """A function that resizes a plane of shape `before` to `after`, and gives `rows` of the result."""
    if before == after:
        return lambda plane: plane(rows)
    down, across = _resize_weights(before[0], after[0])[rows], _resize_weights(before[1], after[1])
    source = slice(down.indices.min(), down.indices.max() + 1)
    down = down[:, source]
    if before[0] > after[0]:  # Sparse products across rows need a transpose, so do them where there are fewer rows.
        return lambda plane: np.ascontiguousarray((across @ (down @ plane(source)).T).T)
    return lambda plane: down @ (across @ plane(source).T).T
