"""The biweight midcorrelation, as WGCNA defines it: far from its median, a value counts less."""

from functools import partial

import numpy as np

from corrsieve.measures.measure import Measure, PairKernel
from corrsieve.measures.moments import Moments, rescale

# A value this many median deviations from the median has no weight.
REACH = 9


class Bicor(Measure):
    name, linear, takes = "bicor", False, ("control",)

    @property
    def reshapes(self) -> bool:
        return True

    @property
    def has_pair_kernel(self) -> bool:
        return self.design is None

    def pair_kernel(self, columns: np.ndarray) -> PairKernel:
        from corrsieve.measures.methods.kernels.bicor import correlate_pairs

        columns[~np.isfinite(columns)] = np.nan
        rescale(columns)
        orders = np.argsort(columns, axis=1)
        return partial(correlate_pairs, (columns, np.take_along_axis(columns, orders, 1), orders))

    def reshape(self, columns: np.ndarray) -> np.ndarray:
        columns = super().reshape(columns)
        present = np.isfinite(columns)
        columns[~present] = np.nan
        counts = present.sum(axis=1)
        rescale(columns)
        # In two steps, as the mean of the middle two may lie between neighbouring floats.
        low, high = _middle_two(columns, counts)
        columns -= low
        columns -= (high - low) / 2
        spread = np.mean(_middle_two(np.abs(columns), counts), axis=0)
        # Residuals that should be equal differ by rounding.
        noise = 0 if self.design is None else 1e-12 * np.fmax.reduce(np.abs(columns), 1)[:, None]
        if (flat := np.flatnonzero(spread <= noise)).size:
            centred = columns[flat]
            Moments.of(centred, centre=True)
            columns[flat], spread[flat] = np.where(present[flat], centred, np.nan), np.inf
        with np.errstate(over="ignore"):
            weights = 1 - np.square(columns / (REACH * spread))
        columns *= np.square(np.maximum(weights, 0, out=weights), out=weights)
        return columns


def _middle_two(columns: np.ndarray, counts: np.ndarray) -> list[np.ndarray]:
    ordered = np.sort(columns, axis=1)
    return [np.take_along_axis(ordered, at[:, None] // 2, 1) for at in (counts - 1, counts)]
