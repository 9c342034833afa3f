"""A trained model as one safetensors file: float weights, the ONNX graphs made from them, and a record."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from snaphdr.errors import InputError
from snaphdr.files import PathLike, whole_file
from snaphdr.methods.layout import Layout, standard_sensor
from snaphdr.sensor import Sensor

FORMAT = 1
BUNDLED = Path(__file__).parents[1] / "models"

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Interface:
    """What the runtime must know of a graph.

    Attributes:
        halo: How far from a window's edge its output is right, in pixels.
        multiple: Windows start and end on multiples of this many rows and columns.
        window_bytes: About how much memory one pixel of a window takes in float32.
        fills_missing: Whether it reads `MISSING` pixels.
        denoises: Whether grain can be put back.
        outputs: The names of its images.
        sensor: The only layout that it takes, as `Sensor.to_dict` gives it, or None for any.
    """

    halo: int = 64
    multiple: tuple[int, int] = (32, 32)
    window_bytes: int = 1000
    fills_missing: bool = False
    denoises: bool = False
    outputs: tuple[str, ...] = ("image",)
    sensor: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        if not (
            0 <= self.halo <= 512 and self.window_bytes > 0 and all(0 < n <= 4096 and n % 2 == 0 for n in self.multiple)
        ):
            raise ValueError("the halo, multiple or window size is out of range")


@dataclass(frozen=True, eq=False)
class Model:
    """Attributes:
    interface: How to run it.
    recipe: The settings that trained it.
    record: What training reported: scenes, steps, time and validation scores.
    weights: Float arrays by torch's names, from which it can be trained further.
    graphs: ONNX files by arithmetic: "float32", and "bfloat16" for processors that have it.
    name: What messages call it.
    """

    interface: Interface
    recipe: dict[str, Any]
    record: dict[str, Any]
    weights: Arrays = field(repr=False)
    graphs: dict[str, bytes] = field(repr=False)
    name: str = "model"

    @cached_property
    def digest(self) -> str:
        """Short text that follows what the model computes, not its name."""
        return hashlib.sha256(self.graphs["float32"]).hexdigest()[:16]

    def save(self, path: PathLike) -> None:
        arrays = {f"weights/{name}": array for name, array in self.weights.items()}
        arrays |= {f"graphs/{name}": np.frombuffer(graph, np.uint8) for name, graph in self.graphs.items()}
        header = {"interface": asdict(self.interface), "recipe": self.recipe, "record": self.record}
        write_archive(path, "model", header, arrays)

    def check_layout(self, sensor: Sensor) -> None:
        """Refuse a sensor that a specialist was not trained for. Any phase or mirror image of its own is fine."""
        if self.interface.sensor is None:
            return
        own = Sensor(**self.interface.sensor)
        if not Layout.of(own).matches(Layout.of(standard_sensor(sensor))):
            how = "--recipe paper" if "luminance" in self.interface.outputs else "--from default"
            gains = ", ".join(f"{gain:.3g}" for gain in Layout.of(own).gains)
            raise InputError(
                f"{self.name}: this model was trained for another layout (colours {'/'.join(own.colors)}, gains "
                f"{gains}). Train one for this sensor with: snaphdr train SCENES -o MODEL --sensor FILE {how}"
            )


def write_archive(path: PathLike, kind: str, header: dict[str, Any], arrays: Arrays) -> None:
    """Write a model or a checkpoint."""
    metadata = {"snaphdr": json.dumps({"kind": kind, "format": FORMAT, **header})}
    with whole_file(path) as partial:
        partial.write_bytes(save({name: np.array(array, order="C") for name, array in arrays.items()}, metadata))


def read_archive(path: PathLike, kind: str) -> tuple[dict[str, Any], Arrays]:
    """The header and arrays of a model or a checkpoint."""
    try:
        with safe_open(path, "np") as file:
            header = json.loads(file.metadata()["snaphdr"])
            if header["kind"] != kind:
                raise InputError(f"{path}: this is a {header['kind']}, not a {kind}. Check the name.")
            if header["format"] != FORMAT:
                raise InputError(f"{path}: it has format {header['format']}, not {FORMAT}. Upgrade snaphdr.")
            return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError, OSError, KeyError, TypeError, json.JSONDecodeError:
        raise InputError(f"{path}: this is not a whole snaphdr {kind}. Give a file made by snaphdr train.") from None


def group(arrays: Arrays, prefix: str) -> Arrays:
    """The arrays whose names start with `prefix/`, without it."""
    return {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def locate(source: PathLike) -> Path:
    """The file of a bundled name or a path."""
    bundled = {path.stem: path for path in sorted(BUNDLED.glob("*.safetensors"))}
    path = bundled.get(source, Path(source)) if isinstance(source, str) else Path(source)
    if not path.is_file():
        raise InputError(f"{source}: no such model file. The bundled models are {', '.join(bundled)}.")
    return path


def load_model(source: PathLike) -> Model:
    """A bundled model by its name, or a model file. It is read again only when the file changes."""
    path = locate(source)
    stat = path.stat()
    return _load(path.resolve(), str(source), (stat.st_mtime_ns, stat.st_size, stat.st_ino))


@lru_cache(maxsize=8)
def _load(path: Path, name: str, version: object) -> Model:
    header, arrays = read_archive(path, "model")
    graphs = {arithmetic: graph.tobytes() for arithmetic, graph in group(arrays, "graphs").items()}
    try:
        if "float32" not in graphs:
            raise ValueError("it holds no graph")
        return Model(
            Interface(**header["interface"]), header["recipe"], header["record"], group(arrays, "weights"), graphs, name
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path}: the model is damaged ({error}). Copy or train it again.") from None
