"""Where the public scenes are. docs/evaluation.md says where each address and layout was read."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from snaphdr.errors import InputError
from snaphdr.evaluation.transfer import DownloadError, fetch, fetch_json, unpack
from snaphdr.files import PathLike
from snaphdr.parallel import Progress

ADDRESSES = {
    "funt": "http://www.cs.sfu.ca/~colour/data2/funt_hdr",
    "kalantari": "https://cseweb.ucsd.edu/~viscomp/projects/SIG17HDR/PaperData",
    "polyhaven": "https://api.polyhaven.com",
}

# No checksum of these was found. The CRC of each entry is checked as it is unpacked.
ARCHIVES = {
    "funt": ("HDR.zip",),
    "kalantari": ("SIGGRAPH17_HDR_Testset.zip", "SIGGRAPH17_HDR_Trainingset.zip"),
}

CREDITS = {
    "funt": "Cite B. Funt and L. Shi, The Rehabilitation of MaxRGB, Color Imaging Conference, 2010.",
    "kalantari": "Cite N. K. Kalantari and R. Ramamoorthi, Deep High Dynamic Range Imaging of Dynamic Scenes, 2017.",
    "polyhaven": "Powered by Poly Haven (polyhaven.com). The scenes are CC0.",
}

Meter = Callable[[str], AbstractContextManager[Progress | None]]
"""Takes a file's name, and holds a progress callback for its megabytes while it is fetched."""


def download(
    source: str,
    folder: PathLike,
    *,
    scenes: Sequence[str] = (),
    count: int | None = None,
    resolution: str = "1k",
    mirror: str | None = None,
    meter: Meter = lambda _: nullcontext(),
) -> dict[Path, bool]:
    """Fetch a data set into a folder that `scene_paths` takes. Files that exist are left as they are.

    Args:
        source: "funt", "kalantari" or "polyhaven".
        folder: It is made if needed.
        scenes: Poly Haven's names for the scenes to fetch.
        count: Instead of `scenes`, how many to fetch, in order of publication. With neither, all are fetched.
        resolution: Poly Haven's name for a size, such as "1k" or "4k".
        mirror: An address to use in place of the source's own.
        meter: Shows progress.

    Returns:
        Each scene or archive, and whether it was fetched now.
    """
    if source not in ADDRESSES:
        raise InputError(f"data set {source!r} is not known. Give {', '.join(ADDRESSES)}.")
    if source in ARCHIVES and (scenes or count is not None):
        raise InputError(f"{source} comes as whole archives. Leave out --scene and --count, which are for polyhaven.")
    if count is not None and (scenes or count < 1):
        raise InputError("--count cannot be used like this. Give either a count of 1 or more, or names with --scene.")
    address, folder = (mirror or ADDRESSES[source]).rstrip("/"), Path(folder)
    if source in ARCHIVES:
        return dict(_archives(address, folder, ARCHIVES[source], meter))
    return dict(_panoramas(address, folder, scenes or _panorama_names(address)[:count], resolution.lower(), meter))


def _archives(address: str, folder: Path, names: Sequence[str], meter: Meter) -> Iterator[tuple[Path, bool]]:
    for name in names:
        archive = folder / name
        if new := not archive.exists():
            with meter(name) as progress:
                fetch(f"{address}/{name}", archive, progress=progress)
        unpack(archive, folder / archive.stem)
        yield archive, new


def _panorama_names(address: str) -> list[str]:
    """Oldest first, so that a count means the same scenes after more are published."""
    assets = fetch_json(f"{address}/assets?type=hdris")
    try:
        return sorted(assets, key=lambda name: (assets[name].get("date_published", 0), name))
    except AttributeError, TypeError:
        raise DownloadError(f"{address}: the answer is not Poly Haven's list of scenes. Check the address.") from None


def _panoramas(
    address: str, folder: Path, names: Sequence[str], resolution: str, meter: Meter
) -> Iterator[tuple[Path, bool]]:
    for name in [*names, resolution]:
        if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
            raise InputError(f"{name!r} is not a name that Poly Haven uses. Give one such as venice_sunset, or 2k.")
    for name in dict.fromkeys(names):
        path = folder / f"{name}_{resolution}.hdr"
        if new := not path.exists():
            files = fetch_json(f"{address}/files/{name}")
            try:
                entry = files["hdri"][resolution]["hdr"]
                url, md5 = str(entry["url"]), str(entry["md5"])
            except KeyError, TypeError:
                raise DownloadError(
                    f"{name}: Poly Haven lists no HDR panorama of this name at {resolution}. "
                    "Check the name, or choose another --resolution."
                ) from None
            with meter(path.name) as progress:
                fetch(url, path, md5, progress)
        yield path, new
