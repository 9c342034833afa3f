"""File handling that every layer shares: safe outputs and settings files."""

import os
import secrets
import tomllib
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from snaphdr.errors import InputError, OutputError

PathLike = str | os.PathLike[str]

PARTIAL_PREFIX = ".snaphdr-partial-"
MAX_SETTINGS_BYTES = 8 << 20


def check_folder(folder: Path) -> None:
    """Refuse, before the work, a folder that cannot be made or written to."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        cause = "read-only" if nearest.is_dir() else "a file"
        raise OutputError(f"{folder}: cannot be written, as {nearest} is {cause}. Choose another folder.")


def check_output(path: PathLike, *, overwrite: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse an output that would destroy something. Call it before the work, so that no time is lost."""
    path = Path(path)
    if path.is_dir():
        raise OutputError(f"{path}: this is a folder. Give a file name.")
    check_folder(path.parent)
    if not path.exists():
        return
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise OutputError(f"{path}: this is also an input, which is never replaced. Choose another output name.")
    if not overwrite:
        raise OutputError(f"{path}: the file exists. Choose another name, or pass --overwrite to replace it.")


def partial_prefix(path: PathLike) -> str:
    """How the names of `path`'s unfinished copies start."""
    return f"{PARTIAL_PREFIX}{zlib.crc32(os.fsencode(Path(path).name)):08x}-"


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path beside `path`, with its suffix, which takes its place if the block succeeds."""
    path = Path(path)
    partial = path.with_name(f"{partial_prefix(path)}{secrets.token_hex(6)}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OutputError:
        raise
    except OSError as error:
        raise OutputError(
            f"{path}: cannot be written ({error.strerror or error}). Check the folder and its free space."
        ) from error


def clear_partial_files(outputs: Iterable[Path]) -> None:
    """Remove what killed runs left of these outputs. Another run's work on other files in the folder is safe."""
    prefixes: dict[Path, set[str]] = {}
    for path in outputs:
        prefixes.setdefault(path.parent, set()).add(partial_prefix(path))
    for folder, known in prefixes.items():
        for partial in folder.glob(f"{PARTIAL_PREFIX}*"):
            if partial.name[: partial.name.find("-", len(PARTIAL_PREFIX)) + 1] in known:
                partial.unlink(missing_ok=True)


def read_toml(path: Path) -> dict[str, Any]:
    """A settings file's table. Errors leave it to the caller to name the file."""
    try:
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise InputError(f"the file is over {MAX_SETTINGS_BYTES >> 20} MB, too large for settings. Check the name.")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}). Check the name and its permissions.") from None
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid TOML: {error}. Correct that line.") from None
