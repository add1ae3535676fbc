"""Reading and writing files."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import datasets
from benchmarks.harness import Race
from corrsieve import read_table
from corrsieve.files import as_table
from corrsieve.files.writers.writing import Named, write_table

_LABELS = {"labelled": ("sample,", '"s{}",'), "with pandas' index": (",", "{},")}


def cases() -> Iterator[Race]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        yield from _reading(folder)
        yield from _blocks(folder)
        yield from _writing(folder)


def _reading(folder: Path) -> Iterator[Race]:
    @cache
    def saved(rows: int, columns: int, style: str) -> Path:
        path, values = folder / f"{rows}_{style}.csv", datasets.noise(rows, columns)
        cell = "%d" if style == "counts" else "%.6f"
        if style == "counts":
            values = abs(3 * values).astype(int)
        corner, label = _LABELS.get(style, ("", ""))
        with path.open("w") as file:
            print(corner + ",".join(f"c{i}" for i in range(columns)), file=file)
            line = ",".join([cell] * columns)
            for place, row in enumerate(values.tolist()):
                print(label.format(place) + line % tuple(row), file=file)
        return path

    def same(ours: Any, theirs: pd.DataFrame) -> None:
        np.testing.assert_allclose(ours.values, theirs.filter(regex="^c"), rtol=1e-14)

    for rows, columns in ((200, 20_000), (200_000, 20), (2000, 1500)):
        for style in ("floats", "counts", *_LABELS):
            path = partial(saved, rows, columns, style)
            yield Race(
                f"Read CSV, {rows:,} × {columns:,}, {style}",
                "`pandas.read_csv`",
                lambda path=path: read_table(path()),
                lambda path=path: pd.read_csv(path(), low_memory=False),
                same,
                goal=1 / 1.3,
                prepare=path,
            )

    @cache
    def frame() -> pd.DataFrame:
        return pd.DataFrame(datasets.noise(20_000, 200)).add_prefix("c")

    for ending in ("parquet", "feather"):
        file = folder / f"table.{ending}"
        load = getattr(pd, f"read_{ending}")
        yield Race(
            f"Read {ending.title()}, 20,000 × 200",
            f"`pandas.read_{ending}`",
            partial(read_table, file),
            partial(load, file),
            same,
            prepare=lambda file=file, ending=ending: getattr(frame(), f"to_{ending}")(file),
        )


def _blocks(folder: Path) -> Iterator[Race]:
    path, shape = folder / "large.npy", (500, 100_000)
    starts = range(0, shape[1], 5000)

    def ours() -> list[float]:
        matrix = as_table(path).values
        return [matrix.read(slice(0, shape[0]), slice(i, i + 5000))[-1, -1] for i in starts]

    def theirs() -> list[float]:
        mapped = np.load(path, mmap_mode="r")
        return [np.array(mapped[:, i : i + 5000])[-1, -1] for i in starts]

    for order in "CF":
        yield Race(
            f"Blocks of columns from a 200 MB .npy, {order} order",
            "`np.memmap`, which keeps the pages",
            ours,
            theirs,
            np.testing.assert_array_equal,
            prepare=lambda order=order: np.save(
                path, np.asarray(datasets.noise(*shape), order=order)
            ),
        )


def _writing(folder: Path) -> Iterator[Race]:
    names = [f"gene_{place}" for place in range(20_000)]

    @cache
    def pairs() -> dict[str, np.ndarray]:
        rng, count = np.random.default_rng(0), 1_000_000
        left, right = rng.integers(len(names), size=(2, count))
        r, p_value = rng.random((2, count))
        return {"left": left, "right": right, "r": r, "n": np.full(count, 260), "p_value": p_value}

    def ours(ending: str) -> Path:
        named = {side: Named(pairs()[side], names) for side in ("left", "right")}
        write_table([pairs() | named], path := folder / f"ours.{ending}")
        return path

    def theirs(ending: str) -> Path:
        named = {side: np.array(names, object)[pairs()[side]] for side in ("left", "right")}
        path = folder / f"theirs.{ending}"
        getattr(pd.DataFrame(pairs() | named), f"to_{ending}")(path, index=False)
        return path

    for ending, load in (("csv", pd.read_csv), ("parquet", pd.read_parquet)):
        yield Race(
            f"Write a million pairs to .{ending}",
            f"`DataFrame.to_{ending}`",
            partial(ours, ending),
            partial(theirs, ending),
            lambda a, b, load=load: pd.testing.assert_frame_equal(load(a), load(b)),
            prepare=pairs,
        )
