"""The TOML form of a sensor."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from snaphdr.errors import InputError
from snaphdr.files import read_toml, whole_file

FORMAT = 1


def read_table(path: Path, keys: Sequence[str]) -> dict[str, Any]:
    """The file's values, without `format`. Errors leave it to the caller to name the file."""
    table = read_toml(path)
    version = table.pop("format", FORMAT)
    if type(version) is not int:
        raise InputError(f"format is {version!r}. Write format = {FORMAT}, without quotes.")
    if version != FORMAT:
        raise InputError(f"format is {version!r}, and this snaphdr reads format {FORMAT}. Upgrade snaphdr.")
    if unknown := [key for key in table if key not in keys]:
        raise InputError(f"unknown key {unknown[0]!r}. The keys are format, {', '.join(keys)}.")
    if "colors" not in table:
        raise InputError('colors is missing. Add rows of letters, such as colors = ["RG", "GB"].')
    return table


def write_table(path: Path, table: dict[str, Any]) -> None:
    # Numbers, and arrays of numbers or plain letters, are spelt alike in JSON and TOML.
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in {"format": FORMAT, **table}.items()]
    with whole_file(path) as partial:
        partial.write_text("".join(lines), encoding="utf-8")
