"""What a column's pairs add up to."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from corrsieve.engine.grades import THRESHOLD_TOLERANCE
from corrsieve.engine.sums.work import Scoring

COPY_SQUARE = (1 - THRESHOLD_TOLERANCE) ** 2
NO_COLUMN = np.iinfo(np.intp).max


@dataclass
class Totals:
    """For each column, over the other columns that it has an r with.

    `squares` and `copies` count each of those by its share. `first` is the earliest exact copy.
    """

    squares: np.ndarray
    copies: np.ndarray
    floor: np.ndarray
    first: np.ndarray

    @classmethod
    def none(cls, count: int) -> Self:
        return cls(np.zeros(count), np.zeros(count), np.zeros(count), np.full(count, NO_COLUMN))

    def add(self, columns: Any, other: Self, partners: np.ndarray) -> None:
        """Add the totals of `columns` with `partners`, whose places there `other.first` gives."""
        self.squares[columns] += other.squares
        self.copies[columns] += other.copies
        self.floor[columns] += other.floor
        found = other.first < NO_COLUMN
        np.minimum.at(self.first, columns[found], partners[other.first[found]])

    def add_copies(self, columns: np.ndarray, partners: np.ndarray, shares: np.ndarray) -> None:
        np.add.at(self.copies, columns, shares[partners])
        np.minimum.at(self.first, columns, partners)

    def add_pairs(
        self,
        columns: np.ndarray,
        partners: np.ndarray,
        shares: np.ndarray,
        r: np.ndarray,
        n: np.ndarray,
        scoring: Scoring,
    ) -> None:
        """Add pairs one by one. Their r is NaN where they have none."""
        defined = ~np.isnan(r)
        squares = np.where(defined, r * r, 0)
        np.add.at(self.squares, columns, scoring.excess(squares, defined, n) * shares[partners])
        np.add.at(self.floor, columns, defined * scoring.floor(n))
        same = squares >= COPY_SQUARE
        self.add_copies(columns[same], partners[same], shares)
