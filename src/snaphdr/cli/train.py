"""`snaphdr train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from snaphdr.cli.console import print_json, progress_bar, say
from snaphdr.cli.options import Json, Overwrite, Threads

Scenes = Annotated[Path, typer.Argument(help="A folder of HDR scenes, or a data set.")]
Steps = Annotated[int | None, typer.Option(help="Updates of each stage.", show_default="the recipe's")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a setting of the recipe or an option of its network."),
]
TrainingDevice = Annotated[
    Literal["cpu", "cuda"] | None, typer.Option(help="Where to train.", show_default="a GPU if there is one")
]
Compile = Annotated[bool, typer.Option("--compile", help="Use torch.compile. Pays on long runs; needs a C++ compiler.")]


def train(
    scenes: Scenes,
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")],
    recipe: Annotated[
        str | None,
        typer.Option(help="default, fast, paper, paper-small, a TOML file or a checkpoint.", show_default="default"),
    ] = None,
    sensor: Annotated[str | None, typer.Option(help="Train for this sensor file or preset alone.")] = None,
    start: Annotated[str | None, typer.Option("--from", help="Fine-tune this model: a bundled name or a file.")] = None,
    module: Annotated[str | None, typer.Option(help="Train your own torch module, named as module:Class.")] = None,
    steps: Steps = None,
    seed: Annotated[int | None, typer.Option(help="The same seed gives the same model.")] = None,
    scale: Annotated[
        Literal["percentile", "max", "none"] | None,
        typer.Option(help="What becomes 1.0 in each scene.", show_default="percentile; max for the paper's data"),
    ] = None,
    settings: Settings = None,
    device: TrainingDevice = None,
    threads: Threads = None,
    compiled: Compile = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train a model. After a kill, the same command goes on where it stopped."""
    from snaphdr import training
    from snaphdr.training.recipe import choose_recipe, parse_settings

    changes = parse_settings(settings or [], sensor=sensor, architecture=module, steps=steps, seed=seed, scaling=scale)
    with progress_bar("Training") as progress:
        model = training.train(
            scenes,
            output,
            choose_recipe(recipe, start, changes),
            start=start,
            overwrite=overwrite,
            device=device,
            threads=threads,
            compiled=compiled,
            progress=progress,
            log=say,
        )
    if model:
        say(f"Wrote {output}.")
        if as_json:
            print_json({"output": str(output), "recipe": model.recipe, **model.record})
