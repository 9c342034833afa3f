"""`snaphdr inspect`"""

from pathlib import Path
from typing import Annotated

import typer

from snaphdr.cli import frame_options as frame
from snaphdr.cli.console import print_json, say
from snaphdr.cli.findings import details
from snaphdr.cli.options import Json, Overwrite, Threads


def inspect(
    inputs: frame.Inputs,
    save: Annotated[Path | None, typer.Option(metavar="TOML", help="Write a sensor file, for --sensor.")] = None,
    sensor: frame.GivenSensor = None,
    colors: frame.Colors = None,
    black: frame.Black = None,
    white: frame.White = None,
    wb: frame.Balance = None,
    size: frame.Size = None,
    bits: frame.Bits = None,
    packing: frame.Packing = None,
    stride: frame.Stride = None,
    offset: frame.Offset = None,
    byte_order: frame.ByteOrder = None,
    shift: frame.Shift = None,
    threads: Threads = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Measure exposures, levels and noise, from one frame or several together."""
    import snaphdr

    dump = frame.dump_format(size, bits, packing, stride, offset, byte_order, shift)
    settings = snaphdr.Settings(sensor=sensor, colors=colors, black=black, white=white, wb=wb, dump=dump)
    found = snaphdr.inspect(inputs, settings, save=save, overwrite=overwrite, threads=threads).to_dict()
    if as_json:
        print_json(found)
    else:
        first, *others = found["files"]
        print(*details(f"{first} and {len(others)} more" if others else first, found), sep="\n")
    if save:
        say(f"wrote {save}")
