"""The `Sensor` class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.sensor.presets import PRESETS
from snaphdr.sensor.storage import read_table, write_table
from snaphdr.sensor.tiles import Tile, as_tile, color_indices, parse_colors, reduce_tile, spread

TILE_FIELDS = ("gains", "black", "white", "clip", "shot_variance", "read_variance")

MAX_PERIOD = 256
MAX_RATIO = 4096


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Sensor:
    """A periodic layout. Each field is a tile of its own size that starts at the top left of the active area.

    With `x = (code - black) / (white - black)`, a pixel's irradiance is `x / gain` and its noise is
    `var(x) = shot_variance * x + read_variance`.

    Attributes:
        colors: Rows of the letters R, G and B.
        gains: Exposure relative to the least exposed pixel. They are divided by the lowest, so ISO values serve.
        black: The code for no light.
        white: The code that stands for 1.0 at the lowest gain.
        clip: The code at which a pixel saturates; `white` unless given.
        shot_variance: See above; 0 for none.
        read_variance: See above, without quantisation; 0 for none.
    """

    colors: tuple[str, ...]
    gains: Tile
    black: Tile
    white: Tile
    clip: Tile
    shot_variance: Tile
    read_variance: Tile

    def __init__(
        self,
        colors: str | Sequence[str],
        gains: ArrayLike = 1,
        black: ArrayLike = 0,
        white: ArrayLike | None = None,
        clip: ArrayLike | None = None,
        shot_variance: ArrayLike = 0,
        read_variance: ArrayLike = 0,
    ) -> None:
        if white is None:
            raise InputError("white is missing. Give the code that stands for 1.0, such as white = 4095.")
        gains = as_tile("gains", gains)
        if gains.min() <= 0 or gains.max() / MAX_RATIO > gains.min():
            raise InputError(
                f"gains run from {gains.min():g} to {gains.max():g}. Give linear factors above 0, not stops or dB, "
                f"at most {MAX_RATIO} times apart."
            )
        values = gains / gains.min(), black, white, white if clip is None else clip, shot_variance, read_variance
        object.__setattr__(self, "colors", parse_colors(colors))
        for name, value in zip(TILE_FIELDS, values, strict=True):
            object.__setattr__(self, name, as_tile(name, value))
        self._check()

    def _check(self) -> None:
        if max(self.period) > MAX_PERIOD:
            raise InputError(
                f"the tiles repeat together only every {self.period[0]} rows and {self.period[1]} columns, "
                f"and the limit is {MAX_PERIOD}. Give tiles whose sizes divide one another."
            )
        for name in ("black", "white", "clip"):
            if (largest := np.abs(getattr(self, name)).max()) > 2**32:
                raise InputError(f"{name} is {largest:g}, more than 32 bits hold. Give it in the mosaic's codes.")
        for name in ("white", "clip"):
            level, black = self.cell(name), self.cell("black")
            if (low := level <= black + 1e-9).any():
                raise InputError(f"{name} ({level[low][0]:g}) must be above black ({black[low][0]:g}).")
        for name in ("shot_variance", "read_variance"):
            variance = getattr(self, name)
            if (wrong := (variance < 0) | (variance > 1)).any():
                raise InputError(
                    f"{name} is {variance[wrong][0]:g}. It must lie between 0 and 1, "
                    "on the scale on which black is 0 and white is 1."
                )

    @classmethod
    def load(cls, source: PathLike | Sensor) -> Sensor:
        """A preset by its name, or a TOML sensor file. A `Sensor` is returned as it is."""
        if isinstance(source, Sensor):
            return source
        if isinstance(source, str) and source.lower() in PRESETS:
            return cls(**PRESETS[source.lower()])
        if not Path(source).is_file():
            raise InputError(f"{source}: no such sensor file or preset. The presets are {', '.join(PRESETS)}.")
        try:
            return cls(**read_table(Path(source), ("colors", *TILE_FIELDS)))
        except InputError as error:
            raise InputError(f"{source}: {error}") from None

    def save(self, path: PathLike) -> None:
        """Write a TOML sensor file, replacing any file at `path`."""
        write_table(Path(path), self.to_dict())

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain values: a number where a tile is uniform, else its smallest rows."""
        table: dict[str, Any] = {"colors": ["".join("RGB"[i] for i in row) for row in reduce_tile(self.channels)]}
        for name in TILE_FIELDS:
            rows = [[int(v) if v.is_integer() else v for v in row] for row in reduce_tile(getattr(self, name)).tolist()]
            table[name] = rows[0][0] if len(rows) == len(rows[0]) == 1 else rows
        return table

    @property
    def channels(self) -> NDArray[np.int64]:
        """`colors` as a tile of channel numbers."""
        return color_indices(self.colors)

    @property
    def period(self) -> tuple[int, int]:
        """The rows and columns after which all tiles repeat together."""
        heights, widths = zip(self.channels.shape, *(getattr(self, name).shape for name in TILE_FIELDS), strict=True)
        return math.lcm(*heights), math.lcm(*widths)

    def cell(self, name: str) -> NDArray[Any]:
        """A numeric field, or "channels", over one whole period."""
        return spread(getattr(self, name), self.period)

    def shifted(self, rows: int, columns: int) -> Sensor:
        """The sensor of `mosaic[rows:, columns:]`."""
        channels = spread(self.channels, self.channels.shape, (rows, columns))
        tiles = {name: spread(tile := getattr(self, name), tile.shape, (rows, columns)) for name in TILE_FIELDS}
        return Sensor(["".join("RGB"[i] for i in row) for row in channels], **tiles)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sensor) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(repr(self))

    def __repr__(self) -> str:
        return f"Sensor({', '.join(f'{name}={value}' for name, value in self.to_dict().items())})"
