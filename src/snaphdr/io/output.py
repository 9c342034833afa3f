"""What every writer shares: choosing a format by suffix, and a file that appears whole or not at all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from snaphdr.errors import OutputError
from snaphdr.files import PathLike, whole_file


def suffix_of(path: PathLike, known: Sequence[str]) -> str:
    """The output's suffix in lower case, which has to be one of `known`."""
    if (suffix := Path(path).suffix.lower()) not in known:
        raise OutputError(f"{path}: this cannot be written as {suffix or 'a bare name'}. End it in {', '.join(known)}.")
    return suffix


def check_folder(folder: Path) -> None:
    """Refuse, before the work, a folder that cannot be made or written to."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        cause = "read-only" if nearest.is_dir() else "a file"
        raise OutputError(f"{folder}: cannot be written, as {nearest} is {cause}. Choose another folder.")


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    with whole_file(path) as partial, partial.open("wb") as file:
        yield file
