"""The command line: arguments, progress and messages. Commands import the library only when they run."""

import io
import os
import sys
import warnings
from typing import Annotated

import typer

from snaphdr import __version__
from snaphdr.cli.compare import compare
from snaphdr.cli.console import FAILURES, describe_failure, say, with_tidy_streams
from snaphdr.cli.demo import demo
from snaphdr.cli.download import download
from snaphdr.cli.evaluate import evaluate
from snaphdr.cli.inspect import inspect
from snaphdr.cli.reconstruct import reconstruct
from snaphdr.cli.simulate import simulate
from snaphdr.cli.tables import tables
from snaphdr.cli.tonemap import tonemap
from snaphdr.cli.train import train

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)

for command in (demo, reconstruct, inspect, tonemap, simulate, compare, evaluate, download, train, tables):
    app.command()(with_tidy_streams(command))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"snaphdr {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Turn one RAW frame whose pixels have different exposures into a linear HDR image."""


def main() -> None:
    # NumPy's matrices here are tiny, and idle BLAS threads would spin on the other cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
    try:
        app(prog_name="snaphdr")
    except FAILURES as error:
        say(f"error: {describe_failure(error)}")
        sys.exit(1)
