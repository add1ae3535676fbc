"""P-values and slopes, from r and the summaries of a pair's two columns."""

from typing import NamedTuple

import numpy as np

from corrsieve.measures.measure import Measure
from corrsieve.measures.significance.atoms import Summary, inverse
from corrsieve.measures.significance.tails import deflated

# By name, an array with a value for each pair.
Statistics = dict[str, np.ndarray]


class Question(NamedTuple):
    """Whether p-values are to allow for `tails`, and whether `slopes` are wanted."""

    measure: Measure
    tails: bool
    slopes: bool

    def answer(self, r: np.ndarray, dimensions: np.ndarray, x: Summary, y: Summary) -> Statistics:
        """`p_value`, and `slope` and `slope_error` if they are wanted."""
        measure, freedom, tested = self.measure, self.measure.freedom, r
        lengths = [np.hypot(side.mean * (not measure.centre), side.spread) for side in (x, y)]
        found = {}
        if self.slopes:
            ratio = lengths[0] * inverse(lengths[1])
            degrees = np.where(dimensions > 1, dimensions - 1, np.nan)
            found = {
                "slope": r * ratio,
                "slope_error": ratio * np.sqrt((1 - r) * (1 + r) / degrees),
            }
        if not self.tails:
            return found | {"p_value": freedom.p_value(r, dimensions)}
        if not measure.intercept:  # Independent columns can have any cosine, so their r is tested.
            shift = x.mean / lengths[0] * (y.mean / lengths[1])
            stretch = x.spread / lengths[0] * (y.spread / lengths[1])
            tested, dimensions = ((r - shift) * inverse(stretch, 1e-12)).clip(-1, 1), dimensions - 1
        # Under a normal law, r is put on the scale of Pearson's, which has n - 1 dimensions.
        scale = np.sqrt(dimensions / (np.minimum(x.count, y.count) - 1)) if freedom.normal else 1
        tested = deflated(x.atoms.transpose(1, 2, 0), y.atoms.transpose(1, 2, 0), tested * scale)
        return found | {"p_value": freedom.p_value(np.minimum(tested / scale, abs(r)), dimensions)}
