"""A file's kind, its bytes and its text."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from corrsieve.errors import InputError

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
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
}


def kind_of(path: Path) -> str:
    """The format that a file's extension names, under any compression. Others are "text"."""
    inner = Path(path.stem) if path.suffix.lower() in COMPRESSIONS else path
    return _KINDS.get(inner.suffix.lower(), "text")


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
        from charset_normalizer import from_bytes

        match = from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1)
        text = str(match.best() or "\0")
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
