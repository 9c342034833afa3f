"""Finding and loading scenes: plain folders, and the layouts of the paper's two data sets."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from snaphdr.capture import Image
from snaphdr.errors import InputError
from snaphdr.files import PathLike
from snaphdr.io import IMAGE_SUFFIXES, read_image
from snaphdr.simulation import Scaling, scale_scene

SPLITS = ("train", "test", "all")

_FUNT_TEST_IMAGES = 13
_FUNT_SEED = 2020


def data_set(path: PathLike) -> str | None:
    """Which of the paper's data sets a scene file belongs to, going by its place: "funt", "kalantari" or None."""
    path = Path(path).absolute()
    if path.name.lower() == "hdrimg.hdr":
        return "kalantari"
    folder = path.parent.name.lower()
    if path.suffix.lower() == ".hdr" and ("hdr_matlab_3x3" in folder or folder == "funt"):
        return "funt"
    return None


def image_files(folder: Path) -> list[Path]:
    """The images in a folder itself, in order of name, without the hidden files that macOS and editors leave."""
    return sorted(p for p in _visible(folder) if p.suffix.lower() in IMAGE_SUFFIXES and not p.is_dir())


def _visible(folder: Path) -> list[Path]:
    return [path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX"))]


def _nearest_images(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """A folder's images or, if it has none or is split, its subfolders'. This leaves out results kept below them."""
    if folder.resolve() in above:  # A link back up the tree.
        return []
    subfolders = sorted(path for path in _visible(folder) if path.is_dir())
    own = [] if {"train", "test"} <= set(map(_named_split, subfolders)) else image_files(folder)
    return own or [path for sub in subfolders for path in _nearest_images(sub, (*above, folder.resolve()))]


def _named_split(folder: Path) -> str | None:
    """The split that a folder's name stands for: train, Training, SIGGRAPH17_HDR_Testset and so on."""
    word = folder.name.lower().rpartition("_")[2].removesuffix("set").removesuffix("ing")
    return word if word in ("train", "test") else None


def _folder_split(path: Path, root: Path) -> str | None:
    """The split of the nearest folder that names one, between `root` and a scene."""
    return next(filter(None, map(_named_split, path.relative_to(root).parents)), None)


def _funt_split(paths: list[Path], split: str) -> list[Path]:
    """The paper drew its 13 test images at random and does not list them. A hash draws the same on every machine."""
    drawn = sorted(paths, key=lambda path: hashlib.sha256(os.fsencode(f"{_FUNT_SEED}:{path.stem}")).digest())
    count = min(_FUNT_TEST_IMAGES, (len(paths) + 1) // 2)
    return sorted(drawn[:count] if split == "test" else drawn[count:])


def scene_paths(source: PathLike, split: str = "test") -> list[Path]:
    """The scene files of a folder, in order of name.

    Args:
        source: One scene, a folder of them, a folder with `train` and `test` in it, or Funt's or Kalantari's data set.
        split: "train", "test" or "all". A folder without splits gives all its scenes for each.
    """
    root = Path(source)
    if split not in SPLITS:
        raise InputError(f"split {split!r} is not known. Give {', '.join(SPLITS)}.")
    if root.is_file():
        return [root]
    if not root.is_dir():
        raise InputError(f"{source}: no such folder. Check the name, or fetch scenes with `snaphdr download`.")
    paths = _nearest_images(root)
    if not paths:
        raise InputError(f"{source}: no scenes here. Give a folder of {', '.join(sorted(IMAGE_SUFFIXES))} files.")
    # Kalantari's scenes keep their LDR brackets beside the truth.
    bracketed = {path.parent for path in paths if data_set(path) == "kalantari"}
    paths = [path for path in paths if path.parent not in bracketed or data_set(path) == "kalantari"]
    if split == "all":
        return paths
    if any(_folder_split(path, root) for path in paths):
        paths = [path for path in paths if _folder_split(path, root) == split]
    elif funt := [path for path in paths if data_set(path) == "funt"]:
        paths = _funt_split(funt, split)
    if not paths:
        raise InputError(f"{source}: there are scenes here, but none in the {split} split. Choose another split.")
    return paths


def name_scenes(paths: Iterable[PathLike]) -> dict[str, Path]:
    """Scene files by name: the stem, or the folder in Kalantari's layout. Names that clash take more of the path."""
    files = list(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))  # noqa: PTH100, as links keep their names
    names = [path.parent.name if data_set(path) == "kalantari" else path.stem for path in files]
    root = Path(os.path.commonpath([path.parent for path in files] or [Path()]))
    uses = Counter(name.casefold() for name in names)
    named: dict[str, Path] = {}
    for name, path in zip(names, files, strict=True):
        unique = name if uses[name.casefold()] == 1 else "-".join(path.relative_to(root).parts).replace(".", "-")
        if named.setdefault(unique, path) != path:
            raise InputError(f"{path}: its name clashes with that of {named[unique]}. Rename one of them.")
    return named


def default_scaling(path: PathLike) -> Scaling:
    """The paper's own normalisation for its two data sets, and the percentile rule for any other scene."""
    return "max" if data_set(path) else "percentile"


def load_scene(path: PathLike, scaling: Scaling | None = None) -> Image:
    """A scene on the sensor's scale: (H, W, 3) float32, not negative, and not clipped at 1."""
    return scale_scene(read_image(path), scaling or default_scaling(path), path)
