"""The whole report, from a table to the text of its page."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import corrsieve as cs
from benchmarks import datasets
from benchmarks.agreement import FLOAT32_ERROR
from benchmarks.harness import Race
from benchmarks.peers import Found, blocked_top

_TOP = 100


def page(data: Any) -> tuple[cs.Report, str]:
    report = cs.report(data, progress=False)
    return report, report.to_html()


def skrub_page(frame: pd.DataFrame) -> tuple[Any, str]:
    """Its plots are off, as they are by default at this width."""
    from skrub import TableReport

    report = TableReport(frame, verbose=0, plot_distributions=False, compute_associations=True)
    return report, report.html()


def strengths(report: cs.Report) -> np.ndarray:
    return np.abs([pair.r for pair in report.summary.pairs.listed])


def same_pairs(ours: tuple[cs.Report, str], theirs: Found) -> str:
    np.testing.assert_allclose(
        strengths(ours[0])[:_TOP], theirs.strength, rtol=0, atol=FLOAT32_ERROR
    )
    return f"{len(ours[1].encode()) / 1e6:.2f} MB; the peer finds only the top pairs"


def both_name_the_best_pair(ours: tuple[cs.Report, str], theirs: tuple[Any, str]) -> str:
    """skrub ranks pairs by Cramér's V on a sample of rows, so the lists themselves differ."""
    best = ours[0].summary.pairs.listed[0]
    assert "Cram" in theirs[1]
    assert all(
        column.name in html for column in (best.left, best.right) for _, html in (ours, theirs)
    )
    return f"{len(ours[1].encode()) / 1e6:.2f} MB against {len(theirs[1].encode()) / 1e6:.2f} MB"


def cases() -> Iterator[Race]:
    mdrr = cache(lambda: pd.read_csv(datasets.FOLDER / "mdrr.csv"))
    yield Race(
        "Report, mdrr",
        "skrub `TableReport`",
        lambda: page(mdrr()),
        lambda: skrub_page(mdrr()),
        both_name_the_best_pair,
        1,
        prepare=lambda: (mdrr(), skrub_page(mdrr().iloc[:, :2])),
    )
    embeddings = cache(datasets.embeddings)
    yield Race(
        "Report, distilgpt2",
        "`blocked_top`",
        lambda: page(embeddings()),
        lambda: blocked_top(embeddings(), _TOP),
        same_pairs,
        1 / 3,
        prepare=embeddings,
    )
