"""Reconstruction by a trained model."""

import math
from functools import lru_cache

import numpy as np

from snaphdr.capture import Image
from snaphdr.methods.engines import onnxruntime_engine, openvino_engine, openvino_precision
from snaphdr.methods.frame import Frame, Planes
from snaphdr.methods.grain import restore_grain
from snaphdr.methods.model_file import Model
from snaphdr.methods.readout import Floats
from snaphdr.methods.tiling import split_cells
from snaphdr.parallel import Progress, thread_count

_WINDOW_MEMORY = 350e6  # Bytes for the windows of all threads together.
_WORTH_COMPILING = 1e6  # Pixels. Below this, OpenVINO takes longer to start than it saves.


def run_model(
    model: Model,
    frame: Frame,
    *,
    output: str = "image",
    grain: float = 0.0,
    device: str = "cpu",
    progress: Progress | None = None,
    side: int | None = None,
    onto: Image | None = None,
) -> Image:
    """One of the model's outputs for the whole frame, with `grain` times the natural grain put back.

    `side` overrides the size of the windows. For `onto`, see `Frame.assemble`.
    """
    interface, response, threads = model.interface, frame.response, thread_count()
    # A user's module has no bfloat16 graph, and may hold operations that only onnxruntime knows.
    compiled = device == "cpu" and "bfloat16" in model.graphs and math.prod(frame.shape) >= _WORTH_COMPILING
    precision = openvino_precision() if compiled else None
    if side is None and device == "cuda":
        side = 2304
    elif side is None:
        window_bytes = interface.window_bytes / (2 if precision == "bfloat16" else 1)
        side = max(min(int(math.sqrt(_WINDOW_MEMORY / threads / window_bytes)), 832), 6 * interface.halo, 256)

    # The sensor's maps repeat, so the graph takes only a strip of them, which stays in the cache.
    period = response.gain.shape
    strip = math.lcm(period[0], 2)
    grid = frame.grid(side, interface.halo, (interface.multiple[0], interface.multiple[1]), (strip, period[1]))
    height, width = grid.shape
    shapes = (1, 4, height // 2, width // 2), (1, 6, 4, strip // 2, width // 2)
    engine = openvino_engine(model, precision, *shapes, threads) if precision else onnxruntime_engine(model, device)

    @lru_cache(maxsize=16)
    def maps_at(top: int, left: int) -> Floats:
        return np.ascontiguousarray(split_cells(response.maps((strip, width), (top, left)))).reshape(shapes[1])

    def solve(origin: tuple[int, int]) -> Planes:
        x = frame.read(origin, grid.shape, mark_missing=interface.fills_missing)
        x = np.ascontiguousarray(split_cells(x)).reshape(shapes[0])
        maps = maps_at(origin[0] % period[0], origin[1] % period[1])
        planes = engine(x, maps, output)
        if interface.denoises and grain:
            restore_grain(planes[0], x[0], maps[0], grain)
        return planes.reshape(3, 2, 2, height // 2, width // 2)

    return frame.assemble(solve, grid, progress, scaled=not output.startswith("ldr"), onto=onto)
