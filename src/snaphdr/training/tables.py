"""Tables 1 to 3 of Suda et al. (2020), on any data set."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from snaphdr.errors import InputError, MissingExtraError
from snaphdr.evaluation import Results, evaluate, scene_paths
from snaphdr.files import PathLike
from snaphdr.methods import Method
from snaphdr.methods.model_file import load_model
from snaphdr.parallel import Progress
from snaphdr.sensor import Sensor
from snaphdr.training.recipe import Recipe
from snaphdr.training.trainer import train

FULL = "Full method"

# Each row's file name and options. The rows of the first group keep the full method's LDR-I-Net.
_SECOND_STAGE_ONLY: dict[str, tuple[str, dict[str, Any]]] = {
    "Without luminance normalization": ("no-normalization", {"normalization": False}),
    "Without O/U-pixel correction": ("no-correction", {"correction": False}),
    "Linear HDR domain": ("linear-loss", {"loss_domain": "linear"}),
    "Global tone-mapped HDR domain": ("tone-mapped-loss", {"loss_domain": "tone-mapped"}),
}
_BOTH_STAGES: dict[str, tuple[str, dict[str, Any]]] = {
    "Without gradient term": ("no-gradient", {"ldr_gradient": 0.0, "ln_gradient": 0.0}),
    "Without RAW data adaptation": ("no-adaptation", {"adaptation": False}),
}
_FRAMEWORKS = {
    "Demosaicking: bilinear": "demosaic:bilinear",
    "Demosaicking: Menon 2007": "demosaic:menon",
    "Demosaicking: Menon 2007, no correction": "demosaic-uncorrected:menon",
    "LDR interpolation: linear": "interpolate:linear",
}


def paper_tables(
    scenes: PathLike,
    test_scenes: PathLike,
    folder: PathLike,
    recipe: Recipe,
    *,
    others: Mapping[str, str] | None = None,
    progress: Progress | None = None,
    log: Callable[[str], None] = lambda message: None,
    **running: Any,
) -> dict[str, Results]:
    """Train every variant of the paper's method into `folder`, and score them. Finished models are kept.

    Args:
        scenes: Its training split is trained on.
        test_scenes: Its test split is scored.
        folder: For the models.
        recipe: Of the full method.
        others: More rows for Table 3, as `Method.parse` reads them.
        progress: Called with each training's steps.
        log: Called with lines on how far it is.
        running: `device`, `threads` and `compiled`, as for `train`.
    """
    sensor = recipe.only_sensor()
    if recipe.architecture != "paper" or sensor is None:
        raise InputError("the tables need a sensor and a recipe of the paper's method, such as paper or paper-small.")
    tests = scene_paths(test_scenes, "test")
    if {path.resolve() for path in tests} & {path.resolve() for path in scene_paths(scenes, "train")}:
        raise InputError(f"{test_scenes}: the same scenes would be trained on and scored. Give others with --test.")
    baselines = {**_usable(_FRAMEWORKS, sensor, log), **(others or {})}
    for text in baselines.values():
        Method.parse(text).check(sensor)

    models: dict[str, Path] = {}
    for row, (name, options) in {FULL: ("full", {}), **_SECOND_STAGE_ONLY, **_BOTH_STAGES}.items():
        path, variant = Path(folder, f"{name}.safetensors"), recipe.changed({"options": options})
        if not path.exists():
            log(f"Training {path}.")
            shared: dict[str, Any] = {"start": models[FULL], "first_stage": 1} if row in _SECOND_STAGE_ONLY else {}
            train(scenes, path, variant, progress=progress, log=log, **shared, **running)
        elif load_model(path).recipe != variant.to_dict():
            raise InputError(f"{path}: it was trained with other settings. Choose another folder, or delete it.")
        models[row] = path

    methods = {row: f"paper:{path}" for row, path in models.items()}
    baselines["LDR interpolation: LDR-I-Net"] = f"interpolate:{models[FULL]}"
    scaling = recipe.scene_scaling()
    results = evaluate(tests, sensor, methods | baselines, metrics="paper", scaling=scaling, progress=progress)
    tables = {
        "Table 1. Ablation study": [FULL, *(row for row in models if row.startswith("Without"))],
        "Table 2. Loss domain": [*(row for row in models if row.endswith("domain")), FULL],
        "Table 3. Comparison with two frameworks": [*baselines, FULL],
    }
    return {
        title: replace(results, rows=[row for name in names for row in results.rows if row.method == name])
        for title, names in tables.items()
    }


def _usable(methods: Mapping[str, str], sensor: Sensor, log: Callable[[str], None]) -> dict[str, str]:
    """The built-in rows that are installed and suit the sensor."""
    usable = {}
    for row, text in methods.items():
        try:
            Method.parse(text).check(sensor)
            usable[row] = text
        except (InputError, MissingExtraError) as error:
            log(f"Leaving out '{row}': {error}")
    return usable
