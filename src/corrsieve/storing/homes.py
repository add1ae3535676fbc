"""Where the classes that pickles hold live today. `import corrsieve` loads this, so it is light."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_RECORDS = (
    "Cloud Column Dropping Group Grouping HeatMap Listing Outlier Overview Pair Ranking Score Some "
    "Step Summary Target"
)

# The private classes inside stored objects, by the name that pickles know them by. A class that is
# renamed keeps its key, and its home becomes "module:NewName".
HELPERS = {
    "BedCalls": "files.genotypes.bed",
    "ColumnsOf": "tables.views",
    "Genotypes": "tables.genotypes.matrix",
    "Loci": "tables.genotypes.loci",
    "Names": "tables.genotypes.names",
    "ParquetMatrix": "tables.stored",
    "PgenCalls": "files.genotypes.pgen",
    "RawMatrix": "tables.stored",
    "RowIndex": "learn.nearest",
    "RowsOf": "tables.views",
    "Scaling": "learn.scaling",
    "Stamp": "tables.stamps",
    "TensorMatrix": "tables.tensors",
    "Transposed": "tables.views",
    "TreeletTree": "learn.treelets.tree",
    "Trees": "learn.forest.trees",
    "Unpacked": "tables.unpacked",
    "Verdict": "storing.retired",
    "WithGaps": "tables.views",
    "ZarrMatrix": "tables.stored",
    "_ClassVoter": "learn.neighbors",
    "_NumberVoter": "learn.neighbors",
    "_Skipped": "storing.retired",
    **dict.fromkeys(f"{_RECORDS} Dropped Index Inflation Sums".split(), "reporting.summary"),
    **dict.fromkeys(["Association", "Categories"], "reporting.summary"),
}

# What format 1 named in each module. This never changes.
FORMAT_1 = {
    "learn.forest": "RedundancyForestClassifier RedundancyForestRegressor",
    "learn.linear": "RedundancyRidge",
    "learn.nearest": "RowIndex",
    "learn.neighbors": (
        "RedundancyKNeighborsClassifier RedundancyKNeighborsRegressor _ClassVoter _NumberVoter"
    ),
    "learn.scaler": "RedundancyScaler",
    "learn.scaling": "Scaling",
    "learn.selection": "DropCorrelated SelectByCorrelation",
    "learn.treelet_tree": "TreeletTree",
    "learn.treelets": "Treelets",
    "learn.trees": "Trees",
    "reporting.result": "Report report",
    "reporting.summary": _RECORDS,
    "scores": "",
    "scores.dropping": "drop_correlated",
    "scores.queries": "effective_columns redundancy",
    "scores.result": "Redundancy",
    "scores.selection": "Selection",
    "search": "",
    "search.job": "Verdict",
    "search.pairs": "Pairs",
    "search.queries": "iter_pairs_above neighbors pairs_above top_pairs",
    "search.request": "_Skipped",
    "tables.reading": "read_table",
    "tables.stored": "ParquetMatrix RawMatrix ZarrMatrix",
    "tables.table": "Table",
    "tables.unpacked": "Unpacked",
    "tables.views": "ColumnsOf Transposed WithGaps",
}


def home_of(name: str) -> tuple[str, str]:
    """The module and the present name of a helper or a public name."""
    if name not in HELPERS:
        return "corrsieve", name
    module, _, renamed = HELPERS[name].partition(":")
    return f"corrsieve.{module}", renamed or name


def find(name: str) -> Any:
    module, name = home_of(name)
    return getattr(import_module(module), name)


class FormerModules:
    """An import hook by which each module of format 1 still offers the names that it had.

    A module that is gone is made up, and one that exists is loaded as usual.
    """

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != "corrsieve" or module not in FORMAT_1:
            return None
        spec: Any = PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        spec.loader.create_module = self.create_module
        return spec

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module = ModuleType(spec.name)
        vars(module)["__getattr__"] = partial(_former_name, spec.name)
        return module

    def exec_module(self, module: ModuleType) -> None:
        """A module that is made up has no code to run."""


def _former_name(module: str, name: str) -> Any:
    had = FORMAT_1.get(module.removeprefix("corrsieve."), "").split()
    if name not in had or home_of(name) == (module, name):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return find(name)


def serve_former_modules() -> None:
    sys.meta_path.insert(0, FormerModules())
