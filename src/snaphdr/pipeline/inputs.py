"""Finding the frames on a card, and naming their outputs."""

import os
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from snaphdr.errors import InputError, OutputError
from snaphdr.files import PathLike, check_folder
from snaphdr.io import CAPTURE_SUFFIXES, DumpFormat
from snaphdr.pipeline.formats import SUFFIXES
from snaphdr.pipeline.output import Job
from snaphdr.pipeline.stamps import read_stamp

# An MLV clip is raw footage and no sidecar. It is taken, and then refused by name, so that nobody misses it.
_RAW_SUFFIXES = frozenset((*CAPTURE_SUFFIXES, ".mlv"))


def as_paths(sources: PathLike | Iterable[PathLike]) -> list[Path]:
    return [Path(sources)] if isinstance(sources, str | os.PathLike) else [Path(source) for source in sources]


def find_frames(
    sources: Sequence[Path],
    dump: DumpFormat | None,
    *,
    not_frames: Iterable[Path] = (),
    output_folders: Iterable[Path] = (),
) -> tuple[list[Path], list[Path]]:
    """The raw frames among files and the contents of folders, and what was left out, apart from hidden files.

    Args:
        sources: A folder gives its own files that have a raw format's suffix, in order of name. A file is taken
            whatever its suffix, unless it is a sidecar of another, as when a shell expands `card/*`.
        dump: A file of its length is a frame, whatever its suffix.
        not_frames: Files that serve as something else, such as a defect mask.
        output_folders: What snaphdr wrote there is not taken for an input.
    """
    others, targets = ({path.resolve() for path in paths} for paths in (not_frames, output_folders))
    raw_stems = {_key(path.with_suffix("")) for path in sources if _is_raw(path)}
    frames: dict[Path, Path] = {}
    left_out = []
    for source in sources:
        listed = source.is_dir()
        for path in sorted(source.iterdir()) if listed else [source]:
            if path.name.startswith("." if listed else "._"):
                continue
            place = path.parent.resolve() / path.name
            ours = place.parent in targets and _is_raw(path) and read_stamp(path)
            taken = _is_raw(path) or _is_dump(path, dump) or not (listed or _is_sidecar(path, raw_stems))
            if taken and not (ours or place in others or path.is_dir()):
                frames.setdefault(place, path)
            else:
                left_out.append(path)
    if not frames:
        folders = [path for path in left_out if path.is_dir()]
        fix = "Give DNG or vendor raw files, mosaics in npy, PNG, PGM or TIFF, or dumps with --size."
        if folders:
            fix = f"Folders inside it are not searched; name one, such as {folders[0]}."
        raise InputError(f"{sources[0] if sources else 'input'}: there are no raw frames here. {fix}")
    return list(frames.values()), left_out


def plan_jobs(
    frames: Collection[Path], folder: Path, suffix: str, clipping_masks: Path | None, defect_masks: Path | None
) -> list[Job]:
    """A job for each frame. Refuses two that would share an output."""
    for place in filter(None, (folder, clipping_masks, defect_masks)):
        if not place.is_dir() and (place.exists() or any(place.suffix.lower() in known for known in SUFFIXES.values())):
            raise OutputError(f"{place}: this names a file, but a batch needs a folder. Give one, with --format.")
        check_folder(place)
    jobs = [
        Job(
            frame,
            folder / f"{frame.stem}{suffix}",
            clipping_masks and clipping_masks / f"{frame.stem}-clipping.png",
            defect_masks and defect_masks / f"{frame.stem}-defects.png",
        )
        for frame in frames
    ]
    owners: dict[str, Job] = {}
    for job in jobs:
        for path in job.outputs:
            if (owner := owners.setdefault(_key(path), job)) is not job:
                raise OutputError(
                    f"{owner.source} and {job.source} would both become {path}. Rename one, or convert them apart."
                )
    return jobs


def refuse_replacing(inputs: Iterable[Path], jobs: Iterable[Job]) -> None:
    """Refuse an output that is an input, through a link or in another letter case too."""
    identities = {identity for path in inputs for identity in _identities(path)}
    for job in jobs:
        for path in job.outputs:
            if not identities.isdisjoint(_identities(path)):
                raise OutputError(f"{path}: this is also an input, which is never replaced. Choose another folder.")


def _identities(path: Path) -> list[object]:
    status = path.stat() if path.exists() else None
    return [_key(path), *([(status.st_dev, status.st_ino)] if status and status.st_ino else [])]


def _key(path: Path) -> str:
    """Equal for names that are one file on a memory card or a Mac, where the outputs may well end up."""
    return unicodedata.normalize("NFC", str(path.parent.resolve() / path.name)).casefold()


def _is_raw(path: Path) -> bool:
    return path.suffix.lower() in _RAW_SUFFIXES


def _is_dump(path: Path, dump: DumpFormat | None) -> bool:
    return dump is not None and path.is_file() and path.stat().st_size == dump.file_bytes


def _is_sidecar(path: Path, raw_stems: set[str]) -> bool:
    """IMG.JPG, IMG.xmp and IMG.CR2.xmp beside IMG.CR2."""
    stem = path.with_suffix("")
    return _key(stem.with_suffix("") if _is_raw(stem) else stem) in raw_stems
