"""A column's distribution as a few atoms, which are values with shares."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from corrsieve.measures.moments import Moments

N_ATOMS = 8
# A smaller step of the recurrence is rounding: the column has no further distinct values.
_EXHAUSTED = 1e-6


class Summary(NamedTuple):
    """Some columns' counts, means and standard deviations.

    `atoms`, of shape (n_columns, 2, N_ATOMS), has values in standard units and then their shares.
    They are Gauss's quadrature rule for the column, so they have its first 15 moments, and are its
    own values if it has no more than 8.
    """

    count: np.ndarray  # type: ignore[assignment]
    mean: np.ndarray
    spread: np.ndarray
    atoms: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, counts: Any = 1.0, with_atoms: bool = True) -> Self:
        """Each of a row's `values` occurs `counts` times, unless it is a gap. Works in place."""
        counts = np.isfinite(values) * counts
        total, scale = counts.sum(axis=1), Moments.of(values, centre=False).scale
        counts /= np.maximum(total, 1)[:, None]
        mean = np.zeros(len(values))
        for _ in range(2):  # The second turn removes what rounding left of a large mean.
            values -= (shift := np.vecdot(values, counts))[:, None]
            mean += shift
        roots = np.sqrt(counts, out=counts)
        weighted = values * roots
        spread = np.sqrt(np.vecdot(weighted, weighted))
        values *= inverse(spread)[:, None]
        atoms = _quadrature(values, roots) if with_atoms else _two_atoms(len(values))
        return cls(total, mean / scale, spread / scale, atoms)

    @classmethod
    def merge(cls, parts: Sequence[Self], with_atoms: bool) -> Self:
        """The summary of whole columns, from those of their runs of rows."""
        if len(parts) == 1:
            return parts[0]
        origin = parts[0].mean
        values = [(p.mean - origin)[:, None] + p.spread[:, None] * p.atoms[:, 0] for p in parts]
        counts = [p.count[:, None] * p.atoms[:, 1] for p in parts]
        whole = cls.of(np.hstack(values), np.hstack(counts), with_atoms)
        return whole._replace(mean=whole.mean + origin)

    def pick(self, columns: np.ndarray) -> Self:
        return type(self)(*(field.take(columns, axis=0) for field in self))

    def put(self, columns: np.ndarray, other: Self, with_atoms: bool) -> None:
        for field, values in zip(self, other if with_atoms else other[:-1], strict=False):
            field[columns] = values


def inverse(values: np.ndarray, least: float = 0) -> np.ndarray:
    """0 for values of `least` or less."""
    return 1 / np.where(values > least, values, np.inf)


def _two_atoms(count: int) -> np.ndarray:
    """Atoms that have only the mean and the variance right."""
    atoms = np.zeros((count, 2, N_ATOMS))
    atoms[:, :, :2] = (-1, 1), (0.5, 0.5)
    return atoms


def _quadrature(values: np.ndarray, vector: np.ndarray) -> np.ndarray:
    """By Lanczos's recurrence from the roots of the shares, and then Golub and Welsch's rule."""
    jacobi = np.zeros((len(values), N_ATOMS, N_ATOMS))
    previous, following = np.zeros_like(vector), np.empty_like(vector)
    for k in range(N_ATOMS):
        np.multiply(values, vector, out=following)
        jacobi[:, k, k] = centre = np.vecdot(following, vector)
        if k + 1 < N_ATOMS:
            following -= previous
            following -= np.multiply(vector, centre[:, None], out=previous)
            step = np.sqrt(np.vecdot(following, following))
            jacobi[:, k + 1, k] = step
            following *= inverse(step, _EXHAUSTED)[:, None]
            vector *= step[:, None]
            previous, vector, following = vector, following, previous
    nodes, vectors = np.linalg.eigh(jacobi)
    return np.stack([nodes, vectors[:, 0] ** 2], axis=1)
