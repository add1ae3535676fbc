"""Packed genotypes, whose summaries follow from how often each count occurs."""

import numpy as np

from corrsieve.measures.measure import Measure
from corrsieve.measures.significance.atoms import Summary
from corrsieve.tables.genotypes.matrix import Genotypes
from corrsieve.tables.source import Source


def as_calls(measure: Measure, source: Source) -> Genotypes | None:
    """The source's matrix, if counting serves for it."""
    return source.matrix if measure.is_plain and isinstance(source.matrix, Genotypes) else None


def summary_of_counts(counts: np.ndarray, fills: bool) -> Summary:
    """From each column's numbers of 0, 1, 2 and gaps. Its values are its atoms."""
    values, counts = np.tile(np.arange(4.0), (len(counts), 1)), counts.astype(np.float64)
    present = counts[:, :3].sum(axis=1)
    values[:, 3] = counts[:, 1:3] @ [1, 2] / np.maximum(present, 1)
    counts[:, 3] *= fills
    found = Summary.of(values, counts, with_atoms=False)
    found.atoms[:, 0, :4] = values * (counts > 0)
    found.atoms[:, 1, :4] = counts / np.maximum(found.count, 1)[:, None]
    return found
