"""Opcode lists: lens shading, bad pixels and warps. They are big-endian in every file."""

import math
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from snaphdr.capture import Mosaic, sample_grid
from snaphdr.errors import InputError
from snaphdr.io.dng.tags import UNDEFINED, Directory
from snaphdr.sensor import spread

_VIGNETTE, _BAD_VALUE, _BAD_LIST, _GAIN_MAP = 3, 4, 5, 9
_WARPS = (1, 2, 14)
_OPTIONAL = 1
_VERSION = 0x01030000
_MOST_OPCODES = 256
_GRID = 64
# Area, first plane, planes, pitches, points, spacings, origins and planes of the map; rows come before columns.
_GAIN_HEADER = struct.Struct(">10I4dI")


class Opcode(NamedTuple):
    kind: int
    version: int
    flags: int
    data: bytes


def parse(data: bytes) -> list[Opcode]:
    if (count := int.from_bytes(data[:4])) > _MOST_OPCODES:
        raise ValueError(f"an opcode list has {count:,} entries")
    opcodes, position = [], 4
    for _ in range(count):
        kind, version, flags, length = struct.unpack_from(">4I", data, position)
        position += 16 + length
        opcodes.append(Opcode(kind, version, flags, data[position - length : position]))
    return opcodes


def encode(opcodes: Iterable[Opcode]) -> bytes:
    parts = [struct.pack(">4I", *opcode[:3], len(opcode.data)) + opcode.data for opcode in opcodes]
    return b"".join([len(parts).to_bytes(4), *parts])


def check(path: Path, raw: Directory) -> None:
    """Refuse a file whose codes mean nothing without a step that is not implemented."""
    for name, known in (("OpcodeList1", (_BAD_VALUE, _BAD_LIST)), ("OpcodeList2", (_VIGNETTE, _GAIN_MAP))):
        for opcode in parse(raw.data(name)):
            if opcode.kind not in known and not opcode.flags & _OPTIONAL:
                raise InputError(
                    f"{path}: its {name} requires opcode {opcode.kind}, which is not supported. "
                    "Give the camera's original raw file."
                )


def warps(raw: Directory) -> Directory:
    """The lens distortion, as a tag. It is stated relative to the active area, so it stays true of a merged image."""
    tags = Directory()
    if found := [opcode for opcode in parse(raw.data("OpcodeList3")) if opcode.kind in _WARPS]:
        tags.put("OpcodeList3", UNDEFINED, encode(found))
    return tags


def bad_pixels(raw: Directory, stored: Mosaic, area: tuple[slice, slice]) -> NDArray[np.int64] | None:
    """(n, 2) rows and columns within the active area. A mark on over a sixteenth of the frame is no defect."""
    opcodes = [opcode for opcode in parse(raw.data("OpcodeList1")) if opcode.kind in (_BAD_VALUE, _BAD_LIST)]
    if not opcodes:
        return None
    marked, most = np.zeros(stored.shape, bool), stored.size // 16
    for kind, _, _, data in opcodes[:8]:
        values = np.frombuffer(data, ">u4").astype(np.int64)
        if kind == _BAD_VALUE:
            if np.count_nonzero(equal := stored[area] == int(values[0])) <= most:
                marked[area] |= equal
            continue
        points, boxes = values[3 : 3 + 2 * values[1]].reshape(-1, 2), values[3 + 2 * values[1] :].reshape(-1, 4)
        marked[tuple(points[(points < stored.shape).all(1)].T)] = True
        if np.abs(boxes[:, 2:] - boxes[:, :2]).prod(1, float).sum() <= most:
            for top, left, bottom, right in boxes:
                marked[top:bottom, left:right] = True
    places = np.flatnonzero(marked[area])
    return np.stack(np.divmod(places, marked[area].shape[1]), axis=1) if len(places) else None


