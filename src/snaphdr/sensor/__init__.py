"""What a sensor is: a periodic layout of colours, gains, levels and noise."""

from snaphdr.sensor.description import TILE_FIELDS, Sensor
from snaphdr.sensor.presets import PRESETS
from snaphdr.sensor.tiles import Tile, color_indices, parse_colors, reduce_tile, spread

__all__ = ["PRESETS", "TILE_FIELDS", "Sensor", "Tile", "color_indices", "parse_colors", "reduce_tile", "spread"]
