"""The demo's scene: a sunset over a lake, seen from a dim, tiled arcade. Lengths are in picture heights."""

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Image

Field = NDArray[np.floating]

_HORIZON = 0.56
_SUN = 0.09, 0.395
_SILL = 0.76
_SPRING = 0.30  # Where the arches' curves begin.
_BAY, _RADIUS = 0.5, 0.205

_LATTICE = np.random.default_rng(7).random((64, 64), np.float32)


def draw_scene(height: int = 512, width: int = 768) -> Image:
    """(height, width, 3) linear sRGB, with the sun at 1.0."""
    y = ((np.arange(height, dtype=np.float32) + 0.5) / height)[:, None]
    x = ((np.arange(width, dtype=np.float32) + 0.5 - width / 2) / height)[None, :]
    pixel = 1 / height
    bay = (x + _BAY / 2) % _BAY - _BAY / 2
    rise = np.maximum(_SPRING - y, 0)
    outside_opening = np.maximum(np.hypot(bay, rise) - _RADIUS, y - _SILL)
    scene = _mix(_view(x, y, pixel), _arcade(x, y, bay, outside_opening, pixel), _step(outside_opening, pixel))
    return np.clip(scene, 0, 1).astype(np.float32)


def _view(x: Field, y: Field, pixel: float) -> Field:
    """The landscape, and below the horizon its reflection in rippled water."""
    depth = np.maximum(y - _HORIZON, 0)
    ripple = _noise(x * 2.5 / (depth + 0.06), 9 / (depth + 0.08), 2) - 0.5
    mirrored = _HORIZON - np.abs(y - _HORIZON) + 0.7 * depth * ripple
    view = _landscape(x + 0.12 * depth * ripple, mirrored, pixel + 0.15 * depth)
    return _mix(view, view * _rgb(0.5, 0.56, 0.66) + _rgb(0.0004, 0.001, 0.002), _step(y - _HORIZON, pixel))


def _landscape(x: Field, y: Field, blur: Field) -> Field:
    sun = np.hypot(x - _SUN[0], y - _SUN[1])
    heights = 0.05, 0.2, 0.33, 0.46
    colours = [(0.008, 0.022, 0.075), (0.035, 0.05, 0.105), (0.16, 0.085, 0.07), (0.3, 0.1, 0.02)]
    view = np.stack([np.interp(y, heights, channel) for channel in zip(*colours, strict=True)], -1)
    glow = np.exp(-sun / 0.07)[..., None] * _rgb(0.8, 0.42, 0.1)
    clouds = _noise(2.2 * x / (0.75 - y), 7 / (0.75 - y), 5)
    lit = np.exp(-sun / 0.3)[..., None] * _rgb(0.6, 0.19, 0.07) + _rgb(0.01, 0.008, 0.016)
    view = _mix(view, lit, 0.85 * _step(clouds - 0.57, 0.22)) + glow
    view = _mix(view, _rgb(1, 0.95, 0.75), _step(0.024 - sun, 2 * blur))
    ridges = [(0.075, 0.034, 0.048), (0.028, 0.017, 0.034), (0.008, 0.008, 0.017), (0.0012, 0.0024, 0.0036)]
    for near, colour in enumerate(ridges):
        valley = np.minimum(np.abs(x - _SUN[0]), 0.6)
        crest = 0.455 + 0.036 * near - 0.13 * valley - (0.1 - 0.024 * near) * (_noise(x * 6, x * 0 + 9 * near, 5) - 0.2)
        if near == len(ridges) - 1:
            crest = crest - 0.014 * _noise(x * 170, x * 0, 1)  # Tree tops.
        mist = 1 + 9 * np.maximum(y - crest, 0)
        view = _mix(view, _rgb(*colour) * mist[..., None] + glow * 0.4 ** (near + 1), _step(y - crest, blur))
    return view


def _arcade(x: Field, y: Field, bay: Field, distance: Field, pixel: float) -> Field:
    """Brick, the stones around each opening (`distance` away), a sill, and a band of glazed tiles."""
    course = np.floor(y / 0.03)
    along = x / 0.075 + course / 2
    wall = _rgb(0.62, 0.3, 0.18) * (0.55 + 0.8 * _random(np.floor(along), course))[..., None]
    joint = np.minimum(_to_joint(along) * 0.075, _to_joint(y / 0.03) * 0.03)
    wall = _mix(_rgb(0.16, 0.13, 0.11), wall, _step(joint - 0.0015, pixel))

    around = np.where(y < _SPRING, np.arctan2(_SPRING - y, np.abs(bay)) * _RADIUS, _SPRING - y) / 0.043
    stone = _mix(_rgb(0.95, 0.8, 0.58), _rgb(0.6, 0.17, 0.1), np.floor(around) % 2)
    stone = stone * (0.35 + 0.65 * _step(_to_joint(around) * 0.043 - 0.001, pixel))[..., None]
    wall = _mix(stone, wall, _step(distance - 0.045, pixel))
    wall = _mix(wall, _rgb(0.9, 0.8, 0.65), _step(y - _SILL, pixel))

    size = 0.1
    u, v = _to_joint(x / size + 0.5), _to_joint((y - _SILL - 0.04) / size + 0.5)
    star = np.minimum(np.maximum(u, v), (u + v) * 0.5**0.5) * size
    tiles = _rgb(0.02, 0.1, 0.5)
    for reach, glaze in (0.035, (0.9, 0.86, 0.72)), (0.031, (0.02, 0.45, 0.45)), (0.017, (0.95, 0.55, 0.05)):
        tiles = _mix(tiles, _rgb(*glaze), _step(reach - star, pixel))
    tiles = _mix(tiles, _rgb(0.75, 0.1, 0.06), _step(0.011 - np.hypot(0.5 - u, 0.5 - v) * size, pixel))
    wall = _mix(wall, tiles, _step(y - _SILL - 0.04, pixel))

    light = (0.006 + 0.016 * np.exp(-np.maximum(distance, 0) / 0.03)) * np.exp(-1.5 * (x - _SUN[0]) ** 2)
    return wall * (light * (0.7 + 0.6 * _noise(x * 60, y * 60, 3)))[..., None]


def _rgb(*values: float) -> Field:
    return np.array(values, np.float32)


def _mix(under: Field, over: Field, cover: Field) -> Field:
    return under + (over - under) * cover[..., None]


def _step(distance: Field, softness: Field | float) -> Field:
    """0 below zero and 1 above it, with an edge as soft as a lens leaves it."""
    return 0.5 + 0.5 * np.tanh(distance * (1.5 / softness))


def _to_joint(position: Field) -> Field:
    return np.abs(position - np.rint(position))


def _random(column: Field, row: Field) -> Field:
    return _LATTICE.take((row.astype(np.int32) & 63) << 6 | column.astype(np.int32) & 63)


def _noise(x: Field, y: Field, octaves: int) -> Field:
    """Smooth fractal noise, from 0 to 1."""
    total = np.zeros(np.broadcast_shapes(x.shape, y.shape), np.float32)
    for octave in range(octaves):
        (column, u), (row, v) = ((np.floor(z), z - np.floor(z)) for z in (x * 2**octave, y * 2**octave + 11 * octave))
        u, v = u * u * (3 - 2 * u), v * v * (3 - 2 * v)
        top, bottom = (_random(column, r) * (1 - u) + _random(column + 1, r) * u for r in (row, row + 1))
        total += (top * (1 - v) + bottom * v) / 2**octave
    return total / (2 - 2 ** (1 - octaves))
