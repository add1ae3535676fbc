"""Files of 1 GB, or less, searched under a budget and in memory."""

import re
import time
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import corrsieve as cs
from benchmarks import datasets
from benchmarks.harness import Figure, format_seconds, in_new_process
from corrsieve.runtime.memory import format_size

_BUDGET = "150MB"
_PLANTED = 150
# Rows, columns, the bar, and the forms of the file. A low bar costs n·p², so few rows have one.
_JOBS = [
    (2000, 125_000, "high", ["C order", "Fortran order"]),
    (10_000, 25_000, "high", ["C order", "Fortran order", "Zarr"]),
    (100_000, 2500, "high", ["C order", "Fortran order", "Parquet"]),
    (100_000, 2500, "low", ["C order"]),
    (10_000, 10_000, "low", ["Fortran order"]),
]


@lru_cache(maxsize=1)
def _table(rows: int, columns: int, bar: str) -> np.ndarray:
    """With a high bar, some pairs have r near 0.98. The rest stay below about 0.5."""
    table = np.asarray(datasets.factors(rows, columns), np.float32, order="C")
    if bar == "high":
        sources, copies = np.random.default_rng(1).choice(columns, (2, _PLANTED), replace=False)
        table[:, copies] = table[:, sources] + 0.25 * datasets.noise(rows, _PLANTED, 9)
    return table


def _save(table: np.ndarray, form: str, folder: Path) -> Path:
    if form == "Zarr":
        import zarr

        zarr.create_array(path := folder / "table.zarr", data=table)
    elif form == "Parquet":
        import pyarrow as pa
        from pyarrow import parquet

        columns = {f"c{place}": x for place, x in enumerate(np.asfortranarray(table).T)}
        parquet.write_table(pa.table(columns), path := folder / "t.parquet", use_dictionary=False)
    else:
        np.save(path := folder / "table.npy", table if form[0] == "C" else np.asfortranarray(table))
    return path


def _resident(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _timed(search: Any) -> tuple[float, list[tuple[Any, ...]]]:
    began = time.perf_counter()
    pairs = [pair[:2] for pair in search()]
    return time.perf_counter() - began, pairs


def _compare(path: Path) -> str:
    """An array is loaded before the clock starts, and a compressed file after."""
    cs.top_pairs(datasets.factors(600, 6000), 100)
    table = cs.read_table(path)
    Path("/proc/self/clear_refs").write_text("5")
    before = _resident("VmRSS")
    seconds, pairs = _timed(lambda: cs.top_pairs(table, 100, max_memory=_BUDGET))
    peak = _resident("VmHWM") - before
    table = cs.read_table(path).load() if path.suffix == ".npy" else cs.read_table(path)
    in_memory, expected = _timed(lambda: cs.top_pairs(table.load(), 100))
    assert pairs == expected
    ratio = seconds / in_memory
    return (
        f"{format_seconds(seconds)}, {ratio:.2f} times its time in memory"
        f"{' (1.4 missed)' * (ratio > 1.4)}; memory grew by {format_size(peak)}"
    )


def under_budget(rows: int, columns: int, bar: str, form: str) -> str:
    with TemporaryDirectory() as name:
        return in_new_process(_compare, _save(_table(rows, columns, bar), form, Path(name))).result


def cases() -> Iterator[Figure]:
    for rows, columns, bar, forms in _JOBS:
        for form in forms:
            job = f"Top 100, {rows:,} × {columns:,}, {bar} bar, {form}, {_BUDGET} budget"
            yield Figure(job, partial(under_budget, rows, columns, bar, form))
    _table.cache_clear()
