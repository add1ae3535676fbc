"""Find and tame correlated columns, without the p × p matrix.

Public names are imported on first use, so that importing the package costs next to nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from corrsieve.storing import homes as _stored_homes

if TYPE_CHECKING:
    from corrsieve.errors import InputError as InputError
    from corrsieve.errors import TooLargeError as TooLargeError
    from corrsieve.files import read_table as read_table
    from corrsieve.learn.collinear import DropCollinear as DropCollinear
    from corrsieve.learn.forest.estimators import (
        RedundancyForestClassifier as RedundancyForestClassifier,
    )
    from corrsieve.learn.forest.estimators import (
        RedundancyForestRegressor as RedundancyForestRegressor,
    )
    from corrsieve.learn.graph import NeighborsTransformer as NeighborsTransformer
    from corrsieve.learn.importance import GroupImportance as GroupImportance
    from corrsieve.learn.importance import group_importance as group_importance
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
    from corrsieve.learn.treelets.estimator import Treelets as Treelets
    from corrsieve.queries.collinear.dependence import collinearity as collinearity
    from corrsieve.queries.collinear.pruning import drop_collinear as drop_collinear
    from corrsieve.queries.collinear.results import Collinearity as Collinearity
    from corrsieve.queries.collinear.results import CollinearSelection as CollinearSelection
    from corrsieve.queries.collinear.results import Dependency as Dependency
    from corrsieve.queries.differential.result import DifferentialPairs as DifferentialPairs
    from corrsieve.queries.differential.search import differential_pairs as differential_pairs
    from corrsieve.queries.grouping.clustering import groups as groups
    from corrsieve.queries.grouping.result import Groups as Groups
    from corrsieve.queries.redundancy import Redundancy as Redundancy
    from corrsieve.queries.scores import effective_columns as effective_columns
    from corrsieve.queries.scores import redundancy as redundancy
    from corrsieve.queries.searching.pairs import Pairs as Pairs
    from corrsieve.queries.searching.searches import iter_pairs_above as iter_pairs_above
    from corrsieve.queries.searching.searches import neighbors as neighbors
    from corrsieve.queries.searching.searches import pairs_above as pairs_above
    from corrsieve.queries.searching.searches import top_pairs as top_pairs
    from corrsieve.queries.searching.significant import (
        iter_significant_pairs as iter_significant_pairs,
    )
    from corrsieve.queries.searching.significant import significant_pairs as significant_pairs
    from corrsieve.queries.selecting.dropping import drop_correlated as drop_correlated
    from corrsieve.queries.selecting.selection import Selection as Selection
    from corrsieve.reporting import Report as Report
    from corrsieve.reporting import report as report
    from corrsieve.tables import Table as Table

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "TooLargeError": "errors",
    "RedundancyForestClassifier": "learn.forest.estimators",
    "RedundancyForestRegressor": "learn.forest.estimators",
    "RedundancyKNeighborsClassifier": "learn.neighbors",
    "RedundancyKNeighborsRegressor": "learn.neighbors",
    "RedundancyRidge": "learn.linear",
    "RedundancyScaler": "learn.scaler",
    "Treelets": "learn.treelets.estimator",
    "DropCorrelated": "learn.selection",
    "SelectByCorrelation": "learn.selection",
    "Report": "reporting",
    "report": "reporting",
    "DifferentialPairs": "queries.differential.result",
    "differential_pairs": "queries.differential.search",
    "Redundancy": "queries.redundancy",
    "Selection": "queries.selecting.selection",
    "drop_correlated": "queries.selecting.dropping",
    "effective_columns": "queries.scores",
    "redundancy": "queries.scores",
    "Pairs": "queries.searching.pairs",
    "iter_pairs_above": "queries.searching.searches",
    "neighbors": "queries.searching.searches",
    "pairs_above": "queries.searching.searches",
    "top_pairs": "queries.searching.searches",
    "iter_significant_pairs": "queries.searching.significant",
    "significant_pairs": "queries.searching.significant",
    "DropCollinear": "learn.collinear",
    "NeighborsTransformer": "learn.graph",
    "GroupImportance": "learn.importance",
    "group_importance": "learn.importance",
    "Groups": "queries.grouping.result",
    "groups": "queries.grouping.clustering",
    "Collinearity": "queries.collinear.results",
    "CollinearSelection": "queries.collinear.results",
    "Dependency": "queries.collinear.results",
    "collinearity": "queries.collinear.dependence",
    "drop_collinear": "queries.collinear.pruning",
    "Table": "tables",
    "read_table": "files",
}

__all__ = sorted(_HOMES)

_stored_homes.serve_former_modules()


def __getattr__(name: str) -> Any:
    if name in {"fillmore", "plot"}:
        return import_module(f"corrsieve.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'corrsieve' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"corrsieve.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
