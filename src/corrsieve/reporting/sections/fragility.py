"""Which pairs owe their r to a few rows, by the report's own measure."""

import numpy as np

from corrsieve.engine.job import Job
from corrsieve.measures.columns import read_across
from corrsieve.measures.measure import Measure
from corrsieve.measures.moments import to_units
from corrsieve.reporting.summary import DISAGREEMENT, FEW_ROWS
from corrsieve.runtime.threads import spans
from corrsieve.tables.source import Source

_BLOCK_VALUES = 1 << 17


def few_rows(parts: list[Source], places: np.ndarray, r: np.ndarray, job: Job) -> np.ndarray:
    """For each pair at `places` in `parts`: how many rows it rests on, or 0, and r without them."""
    measure, step = job.measure, _BLOCK_VALUES // job.n_rows + 1
    recoded = [measure.recode(part, job.team, False) for part in parts]

    def heaviest(span: slice) -> np.ndarray:
        columns = read_across(recoded, np.arange(span.start, span.stop))
        complete = np.isfinite(columns).all(axis=1)
        return np.where(complete, np.abs(_units(columns, measure)).max(axis=1), np.inf)

    def examine(pairs: np.ndarray) -> None:
        columns, at = np.unique(places[:, pairs], return_inverse=True)
        x, y = read_across(recoded, columns)[at.reshape(2, -1)]
        found[:, pairs] = _leave_out(x, y, r[pairs], measure)

    peaks = np.concatenate(job.team.map(heaviest, spans(sum(map(len, parts)), step)))
    doubtful = np.flatnonzero(_may_matter(peaks[places[0]], peaks[places[1]], r))
    found = np.array([np.zeros(len(r)), np.full(len(r), np.nan)])
    job.team.map(examine, [doubtful[span] for span in spans(len(doubtful), step)])
    return found


def _may_matter(x_peak: np.ndarray, y_peak: np.ndarray, r: np.ndarray) -> np.ndarray:
    """No row adds more to r than the product of the largest entries of the two unit vectors."""
    return (np.abs(r) >= DISAGREEMENT) & ~(FEW_ROWS * x_peak * y_peak < np.abs(r) / 4)


def _leave_out(x: np.ndarray, y: np.ndarray, r: np.ndarray, measure: Measure) -> np.ndarray:
    """Takes away the row that adds most to r, again and again.

    One row counts if r falls by `DISAGREEMENT`. Several, up to a tenth of all, must also halve it.
    """
    gaps = ~(np.isfinite(x) & np.isfinite(y))
    x[gaps] = y[gaps] = np.nan
    n = x.shape[1] - gaps.sum(axis=1)
    found, pairs = np.array([np.zeros(len(r)), np.full(len(r), np.nan)]), np.flatnonzero(n >= 5)
    for count in range(1, FEW_ROWS + 1):
        if not len(pairs):
            break
        own, other = _units(x[pairs], measure), _units(y[pairs], measure)
        shares = np.where(np.isnan(x[pairs]), -np.inf, own * other * np.sign(r[pairs, None]))
        live = _may_matter(np.abs(own).max(axis=1), np.abs(other).max(axis=1), r[pairs])
        if not len(pairs := pairs[live]):
            break
        rows = shares[live].argmax(axis=1)
        x[pairs, rows] = y[pairs, rows] = np.nan
        rest, size = measure.correlate(x[pairs], y[pairs])[0], np.abs(r[pairs])
        needed = np.maximum(DISAGREEMENT, size / 2 * (count > 1))
        falls = ~(size - rest * np.sign(r[pairs]) < needed)
        found[0, pairs[falls]], found[1, pairs[falls]] = count, rest[falls]
        pairs = pairs[~falls & (n[pairs] >= 10 * (count + 1))]
    return found


def _units(columns: np.ndarray, measure: Measure) -> np.ndarray:
    units = measure.refit(columns)
    to_units(units, measure.centre)
    return units
