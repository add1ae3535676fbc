"""Kendall's τ-b. Screens see Spearman's ρ, which lies within 1/3 of it once scaled by 2/3."""

from typing import Any

import numpy as np

from corrsieve.measures.measure import Measure, PairKernel, Proxy
from corrsieve.measures.methods.ranks import rank_again
from corrsieve.measures.methods.spearman import Spearman
from corrsieve.measures.moments import Moments
from corrsieve.measures.significance import Freedom


class Kendall(Spearman):
    name, takes = "kendall", ()

    @property
    def has_pair_kernel(self) -> bool:
        return True

    @property
    def proxy(self) -> Proxy:
        ranks: Measure = Spearman(self.n_rows, self.overlap, self.min_nonzero, None, self.fills)
        return Proxy(ranks, slope=2 / 3)

    @property
    def copy_bytes(self) -> int:
        return super().copy_bytes + 4

    @property
    def freedom(self) -> Freedom:
        return _Freedom(1.0, 1, normal=True)

    def correlate(self, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gaps = np.isnan(x) | np.isnan(y)
        n, last = self.n_rows - gaps.sum(axis=1), 4 * self.n_rows
        first, second = (np.where(gaps, last, side + last // 2).astype(np.int64) for side in (x, y))
        both = np.sort(first << last.bit_length() | second, axis=1)
        own, other = _untied(both >> last.bit_length(), n), _untied(np.sort(second, axis=1), n)
        discordant = _inversions(both & (1 << last.bit_length()) - 1, last)
        with np.errstate(invalid="ignore"):
            balance = own + other - _untied(both, n) - 2 * discordant
            return balance / np.sqrt(own * other.astype(np.float64)), n

    def pair_kernel(self, columns: np.ndarray) -> PairKernel:
        from corrsieve.measures.methods.kernels.kendall import prepare_pairs

        return prepare_pairs(columns)


class _Freedom(Freedom):
    """From the variance of τ-b over all orders of the rows, which ties increase."""

    def dimensions(self, n: Any) -> Any:
        n = np.maximum(n, 2.0)
        return 9 * n * (n - 1) / (2 * (2 * n + 5))

    def varies(self, has_gaps: np.ndarray) -> np.ndarray:
        return np.ones(len(has_gaps), bool)

    def pair_dimensions(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        n = np.isfinite(x).sum(axis=1)
        own, other = (
            Moments.of(rank_again(side), centre=True).squares
            / n
            / _untied(np.sort(side, axis=1), n)
            for side in (x, y)
        )
        return (n - 1) / (own * other + 2 * (1 - own) * (1 - other) / np.maximum(n - 2, 1))


def _untied(ordered: np.ndarray, n: np.ndarray) -> np.ndarray:
    """How many pairs differ among the first `n` values of each sorted row."""
    places = np.arange(1, ordered.shape[1])
    below = np.maximum.accumulate(places * (ordered[:, 1:] != ordered[:, :-1]), axis=1)
    return below.sum(axis=1, where=places < n[:, None])


def _inversions(values: np.ndarray, largest: int) -> np.ndarray:
    """How many pairs in each row are out of order, by merging ever longer runs."""
    count, length = values.shape
    keys = np.full((count, 1 << (length - 1).bit_length()), 2 * largest)
    keys[:, :length], total, run = 2 * values, np.zeros(count, np.int64), 1
    while run < length:
        # The lowest bit marks the later run. Each step that its values move up passes a larger one.
        merged = keys.reshape(count, -1, 2 * run)
        merged[..., run:] |= 1
        merged.sort(axis=2)
        total += (run * (3 * run - 1) // 2 - (merged & 1) @ np.arange(2 * run)).sum(axis=1)
        keys &= ~1
        run *= 2
    return total
