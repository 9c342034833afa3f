"""The error-pixel curve of the paper's Fig. 6, as SVG."""

from collections.abc import Sequence

import numpy as np

from snaphdr.metrics import THRESHOLDS

# Okabe and Ito's colours, which stay apart for colour-blind readers. Dashes take over when they run out.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_DASHES = ("none", "7 3", "2 3", "9 3 2 3")

_LEFT, _RIGHT, _TOP, _BOTTOM = 76, 620, 12, 312
_DECADES = 5


def _stroke(index: int) -> str:
    dashes = _DASHES[index // len(_COLORS) % len(_DASHES)]
    return f'fill="none" stroke="{_COLORS[index % len(_COLORS)]}" stroke-width="2" stroke-dasharray="{dashes}"'


def swatch(index: int) -> str:
    """A sample of the line that the curve at `index` is drawn with."""
    return f'<svg width="34" height="10" aria-hidden="true"><path d="M0 5H28" {_stroke(index)}/></svg>'


def error_chart(curves: Sequence[Sequence[float]]) -> str:
    """The share of pixels above each threshold, on log axes. A curve ends where it leaves the plot."""
    exponents = np.log10(THRESHOLDS)
    across = np.interp(exponents, exponents[[0, -1]], (_LEFT, _RIGHT))
    parts = []
    for x, exponent in zip(across[::4], exponents[::4], strict=True):
        parts.append(f'<path d="M{x:.1f} {_TOP}V{_BOTTOM}" stroke="#ddd"/>')
        parts.append(f'<text x="{x:.1f}" y="{_BOTTOM + 18}" text-anchor="middle">1e{exponent:.0f}</text>')
    for decade, y in enumerate(np.linspace(_TOP, _BOTTOM, _DECADES + 1)):
        parts.append(f'<path d="M{_LEFT} {y:.1f}H{_RIGHT}" stroke="#ddd"/>')
        parts.append(f'<text x="{_LEFT - 6}" y="{y + 4:.1f}" text-anchor="end">{10.0 ** (2 - decade):g}%</text>')
    parts.append(f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 40}" text-anchor="middle">Threshold on MSE</text>')
    turned = f"translate(14 {(_TOP + _BOTTOM) / 2}) rotate(-90)"
    parts.append(f'<text transform="{turned}" text-anchor="middle">Pixels above it</text>')
    lines = []
    for index, curve in enumerate(curves):
        down = _TOP - np.log10(np.maximum(curve, 1e-12)) * (_BOTTOM - _TOP) / _DECADES
        points = " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(across, down, strict=True))
        lines.append(f'<polyline points="{points}" {_stroke(index)}/>')
    return (
        '<svg class="chart" viewBox="0 0 640 360" role="img" aria-label="Error-pixel curves">'
        f'{"".join(parts)}<svg height="{_BOTTOM}">{"".join(lines)}</svg></svg>'
    )
