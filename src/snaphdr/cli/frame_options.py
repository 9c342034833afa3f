"""The options that say what a raw frame is, which `reconstruct` and `inspect` share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from snaphdr.errors import InputError

if TYPE_CHECKING:
    from snaphdr.io import DumpFormat

Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Raw files, mosaics or folders.", readable=False)
]
GivenSensor = Annotated[
    str | None,
    typer.Option(help="A sensor file, or a preset: me-cfa, dual-iso, quad-bayer, bayer.", show_default="measured"),
]
Colors = Annotated[
    str | None, typer.Option(help="The colour pattern: RGGB, GRBG, quad-RGGB and so on.", show_default="the file's")
]
Black = Annotated[float | None, typer.Option(help="The code for no light.", show_default="measured, or the file's")]
White = Annotated[float | None, typer.Option(help="The code that stands for 1.0.", show_default="the file's")]
Balance = Annotated[
    str | None,
    typer.Option(
        help="White balance: as-shot, auto, none, or multipliers R,G,B.", show_default="as shot, or else auto"
    ),
]

Size = Annotated[str | None, typer.Option(metavar="WxH", help="Dump: its width and height, such as 1920x1080.")]
Bits = Annotated[int | None, typer.Option(help="Dump: the bits of each code.", show_default="16")]
Packing = Annotated[
    Literal["none", "mipi", "msb", "lsb"] | None,
    typer.Option(help="Dump: MIPI CSI-2 packing, or a stream of bits from either end.", show_default="none"),
]
Stride = Annotated[int | None, typer.Option(help="Dump: bytes from one row to the next, if rows are padded.")]
Offset = Annotated[int | None, typer.Option(help="Dump: bytes before the first row.")]
ByteOrder = Annotated[Literal["little", "big"] | None, typer.Option(help="Dump: byte order.", show_default="little")]
Shift = Annotated[int | None, typer.Option(help="Dump: unused low bits, such as 6 for 10 bits at the top of 16.")]


def dump_format(size: str | None, *layout: int | str | None) -> DumpFormat | None:
    """From --size and then --bits, --packing, --stride, --offset, --byte-order and --shift."""
    from snaphdr.io import DumpFormat

    names = "bits", "packing", "stride", "offset", "byte_order", "shift"
    given = {name: value for name, value in zip(names, layout, strict=True) if value is not None}
    if size is None:
        if given:
            option = next(iter(given)).replace("_", "-")
            raise InputError(f"--{option} describes a headerless dump. Give its size too, such as --size 1920x1080.")
        return None
    if not (sides := re.fullmatch(r"\s*(\d{1,9})\s*[xX\u00d7,*]\s*(\d{1,9})\s*", size)):
        raise InputError(f"--size {size!r} is not a size. Give the width and the height, such as 1920x1080.")
    return DumpFormat(int(sides[1]), int(sides[2]), **given)  # type: ignore[arg-type]
