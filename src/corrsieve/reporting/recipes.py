"""The command and the Python that drop columns just as a report counted them."""

import shlex
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from corrsieve.files import InputFile
from corrsieve.files.options import ReadOptions

# Each kind of file is written back as itself, or as the nearest kind that can be written.
_WRITTEN_AS = {"text": "csv", "excel": "csv", "zarr": "npy", "tenx": "h5ad", "libsvm": "csv"}


@dataclass(frozen=True)
class Recipe:
    """`options` are the keywords for r that differ from their defaults."""

    source: InputFile | None
    options: dict[str, Any]
    targets: list[str]
    has_labels: bool

    def command(self, threshold: float) -> str:
        file = self._file() or "data.csv"
        words = ["corrsieve", "drop", f"./{file}" if file.startswith("-") else file]
        settings = {"above": threshold, "target": self.targets} | self.options | self._reading()
        for name, setting in settings.items():
            flag = "--" + name.replace("_", "-")
            for value in setting if isinstance(setting, list) else [setting]:
                words += (
                    [flag] if value is True else [flag, "none" if value is False else str(value)]
                )
        kind = "csv" if self.source is None else _WRITTEN_AS.get(self.source.kind, self.source.kind)
        stem = "fewer" if PurePath(file).stem == "kept" else "kept"
        return shlex.join([*words, "-o", f"{stem}.{kind}"])

    def python(self, threshold: float) -> str:
        file, reading = self._file(), self._reading()
        if not self.targets:
            lines = [f"data = cs.read_table({_arguments(file, reading)})"] if file else []
            given = _arguments(threshold, self.options)
            return "\n".join([*lines, f"kept = cs.drop_correlated(data, {given}).kept"])
        lines = ["# X is the table without the target, and y is the target."]
        if file and not self.has_labels:
            others = reading | {"exclude": [*reading.get("exclude", []), *self.targets]}
            reading.pop("exclude", None)
            lines = [
                f"X = cs.read_table({_arguments(file, others)})",
                f"y = cs.read_table({_arguments(file, reading | {'columns': self.targets})})",
            ]
        given = _arguments(threshold, self.options)
        return "\n".join([*lines, f"kept = cs.drop_correlated(X, {given}, y=y).kept"])

    def _file(self) -> str | None:
        return None if self.source is None or self.source.is_stdin else str(self.source.path)

    def _reading(self) -> dict[str, Any]:
        """The keywords of `read_table` that were given."""
        given: dict[str, Any] = {}
        for name, value in vars(self.source.options).items() if self.source else ():
            if isinstance(value, tuple | list):
                given |= {name: list(value)} if value else {}
            elif value is not getattr(ReadOptions, name):
                given[name] = str(value) if isinstance(value, PurePath) else value
        return given


def _arguments(first: Any, keywords: dict[str, Any]) -> str:
    return ", ".join([repr(first), *(f"{name}={value!r}" for name, value in keywords.items())])
