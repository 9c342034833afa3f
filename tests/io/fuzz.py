"""Damage sample files at random and read them under a memory cap: python fuzz.py FOLDER ROUNDS [SEED].

Every file has to be read, or refused with one line that names it. Files named scene* are read as images.
"""

import faulthandler
import random
import resource
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from snaphdr import io
from snaphdr.errors import InputError
from snaphdr.parallel import limit_threads

EXTREMES = [b"\0", b"\xff", b"\x7f", b"\x80", b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\x20\x4e", b"99999", b"-"]


def damage(data, dice):
    data = bytearray(data)
    for _ in range(dice.choice([1, 1, 2, 4, 12])):
        # Headers stand at the start of a file, and some directories at its end.
        reach = min(len(data), dice.choice([64, 400, 1500, len(data)]))
        place = dice.randrange(reach) if dice.random() < 0.7 else len(data) - 1 - dice.randrange(reach)
        patch = dice.choice([dice.choice(EXTREMES), dice.randbytes(1), bytes([dice.randrange(16)])])
        data[place : place + (len(patch) if dice.random() < 0.95 else dice.randrange(4))] = patch
    return data


def use(path):
    io.read_settings(path)
    if path.name.startswith("scene"):
        image = io.read_image(path)
        assert image.dtype == np.float32 and image.shape[2] == 3 and np.isfinite(image).all()
        return
    capture = io.read_capture(path)
    assert capture.mosaic.ndim == 2 and np.isfinite(capture.mosaic).all()
    if capture.colors:  # Whatever was accepted has to be fit to carry over.
        io.write_dng(path.with_name("out.dng"), np.zeros((2, 2, 3)), capture.metadata, keywords=["a"])
        io.write_image(path.with_name("out.exr"), np.zeros((2, 2, 3)), metadata=capture.metadata)


def main(folder, rounds, seed="0"):
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    warnings.simplefilter("ignore", UserWarning)
    warnings.simplefilter("error", RuntimeWarning)
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as scratch, limit_threads(1):
        for sample in sorted(Path(folder).iterdir()):
            for number in range(int(rounds)):
                path = Path(scratch, sample.name)
                path.write_bytes(damage(sample.read_bytes(), random.Random(f"{sample.name} {seed} {number}")))
                faulthandler.dump_traceback_later(60, exit=True)
                try:
                    use(path)
                except Exception as error:
                    one_line = str(error).startswith(f"{path}: ") and "\n" not in str(error)
                    if not (isinstance(error, InputError) and one_line) or isinstance(error.__cause__, MemoryError):
                        print(f"FAILED {sample.name}, round {number}: {error!r} from {error.__cause__!r}")
    print("finished")


if __name__ == "__main__":
    main(*sys.argv[1:])
