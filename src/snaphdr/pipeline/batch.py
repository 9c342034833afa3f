"""Many frames: folders and clips, with resuming."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import Any

from snaphdr.errors import InputError, OutputError, SnaphdrError
from snaphdr.files import PathLike, clear_partial_files
from snaphdr.io import made_with
from snaphdr.parallel import Progress, limit_threads
from snaphdr.pipeline.cluster import map_jobs
from snaphdr.pipeline.formats import SUFFIXES
from snaphdr.pipeline.inputs import as_paths, find_frames, plan_jobs, refuse_replacing
from snaphdr.pipeline.measuring import Measurement, measure_clip
from snaphdr.pipeline.output import Job, carry_out
from snaphdr.pipeline.settings import Settings
from snaphdr.pipeline.stamps import describe, make_stamp, read_stamp

Report = dict[str, Any]

_HUGE_FILE = 150 << 20  # Two such frames at once would take over 2 GB.
_FIX = "Choose another folder, or pass --overwrite to replace it."


def convert_all(
    sources: PathLike | Iterable[PathLike],
    folder: PathLike,
    settings: Settings | None = None,
    *,
    clip: bool = False,
    clipping_masks: PathLike | None = None,
    defect_masks: PathLike | None = None,
    overwrite: bool = False,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    on_frame: Callable[[Report], None] | None = None,
) -> Report:
    """Turn each raw file NAME.ext into `folder`/NAME.exr, or into `settings.format`. Finished outputs are skipped.

    Args:
        sources: Files and folders.
        folder: Made if it is missing.
        settings: By default, everything is measured or read from each file.
        clip: The frames are one shot: gains, levels, noise, white balance and tone curve are measured once.
        clipping_masks: A folder for NAME-clipping.png.
        defect_masks: A folder for NAME-defects.png.
        overwrite: Make every output anew.
        scheduler: The address of a Dask scheduler, whose workers see the files under the same paths.
        threads: The most threads to use here; all cores by default.
        progress: Called with the number of frames done and their total.
        on_frame: Called with each frame's report as it ends.

    Returns:
        What `snaphdr reconstruct --json` prints: the counts "written", "skipped" and "failed", the names that were
        "left_out", and a report for each of the "frames". A frame that fails has an "error" and stops no other.
    """
    settings = settings or Settings()
    folders = [None if path is None else Path(path) for path in (clipping_masks, defect_masks)]
    other_inputs = list(settings.files().values())
    frames, left_out = find_frames(
        as_paths(sources), settings.dump, not_frames=other_inputs, output_folders=[Path(folder), *filter(None, folders)]
    )
    settings = replace(settings, format=(name := settings.format or "exr")).checked()
    jobs = plan_jobs(frames, Path(folder), SUFFIXES[name][0], *folders)
    refuse_replacing([*frames, *other_inputs], jobs)
    description = describe(settings, clip=clip)

    with limit_threads(threads):
        held = None if overwrite else _resume(jobs, description)
        if clip and held is None:
            held = measure_clip(frames, settings)
        if scheduler:
            jobs = [Job(*(path and path.absolute() for path in astuple(job))) for job in jobs]
        huge = any(frame.is_file() and frame.stat().st_size > _HUGE_FILE for frame in frames)
        reports = map_jobs(
            partial(_run, settings, description, held, overwrite),
            jobs,
            scheduler,
            progress,
            at_once=1 if huge else 2,
            lost=partial(_failure, cause="it killed every worker that took it. Give the workers more memory."),
            on_result=on_frame,
        )
    clear_partial_files(path for job in jobs for path in job.outputs)
    counts = {status: sum(r["status"] == status for r in reports) for status in ("written", "skipped", "failed")}
    return {**counts, "left_out": list(map(str, left_out)), "frames": reports}


def _resume(jobs: list[Job], description: dict[str, Any]) -> Measurement | None:
    """Refuse outputs of other settings before any work. Returns what an unfinished clip was begun with.

    Measuring again would give other values, and so a jump in the clip, if a frame has been added or mended since.
    """
    held = None
    for job in jobs:
        if (stamp := read_stamp(job.output)) is None:
            continue
        if other := [name for name, value in description.items() if stamp["settings"].get(name) != value]:
            raise OutputError(f"{job.output}: it was made with other settings ({', '.join(other)}). {_FIX}")
        if held is None and stamp.get("held"):
            with suppress(InputError, LookupError, TypeError):
                earlier = Measurement.unpack(stamp["held"])
                held = earlier if made_with(job.output, make_stamp(description, job.source, earlier)) else None
    return held


def _run(
    settings: Settings, description: dict[str, Any], held: Measurement | None, overwrite: bool, job: Job
) -> Report:
    try:
        stamp = make_stamp(description, job.source, held)
        existing = [] if overwrite else [path for path in job.outputs if path.exists()]
        for path in existing:
            if not made_with(path, stamp):
                return _failure(job, f"{path} exists, but was not made from this file with these settings. {_FIX}")
        if existing == job.outputs:
            return job.report("skipped")
        return carry_out(job, settings, held, stamp)
    except (SnaphdrError, OSError) as error:
        return _failure(job, str(error).removeprefix(f"{job.source}: "))
    except MemoryError:
        return _failure(job, "out of memory. Pass --threads 1 to work on one frame at a time.")
    except Exception as error:  # One odd frame must not cost a night's batch.
        return _failure(job, f"unexpected {type(error).__name__}: {error}. Convert it alone to see where.")


def _failure(job: Job, cause: str) -> Report:
    return job.report("failed") | {"error": f"{job.source}: {cause}"}
