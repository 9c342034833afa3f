"""What every writer shares: choosing a format by suffix, and a file that appears whole or not at all."""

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


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    with whole_file(path) as partial, partial.open("wb") as file:
        yield file
