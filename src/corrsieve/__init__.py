"""Find and tame correlated columns, without the p × p matrix.

Public names are imported on first use, so that importing the package costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from corrsieve.errors import InputError as InputError
    from corrsieve.errors import TooLargeError as TooLargeError
    from corrsieve.learn.forest import RedundancyForestClassifier as RedundancyForestClassifier
    from corrsieve.learn.forest import RedundancyForestRegressor as RedundancyForestRegressor
    from corrsieve.learn.linear import RedundancyRidge as RedundancyRidge
    from corrsieve.learn.neighbors import (
        RedundancyKNeighborsClassifier as RedundancyKNeighborsClassifier,
    )
    from corrsieve.learn.neighbors import (
        RedundancyKNeighborsRegressor as RedundancyKNeighborsRegressor,
    )
    from corrsieve.learn.scaler import RedundancyScaler as RedundancyScaler
    from corrsieve.learn.selection import DropCorrelated as DropCorrelated
    from corrsieve.learn.selection import SelectByCorrelation as SelectByCorrelation
    from corrsieve.learn.treelets import Treelets as Treelets
    from corrsieve.reporting import Report as Report
    from corrsieve.reporting import report as report
    from corrsieve.scores import Redundancy as Redundancy
    from corrsieve.scores import Selection as Selection
    from corrsieve.scores import drop_correlated as drop_correlated
    from corrsieve.scores import effective_columns as effective_columns
    from corrsieve.scores import redundancy as redundancy
    from corrsieve.search import Pairs as Pairs
    from corrsieve.search import iter_pairs_above as iter_pairs_above
    from corrsieve.search import neighbors as neighbors
    from corrsieve.search import pairs_above as pairs_above
    from corrsieve.search import top_pairs as top_pairs
    from corrsieve.tables import Table as Table
    from corrsieve.tables import read_table as read_table

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "TooLargeError": "errors",
    "RedundancyForestClassifier": "learn.forest",
    "RedundancyForestRegressor": "learn.forest",
    "RedundancyKNeighborsClassifier": "learn.neighbors",
    "RedundancyKNeighborsRegressor": "learn.neighbors",
    "RedundancyRidge": "learn.linear",
    "RedundancyScaler": "learn.scaler",
    "Treelets": "learn.treelets",
    "DropCorrelated": "learn.selection",
    "SelectByCorrelation": "learn.selection",
    "Report": "reporting",
    "report": "reporting",
    "Redundancy": "scores",
    "Selection": "scores",
    "drop_correlated": "scores",
    "effective_columns": "scores",
    "redundancy": "scores",
    "Pairs": "search",
    "iter_pairs_above": "search",
    "neighbors": "search",
    "pairs_above": "search",
    "top_pairs": "search",
    "Table": "tables",
    "read_table": "tables",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in {"fillmore", "plot"}:
        return import_module(f"corrsieve.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'corrsieve' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"corrsieve.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
