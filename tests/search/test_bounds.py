"""No bound falls below the true value."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import CLOSED, LAST_PARTNER, grade
from corrsieve.engine.routes import Route
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sieve.band import Strips, may_meet
from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.layout import Layout
from corrsieve.engine.screens.sieve.sweep import Index
from corrsieve.queries.request import Request
from tests.oracle import ranked_pairs
from tests.search.support import ALL_METHODS, KINDS, forced, make_table


class Recorder(Collector):
    """Keeps its bars where they are, and all that it is offered."""

    directed = True

    def _is_due(self):
        return False


@settings(max_examples=150)
@given(
    kind=st.sampled_from(list(KINDS)),
    n_rows=st.integers(10, 400),
    seed=st.integers(0, 999),
    gaps=st.sampled_from([0, 0, 0.01, 0.2]),
    method=st.sampled_from(ALL_METHODS),
    skew=st.sampled_from([0, 0.3, 3]),
    covariates=st.sampled_from([0, 0, 1, 4]),
    choice=st.sampled_from(["whole", "whole mixed", "16 folded", "80 mixed", "4 principal"]),
)
def test_a_pair_exactly_on_its_bar_gets_through(
    kind, n_rows, seed, gaps, method, skew, covariates, choice
):
    table = make_table(kind, (n_rows, 40), seed, gaps)
    measure = {"method": method, "min_overlap": 3}
    if skew and method in ("pearson", "cosine"):
        measure["sample_weight"] = np.random.default_rng(seed).exponential(size=n_rows) ** skew
    if covariates and method != "cosine":
        measure["control"] = make_table("counts", (n_rows, covariates), seed)
    truth = {pair[1:3]: pair[3] for pair in ranked_pairs(table, **measure)}
    request = Request(table, measure | {"min_nonzero": 1} | forced("sieve", bridges=choice))
    sieve = Route("sieve", 40).open(request.sources, request.job)
    # Each column's bar is the strength of one pair, so that no other bar helps that pair through.
    wanted = [pair for pair in zip(range(20), range(20, 40), strict=True) if pair in truth]
    recorder = Recorder(0, np.full(40, CLOSED))
    for pair in wanted:
        recorder.bars[pair[0]] = grade(abs(truth[pair]) - 1e-12, LAST_PARTNER)
    sieve.scan(Scope.of(request.sources, None).among(sieve.verdicts == 0), recorder, lambda _: None)
    offered = recorder._take()
    pairs = list(zip(offered.left.tolist(), offered.right.tolist(), strict=True))
    assert set(wanted) <= set(pairs)
    for pair, r, radius in zip(pairs, offered.r, offered.radius, strict=True):
        assert abs(truth.get(pair, r) - r) <= radius


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "extreme scales"])
@pytest.mark.parametrize("n_rows", [2, 3, 4, 5, 30])
def test_strips_meet_at_the_bar_of_their_strongest_pair(kind, n_rows):
    table = make_table(kind, (n_rows, 4000))
    request = Request(table, {"n_jobs": 1})
    draft = Draft(request.sources, request.job, Layout.of(request.sources, request.job))
    scope = Scope.of(request.sources, None).among(draft.verdicts == 0)
    index = Index.of(draft, scope)
    strips = Strips(draft, scope.left, index.angles, index.gaps, scope)
    columns = table[:, strips.ids.ravel()]
    columns = columns - columns.mean(axis=0)
    columns /= np.linalg.norm(columns, axis=0)
    for at, own in enumerate(np.split(columns, len(strips), axis=1)):
        strongest = abs(columns.T @ own).reshape(len(strips), -1).max(axis=1)
        bars, closed = grade(strongest - 1e-12, LAST_PARTNER), np.array([CLOSED])
        assert may_meet(strips, slice(at, at + 1), closed, strips, slice(None), bars).all()
