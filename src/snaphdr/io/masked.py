"""Optical black: the unlit columns beside the active area."""

import math

import numpy as np

from snaphdr.capture import Mosaic

_GUARD = 2  # Light leaks into the columns next to the active area.
_MOST_COLUMNS = 256
_BLOCKS = 8


def masked_columns(
    rows: Mosaic, active: slice, period: int, black: float, stated: list[slice] | None = None
) -> Mosaic | None:
    """The widest run of unlit columns, as `Capture.masked`.

    Args:
        rows: The active rows, over the full stored width.
        active: The active columns.
        period: The width of the colour and black patterns together.
        black: The stated black level.
        stated: Columns that the file says are masked. Without them, both margins are tried, and have to prove it.
    """
    period = math.lcm(period, 4)  # The exposure pattern is not yet known.
    margins = [slice(0, active.start - _GUARD), slice(active.stop + _GUARD, rows.shape[1])]
    for span in sorted(stated or margins, key=lambda span: span.start - span.stop):
        start = span.start + (active.start - span.start) % period
        count = min(min(span.stop, rows.shape[1]) - start, max(_MOST_COLUMNS, period)) // period
        if count < 1:
            continue
        # Whole periods can be dropped without moving any column's place in the pattern.
        groups = rows[:, start : start + count * period].reshape(len(rows), count, period)
        values = groups.astype(np.float32)
        levels = values.mean(0)
        noise = float(np.median(values.std(0)))
        plain = (np.abs(levels - np.median(levels, axis=0)) <= noise / 2).all(1) & values.std(0).any(1)
        columns = groups[:, plain].reshape(len(rows), -1)
        edge = active.start if start < active.start else max(active.stop - period, active.start)
        if columns.size and (stated or _is_unlit(columns, period, black, float(rows[:, edge : edge + period].mean()))):
            return columns.copy()
    return None


def _is_unlit(columns: Mosaic, period: int, black: float, beside: float) -> bool:
    """Margins may also hold picture or padding. Unlit ones are flat, and at black or well below the picture."""
    if columns.shape[1] < 2 * period or len(columns) < 4 * _BLOCKS:
        return False
    values = columns.astype(np.float32)
    noise = float(np.std(values[:, period:] - values[:, :-period])) / math.sqrt(2)
    # Blocks of whole row periods, since each exposure may have a black level of its own.
    blocks = values[: len(values) // (4 * _BLOCKS) * 4 * _BLOCKS].reshape(_BLOCKS, -1).mean(1)
    offset = abs(float(blocks.mean()) - black)
    flat = np.ptp(blocks) <= noise
    return bool(noise > 0 and flat and (offset <= noise / 2 or beside - blocks.mean() > max(noise, offset)))
