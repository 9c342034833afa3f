"""The scales on which the universal network sees brightness.

Each compresses positive `levels`, states the result as detail relative to a local mean, and undoes both steps. Faint
detail is the relative change in brightness on every scale.
"""

import math

from torch import Tensor

_LEAST, _MOST = -4, 24  # The natural logarithms of the levels that a network may give.


class Logarithm:
    def compress(self, levels: Tensor) -> Tensor:
        return levels.log()

    def logarithm(self, compressed: Tensor) -> Tensor:
        return compressed

    def root_ratio(self, compressed: Tensor, other: Tensor) -> Tensor:
        """The square root of the ratio of their levels."""
        return (0.5 * (compressed - other)).exp()

    def detail(self, compressed: Tensor, base: Tensor) -> Tensor:
        return compressed - base

    def levels(self, base: Tensor, detail: Tensor) -> Tensor:
        return (base + detail).clamp(_LEAST, _MOST).exp()


class FourthRoot:
    """Leaves more of the range to the bright side of an edge, where linear errors arise."""

    def compress(self, levels: Tensor) -> Tensor:
        return levels.sqrt().sqrt()

    def logarithm(self, compressed: Tensor) -> Tensor:
        return 4 * compressed.clamp(min=1e-3).log()

    def root_ratio(self, compressed: Tensor, other: Tensor) -> Tensor:
        ratio = compressed / other
        return ratio * ratio

    def detail(self, compressed: Tensor, base: Tensor) -> Tensor:
        return (compressed - base) * (4 / base)

    def levels(self, base: Tensor, detail: Tensor) -> Tensor:
        root = (base + 0.25 * base * detail).clamp(math.exp(_LEAST / 4), math.exp(_MOST / 4))
        square = root * root
        return square * square


Scale = Logarithm | FourthRoot
