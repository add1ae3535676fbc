"""Numbers and categories together. skrub bins its numbers, so only some values can be compared."""

from collections.abc import Callable, Iterator
from functools import cache

import numpy as np
import pandas as pd
from skrub import column_associations

import corrsieve as cs
from benchmarks import datasets
from benchmarks.harness import Race


@cache
def ames() -> pd.DataFrame:
    return pd.read_csv(datasets.FOLDER / "ames.csv")


@cache
def half_categories() -> pd.DataFrame:
    """Every other column is cut into 2 to 9 levels."""
    columns = {}
    for at, values in enumerate(datasets.factors(100_000, 500).T):
        count = 2 + at // 2 % 8
        labels = [f"level {level}" for level in range(count)]
        columns[f"x{at}"] = pd.cut(values, count, labels=labels) if at % 2 else values
    return pd.DataFrame(columns)


def race(name: str, table: Callable[[], pd.DataFrame], few: int | None, scale: float) -> Race:
    def compare(ours: cs.Pairs, theirs: pd.DataFrame) -> str:
        """Pearson's r as it is, and V with its correction added, where skrub merges no levels."""
        frame, r, count = table(), ours.to_sparse().toarray(), 0
        place, levels = frame.columns.get_loc, frame.iloc[:, :few].nunique()
        plain = frame.iloc[:, :few].dropna(axis=1).select_dtypes(exclude="number").columns
        plain = {name for name in plain if levels[name] < 10}
        for row in theirs.itertuples():
            names, expected, n = (row.left_column_name, row.right_column_name), np.nan, len(frame)
            if plain.issuperset(names):
                sizes = levels[list(names)].to_numpy() - 1
                excess = max(row.cramer_v**2 * sizes.min() - sizes.prod() / (n - 1), 0)
                expected = (excess / (sizes - sizes**2 / (n - 1)).min()) ** 0.5
            elif all(frame[name].dtype.kind in "if" for name in names):
                expected = row.pearson_corr
            left, right = sorted(map(place, names))
            if not np.isnan(expected) and {left, right}.isdisjoint(ours.skipped):
                assert abs(r[left, right] - expected) < 1e-5, names
                count += 1
        return f"{count:,} values equal" + "; scaling adds about a fifth" * (few is not None)

    return Race(
        f"All mixed pairs, {name}",
        "skrub `column_associations`" + f", scaled from {few} columns" * (few is not None),
        lambda: cs.pairs_above(table(), 0, method="mixed"),
        lambda: column_associations(table().iloc[:, :few]),
        compare,
        10,
        peer_scale=scale,
        prepare=table,
        warm_up=few is None,
    )


def cases() -> Iterator[Race]:
    yield race("Ames", ames, None, 1)
    yield race("100,000 × 500, half categories", half_categories, 50, (500 / 50) ** 2)
