"""Reading a DNG's mosaic, as chapter 5 of the specification maps stored values to linear ones."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray

from snaphdr.capture import Capture, Metadata, Mosaic, as_mosaic
from snaphdr.errors import InputError
from snaphdr.io.dng import metadata, opcodes
from snaphdr.io.dng.tags import Directory, read_directory
from snaphdr.io.formats import tiff
from snaphdr.io.masked import masked_columns
from snaphdr.io.refusals import DEMOSAICKED, MONOCHROME, rgb_pattern
from snaphdr.parallel import bands, thread_map
from snaphdr.sensor import Tile, color_indices, reduce_tile, spread

CFA, LINEAR_RAW = 32803, 34892

_NEWEST_VERSION = [1, 7]
_VC5 = 9
_MOST_BLACK_PERIOD = 16


def read_dng(path: Path, pages: list[tifffile.TiffPage]) -> Capture:
    page = _raw_page(path, pages)
    with path.open("rb") as file:
        first, raw = read_directory(file), read_directory(file, page.offset, children=False)
    if (needed := first.numbers("DNGBackwardVersion")[:2].astype(int).tolist()) > _NEWEST_VERSION:
        raise InputError(
            f"{path}: it needs a reader of DNG {'.'.join(map(str, needed))}. Convert it to an older version of DNG."
        )
    colors, planes = _colors(path, raw)
    opcodes.check(path, raw)

    stored = _undo_interleave(as_mosaic(tiff.read_page(path, page), path), raw)
    area = _active_area(raw, stored.shape)
    defects = opcodes.bad_pixels(raw, stored, area)
    rows, white = stored[area[0]], 1.0 if stored.dtype.kind == "f" else 2.0**page.bitspersample - 1
    if rows.dtype.kind == "f":
        rows = rows.astype(np.float32, copy=False)
    elif len(table := raw.numbers("LinearizationTable")):
        rows, white = _linearize(rows, table.astype(np.uint16)), float(table.max())
    stated = raw.number("WhiteLevel") > 0
    white = raw.number("WhiteLevel") if stated else white

    rows, black = _black(raw, rows, area[1], white)
    period = math.lcm(len(colors[0]), black.shape[1])
    mosaic = np.ascontiguousarray(rows[:, area[1]])
    return Capture(
        as_mosaic(mosaic, path) if mosaic.dtype.kind == "f" else mosaic,
        str(path),
        colors,
        black,
        white,
        stated,
        masked_columns(rows, area[1], period, float(black.mean()), _masked_areas(raw, area)),
        replace(_metadata(first, raw, mosaic.shape, colors, planes), defects=defects),
    )


def _raw_page(path: Path, pages: list[tifffile.TiffPage]) -> tifffile.TiffPage:
    main = [page for page in pages if page.subfiletype == 0 and page.photometric in (CFA, LINEAR_RAW)]
    if not main:
        raise ValueError("it holds no raw image")
    page = min(main, key=lambda page: page.photometric != CFA)
    if page.samplesperpixel > 1 or page.photometric != CFA:
        raise InputError(f"{path}: {DEMOSAICKED if page.samplesperpixel > 1 else MONOCHROME}")
    if page.compression == _VC5:
        raise InputError(f"{path}: GoPro's VC-5 compression cannot be decoded. Convert it with Adobe DNG Converter.")
    return page


def _colors(path: Path, raw: Directory) -> tuple[tuple[str, ...], list[int]]:
    """Rows of letters, and the plane that colour tags use for each of R, G and B."""
    if raw.number("CFALayout", 1) != 1 or (raw.numbers("SubTileBlockSize") != 1).any():
        raise InputError(f"{path}: its pixels are staggered or stored in blocks. Only a rectangular grid is supported.")
    pattern, size = raw.numbers("CFAPattern").astype(int), raw.numbers("CFARepeatPatternDim").astype(int)
    if not len(pattern) or math.prod(size := size if len(size) == 2 else np.array([2, 2])) != len(pattern):
        raise ValueError("its colour pattern is missing or incomplete")
    colors = rgb_pattern(path, np.array(list("RGBCMYW?")).take(pattern, mode="clip").reshape(size))
    order = raw.numbers("CFAPlaneColor").tolist()
    return colors, [order.index(color) for color in range(3)] if sorted(order) == [0, 1, 2] else [0, 1, 2]


def _undo_interleave(stored: Mosaic, raw: Directory) -> Mosaic:
    """With a factor of n, lines 0, n, 2n... are stored first, then lines 1, n + 1... and so on."""
    for axis, name in enumerate(("RowInterleaveFactor", "ColumnInterleaveFactor")):
        if (factor := int(raw.number(name, 1))) > 1:
            stored_lines = np.argsort(np.arange(stored.shape[axis]) % factor, kind="stable")
            stored = stored.take(np.argsort(stored_lines), axis)
    return stored


def _active_area(raw: Directory, shape: tuple[int, ...]) -> tuple[slice, slice]:
    top, left, bottom, right = map(int, raw.numbers("ActiveArea") if raw.has("ActiveArea") else (0, 0, *shape))
    if not (0 <= top < bottom <= shape[0] and 0 <= left < right <= shape[1]):
        raise ValueError(f"its ActiveArea, {top, left, bottom, right}, is not within {shape[1]} x {shape[0]} pixels")
    return slice(top, bottom), slice(left, right)


def _masked_areas(raw: Directory, area: tuple[slice, slice]) -> list[slice]:
    """The columns of the stated areas that lie beside every active row."""
    boxes = raw.numbers("MaskedAreas")
    return [
        slice(max(left, 0), right)
        for top, left, bottom, right in boxes[: min(len(boxes) // 4, 16) * 4].astype(int).reshape(-1, 4).tolist()
        if top <= area[0].start and bottom >= area[0].stop and (right <= area[1].start or left >= area[1].stop)
    ]


def _linearize(stored: Mosaic, table: NDArray[np.uint16]) -> Mosaic:
    """Codes past the end of the table take its last entry."""
    linear = np.empty(stored.shape, np.uint16)
    thread_map(lambda rows: table.take(stored[rows], mode="clip", out=linear[rows]), bands(stored.shape))
    return linear


def _black(raw: Directory, rows: Mosaic, active: slice, white: float) -> tuple[Mosaic, Tile]:
    """The active rows and a small black tile. What varies over a longer period is subtracted from the rows."""
    shape = len(rows), active.stop - active.start
    levels, size = raw.numbers("BlackLevel"), raw.numbers("BlackLevelRepeatDim").astype(int)
    if len(size) != 2 and len(levels) == 4:  # Some writers leave the size of a Bayer pattern unsaid.
        size = np.array([2, 2])
    parts = [levels.reshape(size) if len(levels) > 1 and np.ptp(levels) else np.full((1, 1), raw.number("BlackLevel"))]
    for axis, name in enumerate(("BlackLevelDeltaV", "BlackLevelDeltaH")):
        if len(deltas := raw.numbers(name)):
            if len(deltas) != shape[axis]:
                raise ValueError(f"its {name} has {len(deltas)} values for {shape[axis]} lines")
            period = next((p for p in (1, 2, 4, 8) if np.array_equal(deltas[p:], deltas[:-p])), len(deltas))
            parts.append(np.expand_dims(deltas[:period], 1 - axis))

    black, uneven = np.zeros((1, 1)), []
    for part in (np.nan_to_num(part, posinf=0, neginf=0) for part in parts):
        if max(cell := tuple(np.lcm(black.shape, part.shape))) > _MOST_BLACK_PERIOD:
            uneven.append((part - part.mean()).astype(np.float32))
            black = black + part.mean()
        else:
            black = spread(black, cell) + spread(part, cell)
    if black.max() >= white:
        raise ValueError(f"its black level, {black.max():g}, is not below its white level, {white:g}")
    return _subtract(rows, uneven, active, white) if uneven else rows, reduce_tile(black)


def _subtract(stored: Mosaic, tiles: list[NDArray[Any]], active: slice, white: float) -> Mosaic:
    """Clipped pixels keep their code, so that they still lie at one level."""
    result = np.empty(stored.shape, np.float32)
    # A sensor may clip below its white level. Then many pixels share the largest code.
    top = stored[:, active].max()
    clipped = top if top < white and np.count_nonzero(stored[::3] == top) > 8 and top > white / 2 else white

    def band(rows: slice) -> None:
        result[rows] = stored[rows]
        for tile in tiles:
            # Only a row's own offset also holds for the masked pixels beside it.
            columns, width = (slice(None), 1) if tile.shape[1] == 1 else (active, active.stop - active.start)
            lines = tile.take(range(rows.start, rows.stop), axis=0, mode="wrap") if len(tile) > 1 else tile
            result[rows, columns] -= spread(lines, (len(lines), width))
        np.copyto(result[rows], stored[rows], where=stored[rows] >= clipped)

    thread_map(band, bands(stored.shape))
    return result


def _metadata(
    first: Directory, raw: Directory, shape: tuple[int, ...], colors: tuple[str, ...], planes: list[int]
) -> Metadata:
    described = metadata.describe(first)
    matrices = [(kelvin, matrix[planes]) for kelvin, matrix in metadata.color_matrices(first)]
    neutral, white_xy = metadata.as_shot_neutral(first), first.usable("AsShotWhiteXY", 2)
    scale = raw.usable("DefaultScale", 2)
    aspect = float(scale[0] / scale[1]) if scale is not None and scale.min() > 0 else 1.0
    exposure = first.number("BaselineExposure")
    profile = metadata.profile(first) if matrices and planes == [0, 1, 2] else {}
    return replace(
        described,
        xyz_to_camera=min(matrices, key=lambda light: abs(light[0] - 6500))[1] if matrices else None,
        color_matrices=tuple(matrices) if len(matrices) > 1 else (),
        neutral=None if neutral is None else neutral[planes] / neutral[planes[1]],
        white_xy=tuple(white_xy.tolist())
        if white_xy is not None and white_xy.min() > 0 and white_xy.sum() < 1
        else None,
        lens_shading=opcodes.lens_shading(raw, shape, color_indices(colors), planes),
        crop=_crop(raw, shape),
        pixel_aspect=aspect if 1 / 16 <= aspect <= 16 else 1.0,
        baseline_exposure=exposure if abs(exposure) <= 32 else 0.0,
        tags=described.tags | profile | opcodes.warps(raw),
    )


def _crop(raw: Directory, shape: tuple[int, ...]) -> tuple[int, int, int, int] | None:
    origin, size = raw.usable("DefaultCropOrigin", 2), raw.usable("DefaultCropSize", 2)
    if size is None:
        return None
    left, top, width, height = map(round, (*((0, 0) if origin is None else origin), *size))
    return metadata.usable_crop((top, left, height, width), shape)
