"""Formats that are not read. Each is refused by its name, so that it never passes for text."""

from pathlib import Path

from corrsieve.errors import InputError
from corrsieve.files.opening import extension_of, through_compression

_EXPORT = "save the table as CSV or Parquet"
_GENOTYPES = "convert it with PLINK's --make-bed"
_ARRAY = "save the matrix as .npy, or pass it to the library in Python"
# Extensions -> the format's name, and what to do.
_UNREAD = {
    ".ped": ("PLINK .ped", _GENOTYPES),
    ".bgen": ("BGEN", _GENOTYPES),
    ".bed": ("a compressed PLINK .bed", "unpack it"),
    ".json .jsonl .ndjson": ("JSON", _EXPORT),
    ".rds .rda .rdata .fst": ("R's data format", _EXPORT),
    ".mat": ("MATLAB's .mat", _ARRAY),
    ".pkl .pickle .joblib": ("a pickle, which is unsafe to load,", _EXPORT),
    ".pt .pth": ("a Torch file", _ARRAY),
    ".safetensors": ("safetensors", _ARRAY),
    ".loom": ("Loom", "save it as .h5ad"),
    ".gctx": ("GCTX", "save it as .gct"),
    ".nc": ("NetCDF", _ARRAY),
    ".fcs": ("FCS", _EXPORT),
    ".sqlite .sqlite3 .db .duckdb": ("a database", _EXPORT),
    ".orc": ("ORC", _EXPORT),
    ".avro": ("Avro", _EXPORT),
    ".xml .html .htm": ("XML or HTML", _EXPORT),
    ".pdf .doc .docx .numbers": ("a document", _EXPORT),
    ".tar .tgz .7z .rar": ("an archive", "unpack it and name a file in it"),
}
# People also give these extensions to text, so only a file that starts in this way is refused.
_SIGNATURES = {".bed": (b"l\x1b",), ".mat": (b"MATLAB", b"\0")}


def refuse_unread(path: Path) -> None:
    extension = extension_of(path)
    if extension in _SIGNATURES:
        with path.open("rb") as file, through_compression(file, path, "r") as stream:
            if not stream.read(8).startswith(_SIGNATURES[extension]):
                return
    for extensions, (name, advice) in _UNREAD.items():
        if extension in extensions.split():
            raise InputError(f"{name} is not read: {advice}")
