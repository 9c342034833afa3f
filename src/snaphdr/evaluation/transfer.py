"""Fetching and unpacking. A file gets its name only once it is whole, so one that exists is finished."""

import hashlib
import json
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from pathlib import Path, PureWindowsPath
from typing import Any
from urllib.request import Request, urlopen

from snaphdr import __version__
from snaphdr.errors import InputError, OutputError, SnaphdrError
from snaphdr.files import clear_partial_files, whole_file
from snaphdr.parallel import Progress

MAX_BYTES = 32 << 30
"""For one download, and for what one archive unpacks to. The largest data set is about 2 GB."""

_MAX_LISTING_BYTES = 64 << 20
_TIMEOUT_SECONDS = 60
_MEGABYTE = 1 << 20


class DownloadError(SnaphdrError):
    """A server cannot be reached, or sends something other than what was asked for."""


@contextmanager
def _network(url: str) -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPException, ValueError) as error:
        raise DownloadError(
            f"{url}: cannot be fetched ({getattr(error, 'reason', error)}). Check the name and the connection, "
            "and run this again; finished files are kept."
        ) from None


def _open(url: str) -> HTTPResponse:
    if not url.lower().startswith(("https://", "http://")):
        raise DownloadError(f"{url}: this is not a web address. Give one that starts with https:// or http://.")
    with _network(url):
        # Poly Haven's terms ask each program to name itself.
        return urlopen(Request(url, headers={"User-Agent": f"snaphdr/{__version__}"}), timeout=_TIMEOUT_SECONDS)


def fetch_json(url: str) -> Any:
    with _open(url) as response, _network(url):
        return json.loads(response.read(_MAX_LISTING_BYTES))


def fetch(url: str, path: Path, md5: str | None = None, progress: Progress | None = None) -> None:
    """Download to `path`. Progress is in megabytes."""
    clear_partial_files([path])
    digest, done = hashlib.md5(usedforsecurity=False), 0
    with _open(url) as response, whole_file(path) as partial:
        total = response.length
        with partial.open("wb") as file:
            while max(done, total or 0) <= MAX_BYTES:
                with _network(url):
                    block = response.read(_MEGABYTE)
                if not block:
                    break
                done += file.write(block)
                digest.update(block)
                if progress:
                    progress(done // _MEGABYTE, max(total or 0, done) // _MEGABYTE)
            else:
                raise DownloadError(f"{url}: the file is over {MAX_BYTES >> 30} GB. Check the address.")
        if total is not None and done < total:
            raise DownloadError(f"{url}: the connection ended after {done:,} of {total:,} bytes. Run this again.")
        if md5 and digest.hexdigest() != md5.lower():
            raise DownloadError(f"{url}: the file does not match its published checksum. Run this again.")
        if path.suffix == ".zip" and not zipfile.is_zipfile(partial):
            raise DownloadError(
                f"{url}: the server sent something other than a zip archive, such as a login page. "
                f"Fetch it with a browser, save it as {path}, and run this again."
            )


def unpack(archive: Path, folder: Path) -> int:
    """Write those of a zip archive's files that `folder` lacks, all as plain files, and return their number."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            places = {_place(archive, member, folder): member for member in zipped.infolist() if not member.is_dir()}
            wanted = {path: member for path, member in places.items() if not path.exists()}
            clear_partial_files(wanted)
            size = sum(member.file_size for member in wanted.values())  # zipfile reads no more than is declared.
            if size > MAX_BYTES:
                raise InputError(f"{archive}: it unpacks to over {MAX_BYTES >> 30} GB. Check where it came from.")
            if size > shutil.disk_usage(archive).free:
                raise OutputError(f"{archive}: unpacking needs {size >> 20:,} MB. Free some space, and run this again.")
            for path, member in wanted.items():
                with zipped.open(member) as source, whole_file(path) as partial, partial.open("wb") as file:
                    shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{archive}: the archive is damaged ({error}). Delete it, and run this again.") from None
    except RuntimeError as error:  # Encrypted, or compressed in a way that Python lacks.
        raise InputError(f"{archive}: cannot be unpacked ({error}). Unpack it into {folder} by hand.") from None
    return len(wanted)


def _place(archive: Path, member: zipfile.ZipInfo, folder: Path) -> Path:
    name = PureWindowsPath(member.filename)  # It knows both kinds of slash, and drive letters.
    if name.anchor or ".." in name.parts:
        raise InputError(
            f"{archive}: its entry {member.filename!r} points outside the folder. Do not use this archive."
        )
    return folder.joinpath(*name.parts)
