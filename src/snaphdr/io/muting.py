"""OpenEXR and LibRaw print lines of their own about a damaged file, before they fail. Neither can be told not to."""

import io
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

_wanted, _turn = threading.Event(), threading.Lock()


@contextmanager
def redirected(descriptor: int, target: int) -> Iterator[None]:
    """Send what is written to one file descriptor, as native code does, to another."""
    saved = os.dup(descriptor)
    os.dup2(target, descriptor)
    try:
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)


@contextmanager
def mute_codecs() -> Iterator[None]:
    """Let `decoding` take effect. That touches the whole process's streams, so it is for the program to ask."""
    original = sys.__stderr__
    if original and sys.stderr is original:  # Python's own messages get a descriptor that is never muted.
        sys.stderr = os.fdopen(os.dup(2), "w", 1, original.encoding, "backslashreplace")
    _wanted.set()
    try:
        yield
    finally:
        _wanted.clear()


@contextmanager
def decoding() -> Iterator[None]:
    """Within `mute_codecs`, drop what the block prints."""
    if not _wanted.is_set():
        yield
        return
    with _turn, Path(os.devnull).open("wb") as null, redirected(2, null.fileno()), redirect_stdout(io.StringIO()):
        yield
