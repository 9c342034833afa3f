"""Messages, progress and JSON. Only results go to standard output."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from functools import wraps
from typing import Any

from snaphdr.errors import SnaphdrError

FAILURES = SnaphdrError, OSError, MemoryError
"""What is reported in one line. Anything else is a fault of the program, and keeps its traceback."""

_answer: dict[str, Any] = {}


def say(message: object) -> None:
    """Print one line on standard error, as plain text."""
    print(" ".join(str(message).splitlines()), file=sys.stderr)


def describe_failure(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. Close other programs, or work on a smaller image."
    return str(error)


def print_json(value: dict[str, Any]) -> None:
    """Give the object that --json prints as the command ends."""
    _answer.update(value)


def with_tidy_streams(command: Callable[..., None]) -> Callable[..., None]:
    """A command whose codecs print nothing, and whose standard output is one object if it is given `as_json`."""

    @wraps(command)
    def run(**options: Any) -> None:
        from snaphdr.io.muting import mute_codecs

        try:
            with mute_codecs(), _json_only() if options.get("as_json") else nullcontext():
                command(**options)
        finally:
            print(end="", flush=True)  # Here typer ends quietly on a closed pipe. At exit, Python would complain.

    return run


@contextmanager
def _json_only() -> Iterator[None]:
    """Whatever libraries and users' functions print goes to standard error."""
    from snaphdr.io.muting import redirected

    _answer.clear()
    try:
        with redirect_stdout(sys.stderr), redirected(1, 2):
            yield
    except FAILURES as error:
        _answer["error"] = describe_failure(error)
        raise
    finally:
        if _answer:
            print(json.dumps(_answer, allow_nan=False))


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback for (done, total). A terminal shows a bar; a log gets a line every ten seconds."""
    if not sys.stderr.isatty():
        yield _progress_lines(label)
        return

    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _progress_lines(label: str) -> Callable[[int, int], None]:
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= 10:
            last = time.monotonic()
            say(f"{label}: {done} of {total}")

    return report
