"""A set of independent columns that grows one at a time, and knows the VIF of each."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from corrsieve.queries.collinear.vectors import Vectors

_BLOCK = 32
_SHORT_REST = 1e-2
# A VIF that equals the limit but for rounding is within it.
_ROUNDING = 1 + 1e-9


class Refusal(NamedTuple):
    """A column, its coefficients on the members so far, and the squared length that those leave."""

    column: int
    coefficients: np.ndarray
    left: float
    vif: float


class Basis:
    """Admitting a column adds (its coefficient on a member)² / what is left to that member's VIF.

    So each turn costs a product with the members, and no matrix is ever inverted.

    Attributes
    ----------
    members, flat : list of int
        The columns that were admitted, and those that have no direction.
    """

    def __init__(self, vectors: Vectors) -> None:
        self._vectors, self.members, self.flat = vectors, list[int](), list[int]()
        most = min(vectors.height, vectors.dimensions)
        # Orthonormal axes, one to a row, and each axis as a combination of the members.
        self._axes, self._recipes = np.empty((most, vectors.height)), np.zeros((most, most))
        self._vif, self._limits = np.zeros(most), np.zeros(most)

    @property
    def vif(self) -> np.ndarray:
        """Of each member, among the members."""
        return self._vif[: len(self.members)]

    def inverse(self) -> np.ndarray:
        """Of the members' matrix of r."""
        recipes = self._recipes[: len(self.members), : len(self.members)]
        return recipes.T @ recipes

    def offer(self, order: np.ndarray, limit: float, leeway: float = 1) -> Iterator[Refusal]:
        """Admit each column in turn unless a VIF would pass `limit`, times `leeway` for a member.

        Members that were past `limit` before the call are held only to a finite VIF.
        """
        largest = self._vectors.largest_vif
        limit = min(limit * _ROUNDING, largest)
        self._limits[:] = np.where(self._vif > limit, largest, min(limit * leeway, largest))
        for columns, block in self._vectors.blocks(order, _BLOCK):
            directed = block.any(axis=1)
            self.flat += columns[~directed].tolist()
            yield from self._offer_block(columns[directed], block[directed], limit)

    def _offer_block(
        self, columns: np.ndarray, rest: np.ndarray, limit: float
    ) -> Iterator[Refusal]:
        first = size = len(self.members)
        axes, coefficients = self._axes[:first], np.zeros((len(columns), first + len(columns)))
        shares = rest @ axes.T
        rest -= shares @ axes
        if limit * _SHORT_REST > 1:
            # Where little is left, rounding has turned it towards the axes.
            shares += (again := rest @ axes.T)
            rest -= again @ axes
        coefficients[:, :first] = shares @ self._recipes[:first, :first]
        for at, column in enumerate(columns.tolist()):
            residual, own = rest[at], coefficients[at, :size]
            if 1 / limit < residual @ residual < _SHORT_REST:
                residual -= (self._axes[:size] @ residual) @ self._axes[:size]
            left = float(residual @ residual) * (size < len(self._axes))
            if left * self._vectors.largest_vif < 1:
                yield Refusal(column, own, left, np.inf)
                continue
            raised = self._vif[:size] + own * own / left
            if left * limit < 1 or (raised > self._limits[:size]).any():
                yield Refusal(column, own, left, max(1 / left, raised.max(initial=0)))
                continue
            self._vif[:size], self._vif[size] = raised, 1 / left
            self._axes[size] = axis = residual / left**0.5
            recipe = self._recipes[size, : size + 1]
            recipe[:size], recipe[size] = own / -(left**0.5), left**-0.5
            self.members.append(column)
            size += 1
            shares = rest[at + 1 :] @ axis
            rest[at + 1 :] -= shares[:, None] * axis
            coefficients[at + 1 :, :size] += shares[:, None] * recipe
