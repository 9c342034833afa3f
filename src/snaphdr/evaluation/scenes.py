"""Finding and loading scenes."""

from pathlib import Path

from snaphdr.capture import Image
from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.io import IMAGE_SUFFIXES, read_image
from snaphdr.simulation import Scaling, scale_scene


def scene_paths(source: PathLike, split: str = "test") -> list[Path]:
    """The scene files of a folder, in order of name. A folder that holds `train` and `test` gives that split."""
    folder = Path(source)
    folder = folder / split if (folder / split).is_dir() else folder
    paths = sorted(p for p in folder.rglob("*") if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith("."))
    if not paths:
        raise InputError(f"{source}: no scenes here. Give a folder of {', '.join(IMAGE_SUFFIXES)} files.")
    return paths


def load_scene(path: PathLike, scaling: Scaling = "percentile") -> Image:
    """A scene on the sensor's scale: (H, W, 3) float32, not negative, and not clipped at 1."""
    return scale_scene(read_image(path), scaling, path)
