"""Tiles: small two-dimensional arrays that repeat over a frame from its top left pixel."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snaphdr.errors import InputError

Tile = NDArray[np.float64]

BAYER_ORDERS = ("RGGB", "GRBG", "GBRG", "BGGR")


def spread(tile: NDArray[Any], shape: tuple[int, ...], origin: tuple[int, int] = (0, 0)) -> NDArray[Any]:
    """The window of `shape` at `origin` (row, column; may be negative) of a tile repeated without end."""
    rows, columns = ((start + np.arange(n)) % size for start, n, size in zip(origin, shape, tile.shape, strict=True))
    return tile.take(columns, axis=1).take(rows, axis=0)


def reduce_tile(tile: NDArray[Any]) -> NDArray[Any]:
    """The smallest tile that repeats into the same pattern."""
    for _ in range(2):
        size = len(tile)
        period = next(p for p in range(1, size + 1) if size % p == 0 and np.array_equal(tile[p:], tile[:-p]))
        tile = tile[:period].T
    return tile


def as_tile(name: str, value: ArrayLike) -> Tile:
    """A number or rows of numbers as a read-only tile."""
    try:
        tile = np.array(value)
    except ValueError:
        raise InputError(f"the rows of {name} differ in length. Give every row the same number of values.") from None
    if tile.dtype.kind not in "iuf" or tile.ndim not in (0, 2) or tile.size == 0:
        raise InputError(
            f"{name} must be a number or rows of numbers without quotes, such as [[1], [4]] for two rows "
            "or [[1, 4]] for two columns."
        )
    if not np.isfinite(tile).all():
        raise InputError(f"{name} holds NaN or infinity. Give finite numbers.")
    tile = np.atleast_2d(tile).astype(np.float64)
    tile.flags.writeable = False
    return tile


def parse_colors(colors: str | Sequence[str]) -> tuple[str, ...]:
    """Rows of the letters R, G and B, from such rows or from a name: "RGGB", "quad-GRBG", "RG/GB"."""
    if isinstance(colors, str):
        name = colors.strip().upper()
        order = re.sub("^QUAD[-_ ]?", "", name)
        if order in BAYER_ORDERS:
            cell = 1 if order == name else 2
            return tuple(order[i] * cell + order[i + 1] * cell for i in (0, 2) for _ in range(cell))
        if "/" not in name:
            raise InputError(
                f"colors {colors!r} is not known. Give {', '.join(BAYER_ORDERS)}, one of them after 'quad-', "
                "or rows such as RG/GB."
            )
        colors = name.split("/")
    if not isinstance(colors, list | tuple) or not all(isinstance(row, str) for row in colors):
        raise InputError('colors must be rows of letters, such as ["RG", "GB"].')
    rows = tuple("".join(row.split()).upper() for row in colors)
    if len({len(row) for row in rows}) > 1:
        raise InputError("the rows of colors differ in length. Give every row the same number of letters.")
    if (letters := set("".join(rows))) != set("RGB"):
        raise InputError(
            f"colors holds the letters {''.join(sorted(letters))!r}. It needs R, G and B and nothing else; "
            "monochrome and RGBW sensors are not supported."
        )
    return rows


def color_indices(colors: Sequence[str]) -> NDArray[np.int64]:
    """Rows of letters as a tile of channel numbers: 0 for R, 1 for G, 2 for B."""
    return np.array([["RGB".index(letter) for letter in row] for row in colors], dtype=np.int64)
