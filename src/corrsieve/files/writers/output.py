"""Output files that appear whole or not at all, and never in place of an input."""

import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from corrsieve.errors import InputError
from corrsieve.files.opening import through_compression
from corrsieve.files.options import PathLike


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work is done, a path that cannot be written or belongs to an input."""
    if os.fspath(path) == "-":
        return
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise InputError(f"{path} is a folder: name a file in it")
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: its folder does not exist")
    if _is_device(Path(path)):
        return
    if not os.access(target.parent, os.W_OK) or (
        target.exists() and not os.access(target, os.W_OK)
    ):
        raise InputError(f"cannot write {path}: permission denied")
    for source in inputs:
        with suppress(OSError):
            read = os.fstat(0) if os.fspath(source) == "-" else Path(source).expanduser().stat()
            places = [place for place in (target, *target.parents) if place.exists()]
            if any(os.path.samestat(read, place.stat()) for place in places):
                raise InputError(f"writing {path} would change an input: choose another name")


def _is_device(path: Path) -> bool:
    return path.exists() and (not path.is_file() or str(path).startswith(("/dev/std", "/dev/fd/")))


@contextmanager
def replacing(path: PathLike, inputs: Iterable[PathLike] = ()) -> Iterator[IO[bytes]]:
    """A binary file that takes the name `path` only once the block has ended without an error.

    It is compressed if `path` ends in .gz or the like. A pipe or a device is written directly,
    and so is "-", which is standard output.
    """
    if os.fspath(path) == "-":
        yield sys.stdout.buffer
        return
    check_output(path, inputs)
    name, target = Path(path), Path(os.path.realpath(path))
    direct = _is_device(name)
    draft = target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.part")
    try:
        with name.open("ab") if direct else draft.open("x+b") as file:
            if not direct and target.exists():
                shutil.copymode(target, draft)
            # Some writers close the file that they are given.
            with (
                open(file.fileno(), "wb" if direct else "r+b", closefd=False) as lent,
                through_compression(lent, name, "w") as stream,
            ):
                yield stream
            if not direct:
                os.fsync(file.fileno())
        if not direct:
            draft.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if not direct:
            draft.unlink(missing_ok=True)
