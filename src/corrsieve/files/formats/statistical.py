"""The files of Stata, SAS, SPSS and Weka as Feather, so that they are read by its rules."""

import io
import re
from typing import Any

from corrsieve.errors import InputError
from corrsieve.files.opening import import_extra, to_utf8
from corrsieve.files.options import ReadOptions

_READERS = {
    "dta": "read_dta",
    "sas7bdat": "read_sas7bdat",
    "xpt": "read_xport",
    "sav": "read_sav",
    "zsav": "read_sav",
    "por": "read_por",
}
KINDS = (*_READERS, "arff")
_BYTES_PER_CELL = 32
_ATTRIBUTE = re.compile(r"""(?im)^\s*@attribute\s+(?:'(.*?)'|"(.*?)"|([^\s{]+))\s*(\w*)""")


def as_feather(content: bytes, kind: str, options: ReadOptions) -> tuple[bytes, list[str]]:
    """The table in `content`, and notes on how it was read."""
    import pyarrow as pa

    if options.sheet is not None and (kind == "arff" or options.sheet != "codes"):
        raise InputError("it holds one table: leave --key out")
    read = _read_arff if kind == "arff" else _read_package
    frame, notes = read(content, kind, options)
    table = pa.Table.from_pandas(frame, preserve_index=False)
    with pa.ipc.new_file(stream := io.BytesIO(), table.schema) as writer:
        writer.write_table(table)
    return stream.getvalue(), notes


def _read_package(content: bytes, kind: str, options: ReadOptions) -> tuple[Any, list[str]]:
    read = getattr(import_extra("pyreadstat", "stats"), _READERS[kind])
    keywords = {"encoding": options.encoding} if options.encoding else {}
    _, facts = read(io.BytesIO(content), metadataonly=True, **keywords)
    cells = (facts.number_rows or 0) * facts.number_columns
    options.require_room(len(content) + _BYTES_PER_CELL * cells, f"its {cells:,} cells")
    frame, facts = read(io.BytesIO(content), **keywords)
    categories = [
        name
        for name, labels in facts.variable_value_labels.items()
        if options.sheet is None and frame[name].dropna().isin(list(labels)).all()
    ]
    for name in categories:
        frame[name] = frame[name].map(facts.variable_value_labels[name])
    note = "took the columns whose values all have labels as text (--key codes reads the numbers)"
    return frame, [note] if categories else []


def _read_arff(content: bytes, kind: str, options: ReadOptions) -> tuple[Any, list[str]]:
    """SciPy's reader refuses string attributes and levels that are not ASCII, so pandas does it."""
    import pandas as pd

    text = to_utf8(content, options.encoding).decode().replace("\r", "\n")
    head, *rest = re.split(r"(?im)^[ \t]*@data\b.*", text, maxsplit=1)
    types = {
        "".join(name): float if word.lower() in ("numeric", "real", "integer") else "string"
        for *name, word in _ATTRIBUTE.findall(head)
    }
    if not (rest and types):
        raise InputError("ARFF needs @attribute lines and @data: check the file's extension")
    body = re.sub(r"(?m)^[ \t]*%.*", "", rest[0])
    if re.search(r"(?m)^[ \t]*\{", body):
        raise InputError("sparse ARFF is not read: save the table as libsvm or dense ARFF")
    cells = body.count(",") + body.count("\n")
    options.require_room(8 * len(body) + _BYTES_PER_CELL * cells, f"its {cells:,} cells")
    quote = re.search("['\"]", body)
    frame = pd.read_csv(
        io.StringIO(body),
        sep="," if "," in body else r"\s+",
        names=list(types),
        dtype=types,
        na_values=["?"],
        keep_default_na=False,
        quotechar=quote[0] if quote else "'",
        escapechar="\\",
        skipinitialspace=True,
        float_precision="round_trip",
    )
    if not isinstance(frame.index, pd.RangeIndex):
        raise InputError("its rows have more cells than it has attributes: mend the header")
    return frame, []
