"""A file's kind, its bytes and its text."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from corrsieve.errors import InputError
from corrsieve.files.options import ReadOptions
from corrsieve.runtime.memory import format_size

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "zstd", ".zip": "zip"}
_KINDS = {
    ".parquet": "parquet",
    ".pq": "parquet",
    ".feather": "feather",
    ".arrow": "feather",
    ".ipc": "feather",
    ".npy": "npy",
    ".npz": "npz",
    ".mtx": "mtx",
    ".h5ad": "h5ad",
    ".zarr": "zarr",
    ".pgen": "pgen",
    **dict.fromkeys([".vcf", ".bcf", ".bgz"], "vcf"),
    **dict.fromkeys([".h5", ".hdf5"], "tenx"),
    **dict.fromkeys([".libsvm", ".svmlight", ".svm"], "libsvm"),
    **{f".{kind}": kind for kind in ("arff", "dta", "sas7bdat", "xpt", "sav", "zsav", "por")},
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
}
_FIRST_PIECE, _LARGEST_PIECE = 1 << 16, 1 << 24


def kind_of(path: Path) -> str:
    """The format that a file's extension names, under any compression. Others are "text"."""
    return _KINDS.get(extension_of(path), "text")


def extension_of(path: Path) -> str:
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path
    return inner.suffix.lower()


def read_bytes(path: Path | None, options: ReadOptions, copies: float) -> bytes:
    """A file, or standard input, unpacked. Its reader will need room for `copies` of it."""
    if path is None:
        return _read_within(sys.stdin.buffer, options, copies, lambda: 1)
    with path.open("rb") as file, through_compression(file, path, "r") as stream:
        size = os.fstat(file.fileno()).st_size
        options.require_room(copies * size, f"its {format_size(size)}")
        return _read_within(stream, options, copies, lambda: file.tell() / size if size else 1)


def _read_within(
    stream: IO[bytes], options: ReadOptions, copies: float, share_read: Callable[[], float]
) -> bytes:
    content = io.BytesIO()
    while piece := stream.read(min(_FIRST_PIECE + content.tell(), _LARGEST_PIECE)):
        content.write(piece)
        least = content.tell()
        if least > 2 * _LARGEST_PIECE:  # The rest may be packed less tightly, hence the half.
            least = max(least, int(least / share_read() / 2))
        options.require_room(copies * least, f"its {format_size(least)} or more")
    return content.getvalue()


@contextmanager
def through_compression(file: IO[bytes], name: Path, mode: str) -> Iterator[IO[bytes]]:
    """`file`, read ("r") or written ("w") through the compression that `name` ends in."""
    compression = COMPRESSIONS.get(name.suffix.lower())
    if compression is None:
        yield file
    elif compression == "zip":
        with import_module("zipfile").ZipFile(file, mode, compression=8) as archive:
            member = name.stem if mode == "w" else _only_member(archive.namelist())
            with archive.open(member, mode, force_zip64=True) as stream:
                yield stream
    elif compression == "zstd":
        import pyarrow as pa

        wrap = pa.CompressedOutputStream if mode == "w" else pa.CompressedInputStream
        with wrap(file, "zstd") as stream:
            yield stream
    else:
        with import_module(compression).open(file, mode + "b") as stream:
            yield stream


def _only_member(members: list[str]) -> str:
    files = [name for name in members if not name.endswith("/") and "__MACOSX" not in name]
    if len(files) != 1:
        raise InputError(f"the archive holds {len(files)} files: unpack it and name one")
    return files[0]


def to_utf8(raw: bytes, encoding: str | None) -> bytes:
    """The text of a file as UTF-8, without a byte-order mark."""
    if encoding is None:
        from bs4 import UnicodeDammit

        # Latin-1 takes any bytes, so that no detector that happens to be installed gets a say.
        found = UnicodeDammit(raw or b"\n", user_encodings=["utf-8", "windows-1252", "latin-1"])
        text = "\0" if found.original_encoding == "latin-1" else found.unicode_markup or ""
    else:
        try:
            text = raw.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{error}: give another --encoding") from None
    if "\0" in text:
        raise InputError(
            "this is not text: give the file its format's extension (such as .parquet, .npy, "
            ".xlsx or .gz), or name its --encoding"
        )
    return text.removeprefix("\ufeff").encode()


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"this needs an extra: pip install 'corrsieve[{extra}]'") from None
