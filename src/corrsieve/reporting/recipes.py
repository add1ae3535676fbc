"""The command and the Python that drop columns just as a report counted them."""

import os
import shlex
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path, PurePath
from typing import Any

from corrsieve.errors import InputError
from corrsieve.files import InputFile
from corrsieve.files.opening import extension_of
from corrsieve.files.options import ReadOptions
from corrsieve.tables import Table

_USUAL = {"method": "pearson", "min_overlap": None, "gaps": "pairwise", "window": None}
# The keywords that hold data, and the command's flags that can say where to find it.
_FLAGS = {
    "control": ("control", "control_labels", "control_file"),
    "sample_weight": ("weights",),
    "loci": ("loci",),
}
_MEANINGS = {
    "y": "the target",
    "control": "a table of the covariates",
    "sample_weight": "the weights of the rows",
    "loci": "the chromosome and position of each column",
}


def flags_for(given: dict[str, Any], read: dict[str, Any], table: Table) -> dict[str, Any]:
    """The flags for those keywords of `report` that name columns or files. `read` has them read."""
    control, loci = given.get("control"), given.get("loci")
    flags: dict[str, Any] = {"loci": loci} if isinstance(loci, str | os.PathLike) else {}
    if (
        isinstance(control, str | os.PathLike)
        and not table.has(str(control))
        and Path(control).exists()
    ):
        flags["control_file"] = control
    elif isinstance(control, str | int) or (
        isinstance(control, list | tuple) and len(control) != table.n_rows
    ):
        flags["control"] = [variable.name for variable in read["control"]]
    return flags


@dataclass(frozen=True)
class Recipe:
    """`options` are the report's keywords, and `flags` the command's for those that hold data."""

    source: InputFile | None
    options: dict[str, Any]
    flags: dict[str, Any]
    targets: list[str]

    def command(self, threshold: float) -> str | None:
        """None if something was given in memory that the command would need a file for."""
        if any(not any(map(self.flags.get, _FLAGS[name])) for name in self._data):
            return None
        file = self._file or "data.csv"
        words = ["corrsieve", "drop", f"./{file}" if file.startswith("-") else file]
        settings = {"above": threshold, "target": self.targets} | self._unusual | self.flags
        for name, setting in (settings | self._reading).items():
            flag = "--" + name.replace("_", "-")
            values = [] if setting is None else setting if isinstance(setting, list) else [setting]
            for value in values:
                words += (
                    [flag] if value is True else [flag, "none" if value is False else str(value)]
                )
        return shlex.join([*words, *self._output])

    def python(self, threshold: float) -> str:
        name, keywords = "X" if self.targets else "data", _spelt(self._unusual)
        if loci := self.flags.get("loci"):
            keywords["loci"] = repr(str(loci))
        control, path = self.flags.get("control"), self.flags.get("control_file")
        weights = self.flags.get("weights")
        # What comes from columns of the data itself.
        own: dict[str, list[Any]] = {"y": self.targets, "sample_weight": [weights] * bool(weights)}
        is_plain = not (self._reading or any(own.values()))
        if labels := self.flags.get("control_labels"):
            own["labels"] = [] if path else [*dict.fromkeys([*labels, *(control or ())])]
        elif path and not control:
            keywords["control"] = repr(str(path))
        elif control and not path and (is_plain or not self._file):
            keywords["control"] = repr(control)
            name = repr(self._file) if self._file else name
        elif control and not path:
            own["control"] = control
        needed = [each for each in ["y"] * bool(self.targets) + self._data if each not in keywords]
        aside = [column for columns in own.values() for column in columns]
        lines = [self._line_for(each, own.get(each)) for each in needed]
        if self._file and name.isidentifier():
            lines.insert(0, f"{name} = {self._read_without(aside)}")
        elif aside:
            lines.insert(0, f"# {name} is the table without {', '.join(map(repr, aside))}.")
        given = _arguments(f"{name}, {threshold}", keywords | {each: each for each in needed})
        return "\n".join([*lines, f"kept = cs.drop_correlated({given}).kept"])

    def _line_for(self, keyword: str, columns: list[Any] | None) -> str:
        """Reads the keyword's columns if they are numbers in the file, or else says what it is."""
        whole = self.source.whole if self.source and self._file else None
        is_there = whole and columns and all(map(whole.has, columns))
        if not (whole and columns and is_there) or whole.select(whole.find(columns)).skipped:
            flags = self.flags if keyword == "control" else {}
            named, labels = columns or flags.get("control") or (), flags.get("control_labels") or ()
            which = f" ({', '.join(map(repr, named))})" * bool(named)
            which += f", with {', '.join(map(repr, labels))} as categories" * bool(labels)
            return f"# {keyword} is {_MEANINGS[keyword]}{which}."
        reading = {name: value for name, value in self._reading.items() if name != "exclude"}
        as_vector = ".to_pandas().iloc[:, 0]" * (keyword == "sample_weight")
        return f"{keyword} = {self._read(reading | {'columns': columns})}{as_vector}"

    def _read_without(self, columns: list[Any]) -> str:
        assert self.source is not None
        left_out = [*self._reading.get("exclude", []), *filter(self.source.whole.has, columns)]
        return self._read(self._reading | ({"exclude": left_out} if left_out else {}))

    def _read(self, keywords: dict[str, Any]) -> str:
        return f"cs.read_table({_arguments(repr(self._file), _spelt(keywords))})"

    @property
    def _data(self) -> list[str]:
        """The keywords that hold data and were given."""
        named = {name: any(map(self.flags.get, flags)) for name, flags in _FLAGS.items()}
        return [name for name in _FLAGS if named[name] or self.options.get(name) is not None]

    @property
    def _unusual(self) -> dict[str, Any]:
        given = {name: self.options.get(name, usual) for name, usual in _USUAL.items()}
        return {name: value for name, value in given.items() if value != _USUAL[name]}

    @property
    def _file(self) -> str | None:
        return None if self.source is None or self.source.is_stdin else str(self.source.path)

    @cached_property
    def _output(self) -> list[str]:
        """The input's own format, or else the first one that loses nothing of it."""
        if self.source is None or self._file is None:
            return ["-o", "kept.csv"]
        from corrsieve.files.writers.copying import Copy

        source = self.source
        stem = "fewer" if source.path.name.startswith("kept.") else "kept"
        if source.is_genotypes:
            return ["-o", stem + (".txt" if source.options.transpose else ".bed")]
        others = [".csv"] if source.is_text else [".npy", *[".h5ad"] * bool(find_spec("anndata"))]
        for ending in filter(None, [extension_of(source.path), *others, ".parquet"]):
            try:
                Copy(source, stem + ending)
            except InputError:
                continue
            return ["-o", stem + ending]
        return []

    @cached_property
    def _reading(self) -> dict[str, Any]:
        """The keywords of `read_table` that were given."""
        given: dict[str, Any] = {}
        for name, value in vars(self.source.options).items() if self.source else ():
            if isinstance(value, tuple | list):
                given |= {name: list(value)} if value else {}
            elif value is not getattr(ReadOptions, name):
                given[name] = str(value) if isinstance(value, PurePath) else value
        return given


def _spelt(keywords: dict[str, Any]) -> dict[str, str]:
    return {name: repr(value) for name, value in keywords.items()}


def _arguments(first: str, keywords: dict[str, str]) -> str:
    return ", ".join([first, *(f"{name}={value}" for name, value in keywords.items())])
