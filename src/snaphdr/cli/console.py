"""Messages, progress and JSON. Only results go to standard output."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def say(message: object) -> None:
    """Print one line on standard error, as plain text."""
    print(" ".join(str(message).splitlines()), file=sys.stderr)


def print_json(value: dict[str, Any]) -> None:
    print(json.dumps(value, allow_nan=False))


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
