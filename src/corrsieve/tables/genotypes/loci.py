"""A chromosome and a position for each column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from corrsieve.errors import InputError

UNKNOWN = -1
FARTHEST = 10**11


@dataclass(frozen=True, eq=False)
class Loci:
    """Arrays have an entry for each column of the caller's table.

    Attributes
    ----------
    chromosomes : tuple of str
    codes : ndarray of shape (n_columns,)
        Places in `chromosomes`, or `UNKNOWN` for a column without a locus.
    bases : ndarray of shape (n_columns,)
        Positions on the chromosome.
    """

    chromosomes: tuple[str, ...]
    codes: np.ndarray
    bases: np.ndarray

    @classmethod
    def of(cls, chromosomes: Sequence[Any] | np.ndarray, positions: Any) -> Self:
        """A gap in either leaves that column without a locus."""
        labels = np.asarray(chromosomes, object)
        try:
            bases = np.asarray(positions, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"the positions of loci must be numbers: {error}") from None
        if labels.ndim != 1 or labels.shape != bases.shape:
            raise InputError("loci need as many chromosomes as positions, each in a flat list")
        known = ~np.isnan(bases)
        if len(wrong := bases[known & ((bases != np.rint(bases)) | (abs(bases) > FARTHEST))]):
            raise InputError(
                f"positions are whole numbers of bases, up to {FARTHEST:,}, and not {wrong[0]:g}"
            )
        # Labels come in long runs, so only the first of each is looked at.
        firsts = np.flatnonzero(np.append(True, labels[1:] != labels[:-1]))[: len(labels)]
        found = {"": UNKNOWN}
        runs = [found.setdefault(_spelled(label), len(found) - 1) for label in labels[firsts]]
        codes = np.array(runs, np.int32).repeat(np.diff(firsts, append=len(labels)))
        codes[~known] = UNKNOWN
        return cls(tuple(found)[1:], codes, np.where(known, bases, 0).astype(np.int64))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        found: dict[str, int] = {}
        codes = []
        for part in parts:
            own = [found.setdefault(label, len(found)) for label in part.chromosomes]
            codes.append(np.array([*own, UNKNOWN], np.int32)[part.codes])
        return cls(tuple(found), np.concatenate(codes), np.concatenate([p.bases for p in parts]))

    def at(self, places: np.ndarray) -> Self:
        """The loci at these places, where -1 stands for none."""
        codes = np.where(places < 0, UNKNOWN, self.codes[places])
        return type(self)(self.chromosomes, codes, self.bases[places] * (places >= 0))

    def chromosome_of(self, columns: np.ndarray) -> np.ndarray:
        return np.array([*self.chromosomes, None], object)[self.codes[columns]]


def _spelled(label: Any) -> str:
    if label is None or label != label:
        return ""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label).strip()
