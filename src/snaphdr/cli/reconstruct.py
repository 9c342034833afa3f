"""`snaphdr reconstruct`"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from snaphdr.cli import frame_options as frame
from snaphdr.cli.console import print_json, progress_bar, say
from snaphdr.cli.findings import details, headline
from snaphdr.cli.options import Device, Json, Overwrite, Threads

_FORMATS = "exr, dng, hdr, tiff, pfm, npy, png, jpg or ultrahdr"


def reconstruct(
    inputs: frame.Inputs,
    output: Annotated[str, typer.Option("--output", "-o", metavar="PATH", help="A file, or a folder for a batch.")],
    format: Annotated[
        str | None, typer.Option(help=f"{_FORMATS}.", show_default="the output's suffix, or exr in a batch")
    ] = None,
    sensor: frame.GivenSensor = None,
    colors: frame.Colors = None,
    black: frame.Black = None,
    white: frame.White = None,
    size: frame.Size = None,
    bits: frame.Bits = None,
    packing: frame.Packing = None,
    stride: frame.Stride = None,
    offset: frame.Offset = None,
    byte_order: frame.ByteOrder = None,
    shift: frame.Shift = None,
    fix_defects: Annotated[bool, typer.Option(help="Find and fill hot and dead pixels.")] = True,
    fix_stripes: Annotated[bool, typer.Option(help="Correct row and column offsets.")] = True,
    defects: Annotated[Path | None, typer.Option(metavar="MASK", help="Also fill the pixels marked here.")] = None,
    method: Annotated[str, typer.Option(help="network, ensemble, paper, demosaic or interpolate.")] = "network",
    model: Annotated[
        str | None,
        typer.Option(help="default, fast or a model file. For demosaic: bilinear, menon or module:function."),
    ] = None,
    denoise: Annotated[
        float | None, typer.Option(help="From 0 (natural grain) to 1 (full).", show_default="suits the file")
    ] = None,
    correction: Annotated[bool, typer.Option(help="For demosaic: correct over- and under-exposed pixels.")] = True,
    wb: frame.Balance = None,
    color_space: Annotated[
        Literal["camera", "srgb", "rec2020", "aces"] | None,
        typer.Option(case_sensitive=False, help="All are linear.", show_default="srgb if the file has a matrix"),
    ] = None,
    lens_shading: Annotated[bool, typer.Option(help="Apply the file's gain maps.")] = True,
    full_float: Annotated[bool, typer.Option("--float/--half", help="32 or 16 bits a value in EXR and DNG.")] = False,
    remosaic: Annotated[bool, typer.Option("--remosaic", help="Write a DNG as a Bayer mosaic, like cr2hdr.")] = False,
    compress: Annotated[bool, typer.Option("--compress", help="Compress a linear DNG, without loss.")] = False,
    exposure: Annotated[float, typer.Option(metavar="STOPS", help="Make a PNG or JPEG brighter.")] = 0,
    clipping_mask: Annotated[
        Path | None, typer.Option(help="Write a mask of what is clipped in every exposure. A folder, in a batch.")
    ] = None,
    save_defects: Annotated[
        Path | None, typer.Option(help="Write a mask of the filled pixels. A folder, in a batch.")
    ] = None,
    clip: Annotated[bool, typer.Option("--clip", help="The frames are one shot: measure once and hold.")] = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread frames over a Dask cluster.")] = None,
    device: Device = "cpu",
    threads: Threads = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Turn raw frames into HDR images: one file, or folders and clips."""
    import snaphdr

    settings = snaphdr.Settings(
        sensor=sensor,
        colors=colors,
        black=black,
        white=white,
        dump=frame.dump_format(size, bits, packing, stride, offset, byte_order, shift),
        fix_defects=fix_defects,
        fix_stripes=fix_stripes,
        defects=defects,
        method=method,
        model=model,
        denoise=denoise,
        correction=correction,
        device=device,
        wb=wb,
        color_space=color_space,
        lens_shading=lens_shading,
        format=format,
        full_float=full_float,
        remosaic=remosaic,
        compress=compress,
        exposure=exposure,
    )
    common: dict[str, Any] = {"clip": clip, "overwrite": overwrite, "threads": threads}
    names_folder = Path(output).is_dir() or output.endswith(("/", os.sep)) or (format and not Path(output).suffix)
    with progress_bar("reconstructing") as progress:
        if len(inputs) > 1 or inputs[0].is_dir() or names_folder or scheduler:
            common |= {"clipping_masks": clipping_mask, "defect_masks": save_defects, "on_frame": _frame_logger()}
            report = snaphdr.convert_all(inputs, output, settings, scheduler=scheduler, progress=progress, **common)
            lines = [_summary(report, output)]
        else:
            common |= {"clipping_mask": clipping_mask, "defect_mask": save_defects}
            report = snaphdr.convert(inputs[0], output, settings, progress=progress, **common)
            lines = [*details(report["input"], report), f"wrote {output}"]
    for line in lines:
        say(line)
    if as_json:
        print_json(report)
    if report.get("failed"):
        raise typer.Exit(1)


def _frame_logger() -> Callable[[dict[str, Any]], None]:
    """A line for each frame, and each note the first time that it comes up."""
    said: set[str] = set()

    def log(report: dict[str, Any]) -> None:
        if report["status"] == "failed":
            say(f"error: {report['error']}")
        elif report["status"] == "written":
            say(f"{report['input']}: {headline(report)}, {report['defects']:,} defects")
            for note in report["notes"]:
                if note not in said:
                    said.add(note)
                    say(f"  {note}")

    return log


def _summary(report: dict[str, Any], folder: str) -> str:
    summary = (
        f"{report['written']} written to {folder}, {report['skipped']} skipped as finished, {report['failed']} failed"
    )
    if left_out := report["left_out"]:
        kinds = sorted(
            {"folders" if Path(name).is_dir() else Path(name).suffix.lower() or "other" for name in left_out}
        )
        summary += f"; left out {len(left_out)} that are not raw frames ({', '.join(kinds)})"
    return summary
