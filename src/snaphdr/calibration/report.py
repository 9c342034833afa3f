"""What a calibration says: the sensor, where each value came from, and the figures that follow from it."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from snaphdr.sensor import Sensor, reduce_tile

Source = Literal["given", "measured", "file", "assumed"]


@dataclass(frozen=True)
class Exposure:
    """The pixels that share one gain. Levels and noise are in codes, averaged over those pixels.

    Attributes:
        gain: Relative to the least exposed pixels.
        ev: The same in stops.
        share: Their part of all pixels, 0 to 1.
        black: The code for no light.
        clip: The code at which they saturate.
        read_noise: Standard deviation in the dark, without quantisation.
        shot_noise: Variance added by each code of signal, which is codes per electron.
        dynamic_range: Stops from the noise in the dark, quantisation included, to `clip`.
    """

    gain: float
    ev: float
    share: float
    black: float
    clip: float
    read_noise: float
    shot_noise: float
    dynamic_range: float


@dataclass(frozen=True)
class Calibration:
    """A sensor and its origins.

    Attributes:
        sensor: What to reconstruct with.
        sources: For each key of a sensor file: "given" by the user, "measured", stated by the "file", or "assumed".
        notes: Whole sentences on what a user should know, such as a tag that the frame overruled.
    """

    sensor: Sensor
    sources: dict[str, Source]
    notes: tuple[str, ...] = ()

    @property
    def exposures(self) -> tuple[Exposure, ...]:
        """One entry for each gain, from the lowest."""
        sensor = self.sensor
        gains, black, clip = (sensor.cell(name) for name in ("gains", "black", "clip"))
        span = sensor.cell("white") - black
        read, shot = sensor.cell("read_variance") * span**2, sensor.cell("shot_variance") * span
        # Mosaics whose white is 1 or less hold floats, which are taken to be as fine as 16 bits.
        step = 1.0 if sensor.white.max() > 1 else span / 65535
        stops = np.log2((clip - black) / np.sqrt(read + step**2 / 12))
        figures = black, clip, np.sqrt(read), shot, stops
        return tuple(
            Exposure(gain, math.log2(gain), float(own.mean()), *(float(figure[own].mean()) for figure in figures))
            for gain in np.unique(gains).tolist()
            for own in [gains == gain]
        )

    @property
    def dynamic_range(self) -> float:
        """Stops from the lowest noise of any exposure to the highest light that any exposure holds."""
        exposures = self.exposures
        tops = [math.log2(each.clip - each.black) - each.ev for each in exposures]
        return max(tops) - min(top - each.dynamic_range for top, each in zip(tops, exposures, strict=True))

    @property
    def layout(self) -> str:
        """The arrangement of the exposures in a few words, such as "2 exposures in rows"."""
        gains = reduce_tile(self.sensor.gains)
        if gains.size == 1:
            return "a single exposure"
        if 1 in gains.shape:
            where = "in rows" if len(gains) > 1 else "in columns"
        elif gains.shape == (2, 2):
            where = "within quads"
        elif _in_pairs(gains) and _in_pairs(gains.T):
            where = "in 2x2 blocks"
        else:
            where = "in a pattern of {} rows and {} columns".format(*gains.shape)
        return f"{len(np.unique(gains))} exposures {where}"

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with the sensor file's keys at the top level."""
        return {
            **self.sensor.to_dict(),
            "sources": dict(self.sources),
            "layout": self.layout,
            "exposures": [asdict(exposure) for exposure in self.exposures],
            "dynamic_range": self.dynamic_range,
            "notes": list(self.notes),
        }


def _in_pairs(tile: np.ndarray) -> bool:
    """Whether the rows come in equal pairs, at either phase."""
    return any(np.array_equal(rows[::2], rows[1::2]) for rows in (tile, np.roll(tile, 1, axis=0)))
