"""A checksum of all the source that can end up in a module's compiled code."""

import re
import time
from functools import cache
from hashlib import sha256
from pathlib import Path

from corrsieve.runtime import IMPORTED_AT

_PACKAGE = Path(__file__).parents[1]
# A pattern is enough, since our imports are absolute, and is far quicker than parsing.
_IMPORT = re.compile(
    rb"^[ \t]*(?:from corrsieve([\w.]*) import (\([^)]*|.*)|import corrsieve([\w.]*))", re.MULTILINE
)


@cache
def checksum(module: Path) -> str:
    """Changes with this file, and with any file of ours that it imports, however indirectly."""
    return sha256(b"".join(sorted(map(_source, imported_by(module))))).hexdigest()[:16]


def changed_since_import(module: Path) -> bool:
    """Whether an upgrade may have left this process with other code than the checksum says."""
    try:
        return any(
            IMPORTED_AT < file.stat().st_ctime <= time.time() for file in imported_by(module)
        )
    except OSError:
        return True


def imported_by(module: Path) -> set[Path]:
    """The file itself, and the files of this package that its imports lead to."""
    found, waiting = set(), [module]
    while waiting:
        file = waiting.pop()
        if file not in found:
            found.add(file)
            waiting += _imports(file)
    return found


@cache
def _source(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError:  # In a zipped or frozen program, for which nothing is then saved.
        return b""


@cache
def _imports(file: Path) -> list[Path]:
    files = []
    for origin, names, whole in _IMPORT.findall(_source(file)):
        path = _PACKAGE.joinpath(*(origin or whole).decode().split("."))
        files += [path.with_suffix(".py"), path / "__init__.py"]
        files += [path / f"{name}.py" for name in re.findall(r"\w+", names.decode())]
    return [file for file in files if file.is_file()]
