"""The mean of a network's results over the symmetries of a layout, in which part of its error cancels."""

from functools import partial

from snaphdr.capture import Image, Mask, Mosaic
from snaphdr.methods.frame import Frame
from snaphdr.methods.learned import run_model
from snaphdr.methods.model_file import Model
from snaphdr.parallel import Progress
from snaphdr.sensor import Sensor


def run_ensemble(
    model: Model,
    mosaic: Mosaic,
    sensor: Sensor,
    missing: Mask | None,
    *,
    grain: float,
    device: str,
    progress: Progress | None,
) -> Image:
    """One pass for each mirror image or transpose that leaves the layout as the model knows it."""
    first = Frame(mosaic, sensor, missing)
    count = first.pose_count

    def report(pose: int, done: int, total: int) -> None:
        if progress:
            progress(pose * total + done, count * total)

    # One pass adds all the grain. That of clipped pixels differs between passes, and a mean would weaken it there.
    image = run_model(model, first, grain=grain * count, device=device, progress=partial(report, 0))
    for pose in range(1, count):
        frame = Frame(mosaic, sensor, missing, pose)
        image = run_model(model, frame, device=device, progress=partial(report, pose), onto=image)
    image /= count
    return image
