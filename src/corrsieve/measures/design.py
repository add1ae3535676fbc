"""What is fitted to each column, and taken out of it, before columns are compared."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from corrsieve.measures.methods.ranks import rank_again
from corrsieve.measures.moments import Moments, to_units, try_centring
from corrsieve.runtime.threads import spans

# A column is explained, or a covariate repeated, if a fit leaves under this share of its length.
NEGLIGIBLE = 1e-7
# While the lost rows hold less of every direction than this, the others need no basis of their own.
MILD_LEVERAGE = 0.99
_BLOCK_VALUES = 1 << 19


@dataclass(frozen=True, eq=False)
class Design:
    """Rows with weights and covariates.

    Attributes
    ----------
    roots : ndarray of shape (n_rows,)
        The square roots of positive weights that have a mean of 1.
    covariates : ndarray of shape (n_covariates, n_rows)
        Without gaps. They may repeat each other, or be constant.
    n_ranked : int
        The first so many covariates are signed ranks, which are taken again on fewer rows.
    """

    roots: np.ndarray
    covariates: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))
    n_ranked: int = 0

    @cached_property
    def efficiency(self) -> float:
        """Kish's effective number of rows, (Σw)²/Σw², for each row that there is."""
        return float(1 / np.mean(self.roots**4))

    @cached_property
    def basis(self) -> np.ndarray:
        """Orthonormal rows that span the weighted constant, which is the first, and covariates."""
        axis = self.roots[None] / len(self.roots) ** 0.5
        if not len(self.covariates):
            return axis
        [others] = self._bases(np.ones((1, len(self.roots)), bool))
        return np.concatenate([axis, others[others.any(axis=1)]])

    @property
    def rank(self) -> int:
        return len(self.basis)

    def residuals(self, columns: np.ndarray, intercept: bool) -> np.ndarray:
        """Weight each row of `columns` in place, less its fit on its own values. Gaps become NaN.

        A row that the covariates explain becomes 0.
        """
        present = np.isfinite(columns)
        self._centre(columns, present, intercept)
        complete = present.all(axis=1)
        if self.rank > 1:
            before = np.vecdot(columns, columns)
            columns -= (columns @ self.basis.T * complete[:, None]) @ self.basis
            for at, basis, gram in self._fits(present):
                columns[at] = _less_fit(columns[at], present[at], basis, gram)
            columns[np.vecdot(columns, columns) <= NEGLIGIBLE**2 * before] = 0
        if not complete.all():
            columns[~present] = np.nan
        return columns

    def ranks(self, present: np.ndarray) -> np.ndarray:
        """The rank of the design, constant included, on the rows that each mask has."""
        ranks = np.full(len(present), self.rank)
        for at, bases, gram in self._fits(present) if self.rank > 1 else ():
            if gram is None:
                ranks[at] = 1 + bases.any(axis=2).sum(axis=1)
        return ranks

    def leverage(self, present: np.ndarray) -> np.ndarray:
        """For each mask, the largest share of its squares that a fit can have in the other rows."""
        leverage = np.zeros(len(present))
        for at in self._gappy(present):
            leverage[at] = np.linalg.eigvalsh(self._lost_gram(present[at]))[:, -1]
        return leverage

    def _centre(self, columns: np.ndarray, present: np.ndarray, intercept: bool) -> None:
        if not (intercept and present.all() and try_centring(columns)):
            Moments.of(columns, intercept)
        if self.efficiency == 1 and (self.roots == 1).all():
            return
        columns *= self.roots
        axes = self.roots if present.all() else present * self.roots
        # The second turn removes what rounding left of a mean far from the unweighted one.
        for _ in range(2 * intercept):
            means = np.vecdot(columns, axes) / np.maximum(np.vecdot(axes, axes), 1e-300)
            columns -= means[:, None] * axes

    def _gappy(self, present: np.ndarray) -> list[np.ndarray]:
        gappy = np.flatnonzero(~present.all(axis=1))
        size = max(self.covariates.size, self.basis.size)
        return [gappy[span] for span in spans(len(gappy), _BLOCK_VALUES // size + 1)]

    def _fits(
        self, present: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | None]]:
        """Some masks with gaps, and a basis with its Gram matrix on each, or else a basis each."""
        for at in self._gappy(present):
            mild = np.zeros(len(at), bool)
            if not self.n_ranked:
                lost = self._lost_gram(present[at])
                mild = np.einsum("ijk,ijk->i", lost, lost) < MILD_LEVERAGE**2
                mild[~mild] = np.linalg.eigvalsh(lost[~mild])[:, -1] < MILD_LEVERAGE
                yield at[mild], self.basis, np.eye(self.rank) - lost[mild]
            if not mild.all():
                yield at[~mild], self._bases(present[at[~mild]]), None

    def _lost_gram(self, present: np.ndarray) -> np.ndarray:
        masks, rows = np.nonzero(~present)
        places = np.arange(len(masks)) - np.searchsorted(masks, masks)
        lost = np.zeros((len(present), places.max() + 1, self.rank))
        lost[masks, places] = self.basis.T[rows]
        return lost.mT @ lost

    def _bases(self, present: np.ndarray) -> np.ndarray:
        """For each mask: orthonormal rows, and zero ones, that span the centred covariates."""
        masked = np.where(present[:, None], self.covariates, np.nan)
        for ranked in masked.swapaxes(0, 1)[: self.n_ranked]:
            ranked[:] = rank_again(ranked)
        flat = masked.reshape(-1, masked.shape[2])
        self._centre(flat, np.isfinite(flat), intercept=True)
        to_units(flat, centre=False)
        directions, sizes, _ = np.linalg.svd(flat.reshape(masked.shape).mT, full_matrices=False)
        return directions.mT * (sizes > NEGLIGIBLE)[..., None]


def _less_fit(
    columns: np.ndarray, present: np.ndarray, basis: np.ndarray, gram: np.ndarray | None
) -> np.ndarray:
    if gram is None:
        return (columns - (columns[:, None] @ basis.mT @ basis)[:, 0]) * present
    return (
        columns - np.linalg.solve(gram, (columns @ basis.T)[..., None])[..., 0] @ basis
    ) * present
