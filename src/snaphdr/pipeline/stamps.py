"""The record that each output carries of how it was made. It holds no paths, so outputs can be moved and shared."""

import hashlib
import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from snaphdr.io import read_settings
from snaphdr.io.source import format_of, reading
from snaphdr.pipeline.measuring import Measurement
from snaphdr.pipeline.settings import Settings

_DIGITS = 24


def describe(settings: Settings, *, clip: bool) -> dict[str, Any]:
    """What in the settings decides the result, as JSON gives it back. Files count by their content."""
    table = {field.name: getattr(settings, field.name) for field in fields(settings)}
    for name in ("model", "correction", "device"):  # The fingerprint covers two, and the third changes only rounding.
        del table[name]
    sensor, defects = settings.given_sensor(), settings.given_defects()
    table |= {
        "sensor": sensor and _digest(repr(sensor).encode()),
        "defects": None if defects is None else _digest(np.packbits(defects).tobytes()),
        "dump": settings.dump and asdict(settings.dump),
        "method": settings.reconstruction(from_camera=True).fingerprint(),
        "clip": clip,
    }
    # The API's 2048 and the command line's 2048.0 are one setting.
    return json.loads(json.dumps(table, default=float), parse_int=float)


def make_stamp(description: dict[str, Any], source: Path, held: Measurement | None) -> str:
    """The text for the outputs of `source`. Names and dates do not tell inputs apart, as cameras reuse both."""
    format_of(source)  # Refuses a folder or a pipe.
    with reading(source, "file"), source.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
    return json.dumps({"settings": description, "input": digest, "held": held and held.pack()})


def read_stamp(output: Path) -> dict[str, Any] | None:
    """The stamp of an output, or None for a file that is absent, foreign or (as PFM) holds only its digest."""
    try:
        stamp = json.loads(read_settings(output) or "")
    except ValueError, RecursionError:
        return None
    return stamp if isinstance(stamp, dict) and isinstance(stamp.get("settings"), dict) else None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:_DIGITS]
