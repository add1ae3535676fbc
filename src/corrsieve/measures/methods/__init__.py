"""The methods. A new one is a file here and a row of `METHODS`, and nothing else names it.

This module imports nothing heavy, so that the command's help can list the names.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from corrsieve.measures.measure import Measure

METHODS = {
    "pearson": "corrsieve.measures.measure:Measure",
    "spearman": "corrsieve.measures.methods.spearman:Spearman",
    "cosine": "corrsieve.measures.measure:Cosine",
    "bicor": "corrsieve.measures.methods.bicor:Bicor",
    "kendall": "corrsieve.measures.methods.kendall:Kendall",
    "mixed": "corrsieve.measures.methods.mixed:Mixed",
}


def method_named(name: str) -> "type[Measure]":
    return resolve_name(METHODS[name])
