"""All metrics by name, with the work on the truth done once for any number of estimates."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from snaphdr.capture import Image, as_scene
from snaphdr.errors import InputError
from snaphdr.metrics.local_tone import Display, local_tone_map
from snaphdr.metrics.pixelwise import DEFAULT_PEAK, as_pair, check_peak, cpsnr, g_cpsnr, ln_mse, pu21_psnr

if TYPE_CHECKING:
    from snaphdr.metrics.vdp import Observer

DEFAULT_PPD = 30.0


def check_viewing(peak: float, ppd: float) -> None:
    check_peak(peak)
    if not 1 <= ppd <= 1000:
        raise InputError(f"ppd is {ppd:g}. Give the pixels in one degree of view, from 1 to 1000, such as 30.")


def describe_viewing(peak: float, ppd: float) -> str:
    return f"1.0 is shown at {peak:g} cd/m2, with {ppd:g} pixels per degree."


class Reference:
    """A truth to score estimates against. Leave its array unchanged while this is in use."""

    def __init__(self, truth: ArrayLike, peak: float = DEFAULT_PEAK, ppd: float = DEFAULT_PPD) -> None:
        """For the perceptual metrics, 1.0 is shown at `peak` cd/m2 with `ppd` pixels to a degree of view."""
        check_viewing(peak, ppd)
        self.truth, self.peak, self.ppd = as_scene(truth, "truth"), float(peak), float(ppd)

    def scores(self, estimate: ArrayLike, metrics: str | Iterable[str] = "all") -> dict[str, float]:
        """The chosen metrics, by their keys in `METRICS`. Each is a finite number."""
        image, _ = as_pair(estimate, self.truth)
        return {key: METRICS[key].score(self, image) for key in metric_keys(metrics)}

    @cached_property
    def _tone_mapped(self) -> tuple[Image, Display]:
        return local_tone_map(self.truth)

    @cached_property
    def _observer(self) -> Observer:
        from snaphdr.metrics.vdp import Observer  # It needs SciPy, which is slow to import.

        return Observer(self.truth, self.peak, self.ppd)

    def _l_cpsnr(self, estimate: Image) -> float:
        picture, display = self._tone_mapped
        return cpsnr(local_tone_map(estimate, display)[0], picture)


@dataclass(frozen=True)
class Metric:
    """How a score is computed and printed."""

    label: str
    score: Callable[[Reference, Image], float]
    unit: str = "dB"
    style: str = ".2f"
    higher_is_better: bool = True


METRICS = {
    "cpsnr": Metric("CPSNR", lambda on, image: cpsnr(image, on.truth)),
    "g_cpsnr": Metric("G-CPSNR", lambda on, image: g_cpsnr(image, on.truth)),
    "l_cpsnr": Metric("L-CPSNR", Reference._l_cpsnr),
    "hdr_vdp": Metric("HDR-VDP-2", lambda on, image: on._observer.quality(image), ""),
    "ln_mse": Metric("LN-MSE", lambda on, image: ln_mse(image, on.truth), "", "#.3g", higher_is_better=False),
    "pu21_psnr": Metric("PU21-PSNR", lambda on, image: pu21_psnr(image, on.truth, on.peak)),
}

_GROUPS = {
    "all": tuple(METRICS),
    "quick": ("cpsnr", "g_cpsnr", "ln_mse", "pu21_psnr"),
    "paper": ("cpsnr", "g_cpsnr", "l_cpsnr", "hdr_vdp", "ln_mse"),
}


def metric_keys(names: str | Iterable[str]) -> tuple[str, ...]:
    """Keys of `METRICS`, in its order, from keys, labels, lists of them with commas, "all", "quick" or "paper"."""
    known = _GROUPS | {name: (key,) for key, metric in METRICS.items() for name in (key, _plain(metric.label))}
    chosen: set[str] = set()
    for name in (names if isinstance(names, str) else ",".join(names)).split(","):
        if _plain(name) not in known:
            raise InputError(f"metric {name!r} is not known. Give {', '.join([*METRICS, *_GROUPS])}.")
        chosen.update(known[_plain(name)])
    return tuple(key for key in METRICS if key in chosen)


def _plain(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def compare(
    estimate: ArrayLike,
    truth: ArrayLike,
    metrics: str | Iterable[str] = "all",
    *,
    peak: float = DEFAULT_PEAK,
    ppd: float = DEFAULT_PPD,
) -> dict[str, float]:
    """Score two whole (H, W, 3) linear images, as they are. `Reference` is faster for several estimates."""
    keys = metric_keys(metrics)
    # A new reference for each metric frees one metric's memory before the next begins.
    return {key: Reference(truth, peak, ppd).scores(estimate, key)[key] for key in keys}


def l_cpsnr(estimate: ArrayLike, truth: ArrayLike) -> float:
    """CPSNR after a local tone mapper, which is fitted to the truth. Negative values count as 0."""
    return compare(estimate, truth, "l_cpsnr")["l_cpsnr"]


def hdr_vdp(estimate: ArrayLike, truth: ArrayLike, peak: float = DEFAULT_PEAK, ppd: float = DEFAULT_PPD) -> float:
    """Q of HDR-VDP-2.2.1, with 1.0 shown at `peak` cd/m2 and `ppd` pixels to a degree. Identical images score 100."""
    return compare(estimate, truth, "hdr_vdp", peak=peak, ppd=ppd)["hdr_vdp"]
