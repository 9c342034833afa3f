"""The libraries that run a model's graph.

onnxruntime runs it in float32 on any processor, or on CUDA. OpenVINO is slower to start and then faster, most of all
where it can run the convolutions in bfloat16. Each call uses one thread; the windows are what runs in parallel.
"""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, lru_cache
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from snaphdr.errors import InputError
from snaphdr.methods.model_file import Model
from snaphdr.methods.readout import Floats

Engine = Callable[[Floats, Floats, str], Floats]
"""From `x`, `maps` and an output's name to that output, which the thread's next call may overwrite."""

DEVICES = ("cpu", "cuda")

_first_use, _used = threading.RLock(), threading.Event()


def _onnxruntime() -> ModuleType:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, on import.
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


@cache
def _openvino() -> ModuleType:
    # On import, OpenVINO loads its model converter, which reports usage. Hiding that keeps it from loading at all.
    converter = "openvino.tools.ovc"
    with _first_use:
        hidden = converter not in sys.modules
        if hidden:
            sys.modules[converter] = None  # type: ignore[assignment]
        try:
            import openvino
        finally:
            if hidden:
                del sys.modules[converter]
    return openvino


@cache
def _core() -> Any:
    return _openvino().Core()


@cache
def openvino_precision() -> str | None:
    """The graph that OpenVINO runs fastest on this processor, or None if it is absent or switched off."""
    if os.environ.get("SNAPHDR_PRECISION") == "float32" or not find_spec("openvino"):
        return None
    return "bfloat16" if "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "float32"


@lru_cache(maxsize=4)
def onnxruntime_engine(model: Model, device: str) -> Engine:
    runtime = _onnxruntime()
    provider = f"{device.upper()}ExecutionProvider"
    no_gpu = "no CUDA device can be used. It needs an NVIDIA GPU, and onnxruntime-gpu in place of onnxruntime."
    if provider not in runtime.get_available_providers():
        raise InputError(f"device cuda: {no_gpu}")
    if device == "cuda":
        runtime.preload_dlls()  # Or else it does not find the CUDA libraries that pip installed.
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    try:
        session = runtime.InferenceSession(model.graphs["float32"], options, [provider])
    except Exception as error:  # Its errors share no base class.
        raise InputError(f"{model.name}: the graph cannot be loaded ({error}). Copy or train it again.") from None
    if provider not in session.get_providers():  # It falls back to the processor without raising.
        raise InputError(f"device cuda: {no_gpu}")
    names = [entry.name for entry in session.get_inputs()]  # A user's network may ignore the maps.
    return lambda x, maps, output: session.run([output], dict(zip(names, (x, maps), strict=False)))[0]


@lru_cache(maxsize=2)
def openvino_engine(
    model: Model, precision: str, x_shape: tuple[int, ...], maps_shape: tuple[int, ...], threads: int
) -> Engine:
    """Compiled for one shape of window, to be called from at most `threads` threads at once."""
    settings = {
        "INFERENCE_PRECISION_HINT": _openvino().Type.dynamic,  # As the graph says: encoding and decoding need float32.
        "NUM_STREAMS": threads,
        "INFERENCE_NUM_THREADS": threads,
        "ENABLE_CPU_PINNING": False,
    }
    try:
        graph = _core().read_model(model.graphs[precision])
        graph.reshape({"x": list(x_shape), "maps": list(maps_shape)})
        compiled = _core().compile_model(graph, "CPU", settings)
    except RuntimeError as error:
        raise InputError(f"{model.name}: the graph cannot be loaded ({error}). Copy or train it again.") from None
    local = threading.local()

    def run(x: Floats, maps: Floats, output: str) -> Floats:
        # OpenVINO's bindings set themselves up on first use, and deadlock if two threads get there together.
        with nullcontext() if _used.is_set() else _first_use:
            if not hasattr(local, "request"):
                local.request = compiled.create_infer_request()
            # Only this form takes whichever stream is free. With `infer`, two threads can queue for the same one.
            local.request.start_async({"x": x, "maps": maps}, share_inputs=True)
            local.request.wait()
            result = local.request.get_tensor(output).data
            _used.set()
        return result

    return run
