"""What every reader shares: telling a file's format from its first bytes, and turning failures into messages."""

import logging
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from snaphdr.errors import InputError, SnaphdrError

_SIGNATURES = {
    "vendor raw": rb"II\*\0.{4}CR\x02|II\x1a\0\0\0HEAPCCDR|.{4}ftypcrx |II\*\0.{4}IIII.waR|"
    rb"FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM|FOVb|IIII.waR|MMMMRaw|ARRI\x12\x34\x56\x78",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "EXR": rb"v/1\x01",
    "Radiance": rb"#\?[A-Za-z]",
    "PFM": rb"P[Ff]\s",
    "PGM": rb"P[2356][\s#]",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "npy": rb"\x93NUMPY",
    "JPEG": rb"\xff\xd8\xff",
    "HEIF": rb".{4}ftyp(hei|hev|mif|avi)",
    "MLV": rb"MLVI",
    "ZIP": rb"PK\x03\x04",
}

# These libraries log what they find odd. What matters of that is raised, and the rest should not reach the terminal.
for _library in ("tifffile", "imagecodecs"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def format_of(path: Path) -> str | None:
    """The format that the file's first bytes announce. Suffixes are too often wrong to go by."""
    with reading(path, "file"):
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path}: this is {'a folder' if path.is_dir() else 'no regular file'}. Give a file.")
        with path.open("rb") as file:
            start = file.read(16)
    if not start:
        raise InputError(f"{path}: the file is empty. Copy or save it again.")
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, start, re.DOTALL)), None)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Report any failure within the block as a fault of the file. On damaged data, codecs raise all kinds of errors."""
    try:
        yield
    except SnaphdrError:
        raise
    except MemoryError as error:
        raise InputError(
            f"{path}: there is not enough memory for the image that it declares. "
            "Close other programs or, if it should be small, copy it again."
        ) from error
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the name.") from None
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the name and its permissions.") from None
    except NotImplementedError as error:
        raise InputError(f"{path}: its encoding is not supported ({error}). Save it without compression.") from None
    except Exception as error:
        cause = "".join(letter if letter.isprintable() else " " for letter in str(error)[:160]) or type(error).__name__
        raise InputError(f"{path}: this {kind} is damaged or cut short ({cause}). Copy or save it again.") from error


def check_length(path: Path, last_byte: int) -> None:
    """Refuse a file that ends before its pixels do."""
    if last_byte > (size := path.stat().st_size):
        raise InputError(
            f"{path}: the pixel data ends at byte {last_byte:,}, but the file has only {size:,}. "
            "It was cut short; copy it again."
        )
