"""The scores of an evaluation, as tables, CSV and JSON."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

from snaphdr.errors import InputError
from snaphdr.files import PathLike, whole_file
from snaphdr.metrics import METRICS, THRESHOLDS, describe_viewing

MEAN = "(mean)"
"""Stands for the scene in rows that average over scenes."""

SUFFIXES = (".csv", ".json", ".md", ".txt")


@dataclass(frozen=True)
class Row:
    """One method's result on one scene, or its mean over the scenes.

    Attributes:
        scores: By the keys of `metrics.METRICS`.
        error_curve: The share of pixels whose squared error is above each of `metrics.THRESHOLDS`.
        scale: What another program's image was multiplied by, if it was aligned.
        pictures: PNG files for the report, by kind.
    """

    sensor: str
    method: str
    scene: str
    scores: dict[str, float]
    error_curve: tuple[float, ...]
    scale: float | None = None
    pictures: dict[str, bytes] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Results:
    """Each scene's scores, and the conditions that they hold for. Prints as a table of means."""

    rows: Sequence[Row]
    conditions: dict[str, Any]

    @property
    def metrics(self) -> list[str]:
        return self.conditions["metrics"]

    def groups(self) -> dict[tuple[str, str], list[Row]]:
        """The rows of each sensor and method."""
        groups: dict[tuple[str, str], list[Row]] = {}
        for row in self.rows:
            groups.setdefault((row.sensor, row.method), []).append(row)
        return groups

    def means(self) -> list[Row]:
        """A row for each sensor and method, in which every scene has the same weight and dB are averaged as dB."""
        return [_mean(rows) for rows in self.groups().values()]

    def mean(self, method: str, sensor: str | None = None) -> dict[str, float]:
        """A method's mean scores, on the first sensor unless one is named."""
        return _mean(self.groups()[sensor or self.rows[0].sensor, method]).scores

    def cells(self, rows: Sequence[Row]) -> list[list[str]]:
        """A header and the rows, as text for reading."""
        names = ["sensor", "method", *(["scene"] if any(row.scene != MEAN for row in rows) else [])]
        aligned = any(row.scale is not None for row in rows)
        header = [*map(str.title, names), *(METRICS[key].label for key in self.metrics), *["Scale"] * aligned]
        return [header] + [
            [printable(getattr(row, name)) for name in names]
            + [format(value, METRICS[key].style) for key, value in row.scores.items()]
            + ["" if row.scale is None else f"{row.scale:.4g}"] * aligned
            for row in rows
        ]

    def table(self, scenes: bool = False) -> str:
        """A Markdown table of the means, or of each scene's scores."""
        cells = [
            [cell.replace("|", r"\|") for cell in row] for row in self.cells(self.rows if scenes else self.means())
        ]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        sides = ["<" if title in ("Sensor", "Method", "Scene") else ">" for title in cells[0]]
        cells.insert(1, ["-" * (n - 1) + (":" if side == ">" else "-") for n, side in zip(widths, sides, strict=True)])
        line = " | ".join(f"{{:{side}{n}}}" for n, side in zip(widths, sides, strict=True))
        return "\n".join(f"| {line.format(*row)} |" for row in cells)

    def caption(self) -> str:
        """The conditions in words."""
        c = self.conditions
        text = (
            f"Means over {c['scenes']} scene{'s' * (c['scenes'] != 1)}; scaling: {c['scaling']}; seed {c['seed']}; "
            f"both images clipped to [0, 1]; {c['border']} pixels cut from each border."
        )
        if {"hdr_vdp", "pu21_psnr"} & set(self.metrics):
            text += f" {describe_viewing(c['peak'], c['ppd'])}"
        if c["outside_results"]:
            how = "were not scaled" if c["align"] == "none" else "were each scaled by the median ratio to the truth"
            text += f" The images of {printable(', '.join(c['outside_results']))} {how}."
        return text

    def text(self, scenes: bool = True) -> str:
        """The tables and their conditions."""
        return "\n\n".join([*([self.table(scenes=True)] if scenes else []), self.table(), self.caption()])

    def __str__(self) -> str:
        return self.table()

    def to_csv(self) -> str:
        """A line for each scene, and then the means."""
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(["sensor", "method", "scene", *self.metrics, "scale"])
        for row in [*self.rows, *self.means()]:
            writer.writerow([*map(_cell, (row.sensor, row.method, row.scene)), *row.scores.values(), row.scale])
        return text.getvalue()

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON."""
        results = [
            {
                "sensor": mean.sensor,
                "method": mean.method,
                "mean": mean.scores,
                "scenes": {row.scene: row.scores | ({"scale": row.scale} if row.scale else {}) for row in rows},
                "error_curve": list(mean.error_curve),
            }
            for mean, rows in zip(self.means(), self.groups().values(), strict=True)
        ]
        return {"results": results, "error_thresholds": THRESHOLDS.tolist(), "conditions": self.conditions}

    def save(self, path: PathLike) -> None:
        """Write CSV, JSON or the tables, by the suffix, replacing any file at `path`."""
        writers = {".csv": self.to_csv, ".json": lambda: json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n"}
        text = writers.get(check_suffix(path), lambda: self.text() + "\n")()
        with whole_file(path) as partial:
            partial.write_text(text, encoding="utf-8")


def check_suffix(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: scores cannot be written in this format. End the name with {', '.join(SUFFIXES)}.")
    return suffix


def printable(name: str) -> str:
    """A name with its control characters and undecodable bytes spelt out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def _cell(name: str) -> str:
    """Spreadsheets run a cell that starts with one of these signs as a formula, unless an apostrophe comes first."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _mean(rows: Sequence[Row]) -> Row:
    scores = {key: fmean(row.scores[key] for row in rows) for key in rows[0].scores}
    curve = tuple(map(fmean, zip(*(row.error_curve for row in rows), strict=True)))
    return Row(rows[0].sensor, rows[0].method, MEAN, scores, curve)