def lens_shading(
    raw: Directory, shape: tuple[int, ...], channels: NDArray[np.int64], planes: list[int]
) -> NDArray[np.float32] | None:
    """All gain maps and vignettes as one grid, as `Metadata.lens_shading`.

    Args:
        channels: The colour pattern, which the maps of list 2 address. Those of a colour's sites are averaged.
        planes: The plane of R, G and B after demosaicking, which the maps of list 3 address.
    """
    steps = [(stage, opcode) for stage in "23" for opcode in parse(raw.data(f"OpcodeList{stage}"))]
    steps = [(stage, opcode) for stage, opcode in steps if opcode.kind in (_VIGNETTE, _GAIN_MAP)]
    if not steps:
        return None
    # A grid that passes through the points of the first map reproduces it exactly.
    first = next((_GAIN_HEADER.unpack_from(op.data)[8:10] for _, op in steps if op.kind == _GAIN_MAP), (2, 2))
    cells = (min(max(points - 1, 1), 4 * _GRID) for points in first)
    y, x = (np.linspace(0, 1, count * math.ceil(_GRID / count) + 1) for count in cells)
    gains = np.ones((len(y), len(x), 3))
    for stage, opcode in steps:
        if opcode.kind == _VIGNETTE:
            gains *= _vignette(opcode.data, y, x, shape)[..., None]
        else:
            gains *= _gain_map(opcode.data, y, x, shape, channels if stage == "2" else None, planes)
    if not ((gains > 1e-3) & (gains < 1e3)).all():
        raise ValueError("its lens shading gains are impossible")
    return gains.astype(np.float32)


def _vignette(data: bytes, y: NDArray[Any], x: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    *terms, centre_x, centre_y = struct.unpack(">7d", data)
    squared = ((y[:, None] - centre_y) * shape[0]) ** 2 + ((x - centre_x) * shape[1]) ** 2
    return np.polyval([*terms[::-1], 1], squared / squared.max())


def _gain_map(
    data: bytes,
    y: NDArray[Any],
    x: NDArray[Any],
    shape: tuple[int, ...],
    channels: NDArray[np.int64] | None,
    planes: list[int],
) -> NDArray[Any]:
    """(len(y), len(x), 3) gains at relative places. `channels` is None for a map of the demosaicked image."""
    top, left, bottom, right, plane, plane_count, *fields, depth = _GAIN_HEADER.unpack_from(data)
    pitch, points, spacing, origin = np.reshape(fields, (4, 2))
    pitch, points = np.maximum(pitch, 1).astype(int), points.astype(int)
    grid = np.frombuffer(data, ">f4", offset=_GAIN_HEADER.size).reshape(*points, depth).astype(np.float32)
    spacing = np.where(points > 1, spacing, 1)
    gains = sample_grid(grid, (y - origin[0]) / spacing[0], (x - origin[1]) / spacing[1])

    if channels is None:
        share = np.array([plane <= own < plane + plane_count for own in planes], float)
        gains = gains.take(planes, axis=2, mode="clip")
    else:
        cell = tuple(np.minimum(np.lcm(pitch, channels.shape), 256))
        sites = spread(channels, cell, (top, left))
        share = np.bincount(sites[:: pitch[0], :: pitch[1]].flat, minlength=3) / np.bincount(sites.flat) * (plane == 0)
        gains = gains[..., :1]
    inside = [
        (at * size >= start - step) & (at * size <= (end or size) + step)  # An empty area stands for the whole image.
        for at, size, start, end, step in zip((y, x), shape, (top, left), (bottom, right), pitch, strict=True)
    ]
    return gains ** (share * np.outer(*inside)[..., None])


def gain_maps(shading: NDArray[np.float32], shape: tuple[int, ...], channels: NDArray[np.int64] | None) -> bytes:
    """An OpcodeList2 with one map for a linear image, or one for each site of a mosaic, as phones write them."""

    def gain_map(grid: NDArray[np.float32], corner: tuple[int, ...], pitch: tuple[int, ...]) -> Opcode:
        spacing = (1 / max(points - 1, 1) for points in grid.shape[:2])
        depth = grid.shape[2]
        header = _GAIN_HEADER.pack(*corner, *shape[:2], 0, depth, *pitch, *grid.shape[:2], *spacing, 0, 0, depth)
        return Opcode(_GAIN_MAP, _VERSION, _OPTIONAL, header + grid.astype(">f4").tobytes())

    if channels is None:
        return encode([gain_map(shading, (0, 0), (1, 1))])
    return encode(gain_map(shading[..., [own]], site, channels.shape) for site, own in np.ndenumerate(channels))
