"""`snaphdr tables`."""

from pathlib import Path
from typing import Annotated

import typer

from snaphdr.cli.console import print_json, progress_bar, say
from snaphdr.cli.options import Json, Threads
from snaphdr.cli.train import Compile, Scenes, Settings, Steps, TrainingDevice


def tables(
    scenes: Scenes,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the trained models.")],
    test: Annotated[Path | None, typer.Option(help="The scenes to score.", show_default="the test split")] = None,
    recipe: Annotated[str, typer.Option(help="paper, paper-small, or a TOML file.")] = "paper",
    sensor: Annotated[str | None, typer.Option(help="A sensor file or preset.", show_default="me-cfa")] = None,
    method: Annotated[list[str] | None, typer.Option(help="Another row for Table 3, as for evaluate.")] = None,
    steps: Steps = None,
    settings: Settings = None,
    device: TrainingDevice = None,
    threads: Threads = None,
    compiled: Compile = False,
    as_json: Json = False,
) -> None:
    """Train the paper's method and its ablations, and print its Tables 1 to 3."""
    from snaphdr.parallel import limit_threads
    from snaphdr.training.recipe import Recipe, parse_settings
    from snaphdr.training.tables import paper_tables

    chosen = Recipe.load(recipe).changed(parse_settings(settings or [], sensor=sensor, steps=steps))
    others = {text: text for text in method or []}
    with progress_bar("Working") as progress, limit_threads(threads):
        results = paper_tables(
            scenes,
            test or scenes,
            output,
            chosen,
            others=others,
            progress=progress,
            log=say,
            device=device,
            compiled=compiled,
        )
    if as_json:
        print_json({title: table.to_dict() for title, table in results.items()})
    else:
        captions = {table.caption() for table in results.values()}
        print(*(f"{title}\n\n{table}" for title, table in results.items()), *captions, sep="\n\n")
