"""What was found in a frame, in words. Each function takes the values that --json prints."""

import math
from collections.abc import Iterator
from typing import Any

_SPACES = {"camera": "camera RGB", "srgb": "linear sRGB", "rec2020": "linear Rec. 2020", "aces": "ACES2065-1"}


def headline(found: dict[str, Any]) -> str:
    """Such as "2 exposures in rows, 2.93 EV apart"."""
    stops = math.log2(found["exposures"][-1]["gain"])
    return f"{found['layout']}, {stops:.2f} EV apart" if stops else found["layout"]


def details(name: str, found: dict[str, Any]) -> Iterator[str]:
    """Each estimate with its source, each exposure's figures, and what was done if the frame was developed."""
    camera = f"{found['camera']}, " if found["camera"] else ""
    yield f"{name}: {camera}{found['width']} x {found['height']}, {headline(found)}"
    rows = [(key, _tile(found[key]), source) for key, source in found["sources"].items()]
    if balance := found["white_balance"]:
        rows.append(("white balance", ",".join(f"{m:.4g}" for m in balance["multipliers"]), balance["source"]))
    for key, value, source in rows:
        yield f"  {key:<15}{source:<10}{value}"
    for each in found["exposures"]:
        yield (
            f"  at gain {each['gain']:.4g}: read noise {each['read_noise']:.3g} codes, "
            f"shot noise {each['shot_noise']:.3g} codes an electron, dynamic range {each['dynamic_range']:.1f} stops"
        )
    if len(found["exposures"]) > 1:
        yield f"  together: dynamic range {found['dynamic_range']:.1f} stops"
    if "defects" in found:
        yield (
            f"  {found['defects']:,} defects filled, {'stripes corrected, ' * found['stripes_corrected']}"
            f"{found['clipped']:.2%} clipped in every exposure, {_SPACES[found['color_space']]}"
        )
    for note in found["notes"]:
        yield f"  {note}"


def _tile(value: Any) -> str:
    """A number, or rows of numbers or letters with a slash between them."""
    if isinstance(value, list):
        return " / ".join(row if isinstance(row, str) else " ".join(map(_tile, row)) for row in value)
    return f"{value:.3g}" if abs(value) < 0.01 else f"{value:.6g}" if abs(value) >= 1000 else f"{value:.4g}"
