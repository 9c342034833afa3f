"""Overlapping windows of one shape that cover a frame."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

MARGIN = 8
"""Pixels added around a frame, so that no method sees its own padding next to the picture."""


class Span(NamedTuple):
    """A window along one axis: where it starts, and the range that it is responsible for."""

    origin: int
    start: int
    stop: int


@dataclass(frozen=True)
class Grid:
    shape: tuple[int, int]
    rows: list[Span]
    columns: list[Span]


@dataclass(frozen=True)
class Axis:
    """One side of a frame, and what windows must obey along it.

    Attributes:
        start: The position of the frame's first pixel.
        length: Its number of pixels.
        halo: How far each window reaches past its own part.
        multiple: Windows start and end on multiples of this.
        whole: Their size is also a multiple of this.
    """

    start: int
    length: int
    halo: int
    multiple: int
    whole: int

    @property
    def _first(self) -> int:
        return (self.start - MARGIN) // self.multiple * self.multiple

    @property
    def _inner(self) -> int:
        """What the windows share out. The frame's ends need no halo."""
        return self.start + self.length + MARGIN - self._first - 2 * self.halo

    def count(self, side: int) -> int:
        """How many windows of about `side` it takes."""
        return max(1, math.ceil(self._inner / max(side - 2 * self.halo, self.multiple)))

    def cut(self, count: int) -> tuple[int, list[Span]]:
        """The windows' size and places."""
        unit = math.lcm(self.multiple, self.whole)
        extent = _round_up(self._inner + 2 * self.halo, unit)
        step = _round_up(max(extent - 2 * self.halo, 1) / count, self.multiple)
        size = min(_round_up(step + 2 * self.halo, unit), extent)
        stop = self.start + self.length
        joints = [self._first + self.halo + i * step for i in range(1, count)]
        edges = [self.start, *(min(max(joint, self.start), stop) for joint in joints), stop]
        # The last window ends where a single one would, so that the frame's rim does not depend on their number.
        spans = [Span(self._first + min(i * step, extent - size), edges[i], edges[i + 1]) for i in range(count)]
        return size, [span for span in spans if span.start < span.stop]


def plan_grid(down: Axis, across: Axis, side: int, threads: int) -> Grid:
    """Windows of about `side`, in a number that keeps `threads` busy to the end where a few more achieve that."""
    rows, columns = down.count(side), across.count(side)
    if rows * columns > 1:
        choices = [(rows, columns), (rows, columns + 1), (rows + 1, columns)]
        rows, columns = next((c for c in choices if math.prod(c) % threads == 0), choices[0])
    (height, row_spans), (width, column_spans) = down.cut(rows), across.cut(columns)
    return Grid((height, width), row_spans, column_spans)


def split_cells(array: Any) -> Any:
    """View (..., H, W) as (..., 2, 2, H / 2, W / 2): one plane for each place in a 2x2 cell."""
    *lead, height, width = array.shape
    return array.reshape(*lead, height // 2, 2, width // 2, 2).swapaxes(-4, -3).swapaxes(-1, -2).swapaxes(-3, -2)


def _round_up(value: float, unit: int) -> int:
    return math.ceil(value / unit) * unit
