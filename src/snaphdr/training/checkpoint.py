"""The state of an unfinished run, from which it goes on exactly as it would have."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from snaphdr.errors import InputError
from snaphdr.methods.model_file import Arrays, group, read_archive, write_archive

SUFFIX = ".checkpoint"

_ARRAYS = ("weights", "optimizer", "best")
_VALUES = ("stage", "step", "seconds", "best_scores")


@dataclass
class Checkpoint:
    """Attributes:
    identity: The recipe, scenes and starting weights, which a resumed run must share.
    stage: The stage in training.
    step: Its steps done.
    seconds: Processor time spent on steps.
    weights: The network's.
    optimizer: Its state in this stage.
    best: The weights that have validated best.
    best_scores: Their scores.
    """

    identity: dict[str, Any]
    stage: int = 0
    step: int = 0
    seconds: float = 0.0
    weights: Arrays = field(default_factory=dict)
    optimizer: Arrays = field(default_factory=dict)
    best: Arrays = field(default_factory=dict)
    best_scores: dict[str, float] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        arrays = {f"{part}/{name}": array for part in _ARRAYS for name, array in getattr(self, part).items()}
        write_archive(path, "checkpoint", {name: getattr(self, name) for name in ("identity", *_VALUES)}, arrays)

    @classmethod
    def resume(cls, path: Path, identity: dict[str, Any]) -> Checkpoint:
        """The checkpoint at `path`, or a new one if there is none.

        A run may be made longer or shorter, and needs its starting model no more once it has begun.
        """
        if not path.exists():
            return cls(identity)
        header, arrays = read_archive(path, "checkpoint")
        stored = header["identity"]
        identity = identity | {"start": identity["start"] or stored["start"]}
        if changed := [name for name, value in identity.items() if stored.get(name) != value and name != "steps"]:
            raise InputError(
                f"{path}: this unfinished run had other settings ({', '.join(changed)}). "
                "To finish it with its own, give this file as --recipe and no --from. To start anew, delete it."
            )
        parts: dict[str, Any] = {part: group(arrays, part) for part in _ARRAYS}
        return cls(identity, **{name: header[name] for name in _VALUES}, **parts)
