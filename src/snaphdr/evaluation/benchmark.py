"""Methods against one another, over scenes and sensors."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any, Literal

from numpy.typing import ArrayLike

from snaphdr import __version__
from snaphdr.capture import as_scene
from snaphdr.errors import InputError
from snaphdr.evaluation.exchange import Export, match_results, sensor_file
from snaphdr.evaluation.results import Results, Row
from snaphdr.evaluation.scenes import default_scaling, name_scenes, scene_paths
from snaphdr.evaluation.trial import Protocol, Reconstructor, Trial
from snaphdr.files import PathLike, check_output, clear_partial_files
from snaphdr.methods import Method
from snaphdr.metrics import DEFAULT_PEAK, DEFAULT_PPD, check_viewing, metric_keys
from snaphdr.parallel import Progress
from snaphdr.pipeline.cluster import map_jobs
from snaphdr.sensor import PRESETS, Sensor
from snaphdr.simulation import Scaling

Scenes = PathLike | Iterable[PathLike] | Mapping[str, ArrayLike]
Sensors = Sensor | PathLike | Iterable[Sensor | PathLike]
Methods = str | Iterable[str] | Mapping[str, str | Reconstructor]

MOST_ILLUSTRATED = 24
_SUSPECT_RATIO = 1.25


def evaluate(
    scenes: Scenes,
    sensor: Sensors,
    methods: Methods = "network",
    *,
    results: Mapping[str, PathLike] | None = None,
    metrics: str | Iterable[str] = "quick",
    scaling: Scaling | None = None,
    border: int = 8,
    seed: int = 0,
    peak: float = DEFAULT_PEAK,
    ppd: float = DEFAULT_PPD,
    align: Literal["none", "median"] = "none",
    export: PathLike | None = None,
    overwrite: bool = False,
    pictures: bool = False,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Results:
    """Simulate each scene, reconstruct it with the true sensor, clip both images to [0, 1] and score them.

    Args:
        scenes: A folder (its test split, if it has one), scene files, or (H, W, 3) arrays by name.
        sensor: One or more sensors, presets' names or sensor files.
        methods: Text that `Method.parse` takes, or a mapping from names to such text or to `f(mosaic, sensor)`.
        results: Folders of other programs' images, by the name to list them under.
        metrics: Keys of `metrics.METRICS`, or "quick", "paper" or "all".
        scaling: As in `scale_scene`. The default is "max" for the paper's data sets, and else "percentile".
        border: Pixels at each edge that are not scored.
        seed: For the sensor's noise.
        peak: The luminance of 1.0 in cd/m2, for the perceptual metrics.
        ppd: Pixels in a degree of view, for HDR-VDP.
        align: "median" scales each image of `results` to the truth by one factor.
        export: A folder for each scene's truth, mosaics and three LDR exposures.
        overwrite: Whether `export` may replace files.
        pictures: Whether to keep crops and error maps of the first 24 scenes, for `write_report`.
        scheduler: The address of a Dask scheduler whose workers see the same paths.
        progress: Called as each scene ends.
    """
    check_viewing(peak, ppd)
    if border < 0:
        raise InputError(f"border is {border}; it must be 0 or more.")
    if align not in ("none", "median"):
        raise InputError(f"align {align!r} is not known. Give none or median.")
    named, sensors, results = _named_scenes(scenes), _named_sensors(sensor), results or {}
    protocol = Protocol(sensors, _named_methods(methods, sensors), metric_keys(metrics), border, seed, peak, ppd, align)
    if twice := protocol.methods.keys() & results.keys():
        raise InputError(f"{min(twice)} names both a method and a folder of results. Give the folder another name.")
    if not (protocol.methods or results or export):
        raise InputError("there is nothing to evaluate. Give a method or a folder of results.")
    outside = {s: {name: match_results(Path(at), s, named) for name, at in results.items()} for s in sensors}

    trials: list[Trial] = []
    for name, scene in named.items():
        source = scene if isinstance(scene, Path) else None
        found = {label: {method: paths[name] for method, paths in by.items()} for label, by in outside.items()}
        target = Export(Path(export).absolute(), name, source) if export else None
        rule = scaling or (default_scaling(source) if source else "percentile")
        trials.append(Trial(name, scene, rule, protocol, found, target, pictures and len(trials) < MOST_ILLUSTRATED))
    exported = _begin_export(Path(export), trials, overwrite) if export else []

    rows = [row for scene_rows in map_jobs(Trial.run, trials, scheduler, progress) for row in scene_rows]
    clear_partial_files(exported)  # A worker that was killed leaves one behind.
    if align == "none":
        _warn_of_scale(rows)
        rows = [replace(row, scale=None) for row in rows]
    conditions = {
        "version": __version__,
        "scenes": len(trials),
        "metrics": list(protocol.metrics),
        "scaling": ", ".join(sorted({trial.scaling for trial in trials})),
        **{key: getattr(protocol, key) for key in ("border", "seed", "peak", "ppd", "align")},
        "outside_results": list(results),
        "sensors": {label: each.to_dict() for label, each in sensors.items()},
        "methods": {name: m.fingerprint() for name, m in protocol.methods.items() if isinstance(m, Method)},
    }
    return Results(rows, conditions)


def _named_scenes(scenes: Scenes) -> dict[str, Any]:
    named: dict[str, Any]
    if isinstance(scenes, Mapping):
        named = {name: as_scene(scene, name) for name, scene in scenes.items()}
    else:
        named = name_scenes(scene_paths(scenes) if isinstance(scenes, str | os.PathLike) else scenes)
    if not named:
        raise InputError("there are no scenes to evaluate. Give at least one.")
    return named


def _named_sensors(sources: Sensors) -> dict[str, Sensor]:
    """Sensors by a preset's name or a file's stem, with a number after any that repeats."""
    named: dict[str, Sensor] = {}
    for source in [sources] if isinstance(sources, Sensor | str | os.PathLike) else sources:
        sensor = Sensor.load(source)
        presets = (name for name in PRESETS if Sensor.load(name) == sensor)
        label = stem = next(presets, "sensor") if isinstance(source, Sensor) else Path(source).stem
        number = 1
        while named.setdefault(label, sensor) != sensor:
            number += 1
            label = f"{stem}-{number}"
    if not named:
        raise InputError("there is no sensor to simulate. Give at least one.")
    return named


def _named_methods(methods: Methods, sensors: Mapping[str, Sensor]) -> dict[str, Reconstructor]:
    if not isinstance(methods, Mapping):
        methods = {text: text for text in ([methods] if isinstance(methods, str) else methods)}
    return {name: _prepared(method, sensors) for name, method in methods.items()}


def _prepared(choice: str | Reconstructor, sensors: Mapping[str, Sensor]) -> Reconstructor:
    """A method that is known to suit every sensor, with a model file that workers can find from any folder."""
    method = Method.parse(choice) if isinstance(choice, str) else choice
    if not isinstance(method, Method):
        return method
    for sensor in sensors.values():
        method.check(sensor)
    if isinstance(method.model, str | os.PathLike) and (file := Path(method.model)).suffix and file.is_file():
        return replace(method, model=file.absolute())
    return method


def _warn_of_scale(rows: list[Row]) -> None:
    """Say which programs' images seem to be on another scale than the truth."""
    for method in dict.fromkeys(row.method for row in rows):
        ratios = [1 / row.scale for row in rows if row.method == method and row.scale]
        if suspects := [ratio for ratio in ratios if not 1 / _SUSPECT_RATIO < ratio < _SUSPECT_RATIO]:
            warnings.warn(
                f"{method}: {len(suspects)} of its {len(ratios)} images are about {median(suspects):.3g} times the "
                "truth, and are scored as they are. If the program's scale is arbitrary, pass --align median.",
                stacklevel=3,
            )


def _begin_export(folder: Path, trials: list[Trial], overwrite: bool) -> list[Path]:
    """Refuse before any work if a file is in the way, write the sensors, and return the paths for the scenes."""
    sensors, paths = trials[0].protocol.sensors, []
    for trial in trials:
        inputs = [path for by_method in trial.outside.values() for path in by_method.values()]
        inputs += [trial.scene] if isinstance(trial.scene, Path) else []
        for path in trial.export.paths(sensors) if trial.export else ():
            check_output(path, overwrite=overwrite, inputs=inputs)
            paths.append(path)
    for label in sensors:
        check_output(sensor_file(folder, label), overwrite=overwrite)
    for label, sensor in sensors.items():
        sensor.save(sensor_file(folder, label))
    return paths
