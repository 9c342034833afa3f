"""`snaphdr evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from snaphdr.cli.compare import METRIC_HELP, Peak, Ppd
from snaphdr.cli.console import print_json, progress_bar, say
from snaphdr.cli.options import Device, Json, Overwrite, Seed, Threads
from snaphdr.errors import InputError


def evaluate(
    scenes: Annotated[list[Path], typer.Argument(help="A folder of linear HDR scenes, a data set, or scene files.")],
    sensor: Annotated[
        list[str] | None, typer.Option(help="A sensor file or a preset. May repeat.", show_default="me-cfa")
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="network, ensemble, paper, demosaic, demosaic-uncorrected or interpolate; one with its model, such as "
            "network:fast or demosaic:menon; your own module:function; or none. May repeat.",
            show_default="network",
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(help="A bundled model or a model file, for the methods that take it. May repeat."),
    ] = None,
    metric: Annotated[list[str] | None, typer.Option("--metric", help=METRIC_HELP, show_default="quick")] = None,
    results: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FOLDER", help="Also score another program's images, matched by stem. May repeat."),
    ] = None,
    align: Annotated[
        Literal["none", "median"], typer.Option(help="Scale each image of --results by its median ratio to the truth.")
    ] = "none",
    split: Annotated[Literal["test", "train", "all"], typer.Option(help="For a data set that has splits.")] = "test",
    scale: Annotated[
        Literal["percentile", "max", "none"] | None,
        typer.Option(
            help="What becomes 1.0 in each scene: its 99.9th percentile, its maximum, or 1.0 as stored.",
            show_default="max for Funt's and Kalantari's data sets, else percentile",
        ),
    ] = None,
    border: Annotated[int, typer.Option(min=0, help="Pixels at each edge that are not scored.")] = 8,
    seed: Seed = 0,
    peak: Peak = 1000,
    ppd: Ppd = 30,
    output: Annotated[
        list[Path] | None, typer.Option("--output", "-o", help="Also write a .csv, .json, .md or .txt. May repeat.")
    ] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML page with crops, error maps and curves.")] = None,
    export: Annotated[
        Path | None, typer.Option(help="A folder for each scene's truth, mosaic and three LDR exposures.")
    ] = None,
    summary: Annotated[bool, typer.Option("--summary", help="Print the means only.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: Json = False,
    overwrite: Overwrite = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Spread scenes over a Dask cluster.")] = None,
    device: Device = "cpu",
    threads: Threads = None,
) -> None:
    """Score methods on simulated frames of HDR scenes."""
    from snaphdr import evaluation
    from snaphdr.evaluation.choices import choose_methods
    from snaphdr.evaluation.results import check_suffix
    from snaphdr.files import check_output
    from snaphdr.parallel import limit_threads

    if as_csv and as_json:
        raise InputError("--csv and --json both take standard output. Give one, and write the other with --output.")
    paths = [path for source in scenes for path in evaluation.scene_paths(source, split)]
    for path in output or ():
        check_suffix(path)
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report}: the report is a web page. End the name with .html.")
    for path in [*(output or ()), *([report] if report else ())]:
        check_output(path, overwrite=overwrite, inputs=paths)
    with limit_threads(threads), progress_bar("Scenes") as progress:
        scores = evaluation.evaluate(
            paths,
            sensor or "me-cfa",
            choose_methods(method or [], model or [], device),
            results=_folders(results or []),
            metrics=metric or "quick",
            scaling=scale,
            border=border,
            seed=seed,
            peak=peak,
            ppd=ppd,
            align=align,
            export=export,
            overwrite=overwrite,
            pictures=report is not None,
            scheduler=scheduler,
            progress=progress,
        )
    # Printed first, so that a full disk does not lose the scores.
    if as_json:
        print_json(scores.to_dict())
    elif scores.rows:
        print(scores.to_csv().rstrip("\n") if as_csv else scores.text(scenes=not summary))
    for path in output or ():
        scores.save(path)
    if report:
        evaluation.write_report(report, scores)
    if written := [*(output or ()), *filter(None, (report, export))]:
        say(f"Wrote {', '.join(map(str, written))}")


def _folders(pairs: list[str]) -> dict[str, Path]:
    folders: dict[str, Path] = {}
    for pair in pairs:
        name, _, folder = pair.partition("=")
        if not name or not folder or name in folders:
            raise InputError(f"--results {pair!r} cannot be used. Give NAME=FOLDER, with another name each time.")
        folders[name] = Path(folder).expanduser()  # Shells leave a tilde after the equals sign as it is.
    return folders
