"""An evaluation as one HTML page that needs no other file, script or network."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from html import escape

from snaphdr.evaluation.chart import error_chart, swatch
from snaphdr.evaluation.results import Results, Row, printable
from snaphdr.files import PathLike, whole_file
from snaphdr.metrics import ERROR_COLORS, METRICS

_HEAD = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>snaphdr evaluation</title>
<style>
body {{ font: 15px/1.45 system-ui, sans-serif; color: #1b1b1b; background: #fff; max-width: 1240px; margin: 2em auto;
  padding: 0 1em; }}
h2 {{ margin-top: 1.8em; }}
h3, figcaption, li {{ overflow-wrap: anywhere; }}
.scroll {{ overflow-x: auto; }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums; }}
th, td {{ padding: .25em .8em; border-bottom: 1px solid #ddd; text-align: right; }}
.name {{ text-align: left; }}
.best {{ font-weight: 700; }}
summary {{ cursor: pointer; margin: .8em 0; }}
.row {{ display: flex; flex-wrap: wrap; gap: 14px; }}
.chart {{ width: 640px; max-width: 100%; font-size: 13px; }}
ul {{ list-style: none; padding: 0; }}
figure {{ margin: 0; width: 288px; font-size: 13px; }}
figure img {{ display: block; width: 100%; margin-bottom: 4px; }}
.crop {{ image-rendering: pixelated; }}
.scale {{ display: inline-block; width: 14em; height: .9em; border: 1px solid #888;
  background: linear-gradient(to right, {", ".join(f"rgb{color}" for color in ERROR_COLORS)}); }}
</style>
<h1>snaphdr evaluation</h1>
"""


def _text(name: str) -> str:
    return escape(printable(name))


def _table(results: Results, rows: Sequence[Row]) -> Iterator[str]:
    """Bold marks the best score among the rows of one sensor and scene."""
    header, *lines = results.cells(rows)
    names = header.index(METRICS[results.metrics[0]].label)
    rivals: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        rivals.setdefault((row.sensor, row.scene), []).append(row)

    def is_best(row: Row, key: str) -> bool:
        scores = [rival.scores[key] for rival in rivals[row.sensor, row.scene]]
        return len(scores) > 1 and row.scores[key] == (max if METRICS[key].higher_is_better else min)(scores)

    def line(tag: str, cells: list[str], best: Sequence[bool] = ()) -> str:
        classes = [' class="name"'] * names + [' class="best"' * mark for mark in best] + [""] * len(cells)
        return (
            f"<tr>{''.join(f'<{tag}{c}>{escape(cell)}</{tag}>' for c, cell in zip(classes, cells, strict=False))}</tr>"
        )

    yield f'<div class="scroll"><table>{line("th", header)}'
    for row, cells in zip(rows, lines, strict=True):
        yield line("td", cells, [is_best(row, key) for key in results.metrics])
    yield "</table></div>"


def _curves(means: Sequence[Row]) -> Iterator[str]:
    yield "<h2>Error pixels</h2><p>The share of pixels whose squared error, averaged over R, G and B, is above a"
    yield "threshold. Lower is better.</p>"
    for sensor in dict.fromkeys(row.sensor for row in means):
        rows = [row for row in means if row.sensor == sensor]
        legend = "".join(f"<li>{swatch(index)}{_text(row.method)}</li>" for index, row in enumerate(rows))
        yield f'<h3>{_text(sensor)}</h3><div class="row">{error_chart([row.error_curve for row in rows])}'
        yield f"<ul>{legend}</ul></div>"


def _figure(caption: str, crop: bytes, whole: bytes, whole_is: str) -> str:
    def image(png: bytes, description: str) -> str:
        return f'alt="{_text(description)}" src="data:image/png;base64,{b64encode(png).decode()}"'

    return (
        f'<figure><img class="crop" {image(crop, f"Crop: {caption}")}><img {image(whole, f"{whole_is}: {caption}")}>'
        f"<figcaption>{_text(caption)}</figcaption></figure>"
    )


def _gallery(results: Results) -> Iterator[str]:
    scenes: dict[str, list[Row]] = {}
    for row in results.rows:
        if row.pictures:
            scenes.setdefault(row.scene, []).append(row)
    if not scenes:
        return
    yield "<h2>Crops and error maps</h2><p>Each crop is the truth's most detailed part, under one tone curve."
    yield 'Below it is the MSE over the whole scene, on a log scale: 1e-8 <span class="scale"></span> 0.1.'
    if len(scenes) < results.conditions["scenes"]:
        yield f"Only the first {len(scenes)} scenes are shown."
    yield "</p>"
    key = "g_cpsnr" if "g_cpsnr" in results.metrics else results.metrics[0]
    for scene, rows in scenes.items():
        yield f'<h3>{_text(scene)}</h3><div class="row">'
        yield _figure("Truth", rows[0].pictures["truth"], rows[0].pictures["scene"], "Scene")
        for row in rows:
            caption = f"{row.method} on {row.sensor}, {METRICS[key].label} {row.scores[key]:{METRICS[key].style}}"
            yield _figure(caption, row.pictures["crop"], row.pictures["errors"], "Error map")
        yield "</div>"


def write_report(path: PathLike, results: Results) -> None:
    """Write the page, replacing any file at `path`. Crops and maps need results made with `pictures=True`."""
    means = results.means()
    parts = [
        _HEAD,
        *_table(results, means),
        f"<p>{escape(results.caption())} Made by snaphdr {results.conditions['version']}.</p>",
        "<details><summary>Each scene's scores</summary>",
        *_table(results, results.rows),
        "</details>",
        *_curves(means),
        *_gallery(results),
        "</html>\n",
    ]
    with whole_file(path) as partial:
        partial.write_text("\n".join(parts), encoding="utf-8")
