"""A sensor's arrangement of colours and exposures, and the one standard way to hold it.

Shifts, mirror images and transposes of a layout are the same problem. Turning each frame into one standard pose
before a network sees it spares the network from learning them all, which is worth about 0.5 dB.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from snaphdr.sensor import TILE_FIELDS, Sensor, reduce_tile, spread

SAME_EXPOSURE = 1.1
"""Gains less than this factor apart count as one exposure."""

_MOST_SHIFTS = 16


@dataclass(frozen=True, eq=False)
class Layout:
    """One period of colours and exposures.

    Attributes:
        channels: (h, w) channel numbers.
        levels: (h, w) index of each pixel's exposure, from 0 for the lowest.
        gains: Each exposure's gain, rising.
    """

    channels: NDArray[np.int64]
    levels: NDArray[np.int64]
    gains: tuple[float, ...]

    @classmethod
    def of(cls, sensor: Sensor) -> Layout:
        gains = sensor.cell("gains")
        starts: list[float] = []
        for gain in np.unique(gains):
            if not starts or gain >= starts[-1] * SAME_EXPOSURE:
                starts.append(gain)
        levels = np.searchsorted(starts, gains, side="right") - 1
        cell = reduce_tile(3 * levels + sensor.cell("channels"))
        return cls(cell % 3, cell // 3, tuple(float(gains[levels == k].mean()) for k in range(len(starts))))

    @cached_property
    def period(self) -> tuple[int, int]:
        return len(self.channels), len(self.channels[0])

    def matches(self, other: Layout) -> bool:
        return (
            np.array_equal(self.channels, other.channels)
            and np.array_equal(self.levels, other.levels)
            and bool(np.abs(np.log(self.gains) - np.log(other.gains)).max() < np.log(SAME_EXPOSURE))
        )


@dataclass(frozen=True)
class Pose:
    """How to view a frame so that its layout is the standard one.

    Attributes:
        steps: 1, or -1 to mirror, for rows and columns.
        transposed: Whether the mirrored frame is then transposed.
        corner: Where the view's top left pixel lies in the standard pattern.
    """

    steps: tuple[int, int] = (1, 1)
    transposed: bool = False
    corner: tuple[int, int] = (0, 0)

    def view(self, array: NDArray[Any]) -> NDArray[Any]:
        """An (H, W, ...) array in this pose, without a copy."""
        array = array[:: self.steps[0], :: self.steps[1]]
        return array.swapaxes(0, 1) if self.transposed else array

    def tile(self, tile: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
        """A tile of a frame of `shape`, as a tile of the standard pattern."""
        top, left = (size if step < 0 else 0 for size, step in zip(shape, self.steps, strict=True))
        turned = self.view(spread(tile, tile.shape, (top, left)))
        return spread(turned, turned.shape, (-self.corner[0], -self.corner[1]))

    def sensor(self, sensor: Sensor, shape: tuple[int, ...]) -> Sensor:
        """The sensor of the standard pattern."""
        colors = ["".join("RGB"[i] for i in row) for row in self.tile(sensor.channels, shape)]
        return Sensor(colors, **{name: self.tile(getattr(sensor, name), shape) for name in TILE_FIELDS})


def standard_poses(sensor: Sensor, shape: tuple[int, ...] = (0, 0)) -> list[Pose]:
    """The poses, for a frame of `shape`, that show the standard layout: one for each of its symmetries.

    That layout starts with red, then keeps each 2x2 cell to one exposure where it can, then puts high gains first.
    Trained networks depend on this order, so it must never change.
    """
    layout = Layout.of(sensor)
    side = min(math.lcm(2, *layout.period), _MOST_SHIFTS)
    poses, keys = [], []
    for transposed, rows, columns in product((False, True), (1, -1), (1, -1)):
        tiles = [Pose((rows, columns), transposed).tile(tile, shape) for tile in (layout.channels, layout.levels)]
        period = tiles[0].shape
        shifts = [min(n, _MOST_SHIFTS) for n in period]
        area = shifts[0] + side - 1, shifts[1] + side - 1
        channels, levels = (sliding_window_view(spread(t, area), (side, side)).reshape(-1, side, side) for t in tiles)
        mixed = (levels[:, ::2] != levels[:, 1::2]).sum((1, 2)) + (levels[..., ::2] != levels[..., 1::2]).sum((1, 2))
        own = np.column_stack([channels.reshape(len(mixed), -1), mixed, -levels.reshape(len(mixed), -1)]).tolist()
        keys.append(min(own))
        y, x = divmod(own.index(keys[-1]), shifts[1])
        poses.append(Pose((rows, columns), transposed, (-y % period[0], -x % period[1])))
    return [pose for pose, key in zip(poses, keys, strict=True) if key == min(keys)]


def standard_sensor(sensor: Sensor) -> Sensor:
    return standard_poses(sensor)[0].sensor(sensor, (0, 0))
