"""The real kernels, through the public functions, against the oracle and the CPU."""

from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import corrsieve as cs
from corrsieve.engine.screens.gpu.card import Card
from corrsieve.engine.tuning import Tuning
from corrsieve.queries.searching.forecast import sample_best
from corrsieve.queries.searching.search import Search
from tests.gpu.support import DEVICE, KERNEL, assert_same, lying_on_card, needs_card, torch
from tests.measures.agreement import assert_agrees
from tests.search.support import KINDS, assert_searches_agree, make_table

CUDA = {"device": "cuda"}


def assert_as_on_cpu(search, data, *arguments, **options):
    assert_same(search(data, *arguments, **options | CUDA), search(data, *arguments, **options))


@pytest.mark.parametrize(
    ("kind", "method", "sign"),
    list(
        zip(
            KINDS,
            ["pearson", "bicor", "spearman", "cosine", "pearson", "cosine", "pearson", "pearson"],
            ["both", "negative", "positive", "both", "negative", "positive", "both", "both"],
            strict=False,
        )
    ),
)
def test_every_kind_of_table(kind, method, sign):
    assert_searches_agree(make_table(kind, (24, 40)), method=method, sign=sign, **CUDA)


def test_several_tiles_and_steps():
    assert_searches_agree(make_table("factors", (140, 270)), **CUDA)


def test_against_another_table():
    table = make_table("gaussian", (20, 290))
    assert_searches_agree(table[:, :140], table[:, 140:], sign="negative", **CUDA)


def test_windows():
    table = make_table("factors", (20, 400))
    assert_searches_agree(table[:, :140], window=3, **CUDA)
    rng = np.random.default_rng(0)
    loci = pd.DataFrame({"chromosome": rng.integers(1, 3, 400), "position": rng.permutation(400)})
    assert_as_on_cpu(cs.neighbors, table, 2, window="9bp", loci=loci)
    sides = {"against": table[:, 200:], "loci": loci[:200], "against_loci": loci[200:]}
    assert_as_on_cpu(cs.pairs_above, table[:, :200], 0.7, window="30bp", **sides)


def test_weights_covariates_and_filled_gaps():
    table, rng = make_table("factors", (30, 50)), np.random.default_rng(1)
    meaning = {"sample_weight": rng.integers(4, size=30) / 2, "control": rng.random((30, 2))}
    assert_agrees(table, table, meaning, **meaning, **CUDA)
    assert_as_on_cpu(cs.top_pairs, make_table("factors", (30, 50), gaps=0.1), 9, gaps="mean")


def test_only_columns_with_gaps_go_to_the_cpu():
    table = make_table("near copies", (30, 70))
    table[3:6, 1::5] = table[:, 7] = np.nan
    table[1:, 8] = np.inf
    assert_searches_agree(table, **CUDA)
    assert_searches_agree(table[:, :30], table[:, 30:], method="spearman", **CUDA)
    found, expected = cs.top_pairs(table, **CUDA), cs.top_pairs(table, tuning=Tuning("sieve"))
    assert_same(found, expected, f"{KERNEL}, {expected.stats['kernel']}")
    table[0] = np.nan
    assert cs.top_pairs(table, **CUDA).stats["kernel"] == expected.stats["kernel"]


def test_what_a_card_cannot_serve_runs_on_the_cpu():
    table = make_table("counts", (30, 40))
    for data, method in (sparse.csc_array(table), "pearson"), (table, "kendall"):
        expected = cs.top_pairs(data, method=method)
        assert_same(cs.top_pairs(data, method=method, **CUDA), expected, expected.stats["kernel"])


def test_the_same_columns_are_skipped():
    table = make_table("gaussian", (120, 12))
    table[:, :5] = 0, 0.1, np.nan, 2, 0
    table[:2, 3:5], table[:, 5] = 7, np.arange(120) // 60
    for options in {}, {"method": "cosine", "min_nonzero": 3}, {"control": table[:, 6:7]}:
        assert len(cs.top_pairs(table, **options).skipped) >= 3
        assert_as_on_cpu(cs.top_pairs, table, **options)


@pytest.mark.parametrize("dtype", ["bool", "uint16", ">f4", "float16", "int64"])
def test_any_type_and_layout(dtype):
    table = make_table("counts", (40, 30)).astype(dtype)
    table += np.array(2**62 * (dtype == "int64")).astype(dtype)
    table.flags.writeable = False
    assert_as_on_cpu(cs.top_pairs, table[::-1, ::-2])


def test_the_ends_of_float64():
    table = make_table("gaussian", (9, 6))
    table /= abs(table).max(axis=0)
    assert_as_on_cpu(cs.top_pairs, table * [1.7e308, 1e308, 1, 1e-307, 1e-315, 1e-320], 15)


def test_a_stored_table_goes_through_in_parts(tmp_path):
    table = make_table("near copies", (20, 90))
    np.save(tmp_path / "table.npy", table)
    stored = np.load(tmp_path / "table.npy", mmap_mode="r")
    assert_searches_agree(table, store=lambda _: stored, tuning=Tuning(task_width=60), **CUDA)


def test_a_table_larger_than_the_room(monkeypatch):
    from corrsieve.engine.screens.gpu import screen

    monkeypatch.setattr(screen, "Sweep", sweep := Mock(wraps=screen.Sweep))
    table = make_table("factors", (1500, 800)).astype(np.float32)
    assert_as_on_cpu(cs.pairs_above, table, 0.99, window=2, max_memory="20MB")
    assert max(call.args[0].values.nbytes for call in sweep.call_args_list) < 8 * table.size


def test_more_survivors_than_the_list_holds():
    """With so little memory the list has room for one tile, and the quota stays on the host."""
    table = make_table("gaussian", (10, 385))
    found = cs.iter_pairs_above(table, 0.01, max_memory="17MB", **CUDA)
    pairs = sorted(pair for batch in found for pair in zip(batch.left, batch.right, strict=True))
    assert pairs == sorted(map(tuple, np.argwhere(np.triu(abs(np.corrcoef(table.T)) >= 0.01, 1))))
    assert_as_on_cpu(cs.neighbors, table[:, :200], 120, max_memory="17MB")


def test_ties_among_many_copies():
    table = np.tile(make_table("gaussian", (8, 2)), 80)
    assert_as_on_cpu(cs.top_pairs, table, 100)
    assert_as_on_cpu(cs.neighbors, table, 3)


def test_significance_dropping_groups_and_estimators():
    table = make_table("factors", (40, 30))
    assert_as_on_cpu(cs.significant_pairs, table, 0.01)
    for run in (
        lambda **on: cs.drop_correlated(table, 0.8, **on).support,
        lambda **on: cs.groups(table, 0.8, linkage="single", **on).labels,
        lambda **on: cs.DropCorrelated(0.8, **on).fit(table).support_,
        lambda **on: cs.SelectByCorrelation(3, **on).fit(table, table[:, 0]).selected_,
        lambda **on: cs.NeighborsTransformer(3, **on).fit_transform(table).indices,
    ):
        np.testing.assert_array_equal(run(**CUDA), run())


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_a_tensor_is_used_where_it_lies(dtype, monkeypatch):
    from corrsieve.tables.tensors import TensorMatrix

    table = torch.as_tensor(make_table("factors", (120, 40)), dtype=dtype).double().numpy()
    original, data, crossed = table.copy(), lying_on_card(table, dtype), []
    read = TensorMatrix.read

    def counted(*arguments):
        crossed.append(read(*arguments))
        return crossed[-1]

    monkeypatch.setattr(TensorMatrix, "read", counted)
    for options in {}, {"tuning": Tuning(task_width=30)}, {"sample_weight": np.arange(120) % 2}:
        found = cs.top_pairs(data, test="t", **options)
        assert not sum(block.size for block in crossed)
        assert_same(found, cs.top_pairs(original, **options))
    assert_same(cs.top_pairs(data, method="bicor"), cs.top_pairs(original, method="bicor"))
    assert_same(cs.top_pairs(data, device="cpu"), cs.top_pairs(original), "blas")
    np.testing.assert_allclose(cs.redundancy(data).c2, cs.redundancy(original).c2)
    np.testing.assert_array_equal(table, original)


def test_no_tensor_strays_between_host_and_card(monkeypatch):
    """The interpreter has one memory, where these two mistakes would otherwise go unseen."""
    table = make_table("factors", (20, 30))
    monkeypatch.setattr(torch.Tensor, "__array__", lambda *_: pytest.fail("NumPy got a tensor"))
    with torch.device("meta"):
        assert_as_on_cpu(cs.neighbors, table, 2, window=9)
        assert_as_on_cpu(cs.top_pairs, table, 2)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_dask_workers_use_their_cards_and_the_caller_needs_none(monkeypatch):
    distributed = pytest.importorskip("distributed")
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    settings |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    table = make_table("factors", (20, 90))
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster,
        distributed.Client(cluster) as client,
    ):
        options = {"client": client, "tuning": Tuning(shard_width=60)}
        monkeypatch.setattr(Card, "named", lambda name: pytest.fail("the caller sought a card"))
        found = cs.neighbors(lying_on_card(table), 3, **options, **CUDA)
        request = Search(table, options | CUDA)
        assert len(sample_best(request, 0.5, 7).strengths) == 7
    assert_same(found, cs.neighbors(table, 3))


@needs_card
@pytest.mark.parametrize("shape", [(256, 60_000), (3000, 9000), (70_000, 300)])
def test_large_tables(shape):
    table = make_table("gaussian", shape).astype(np.float32)
    assert_as_on_cpu(cs.top_pairs, table, 5000)
    assert_as_on_cpu(cs.neighbors, table, 10, max_memory="400MB")
    assert_as_on_cpu(cs.pairs_above, table, 3.5 / shape[0] ** 0.5, sign="negative")


@needs_card
def test_offsets_beyond_int32():
    """The last columns lie past 2**31 codes and units."""
    if torch.cuda.mem_get_info()[0] < 60e9:
        pytest.skip("needs 60 GB on the card")
    table = torch.randn(4096, 530_000, device=DEVICE, dtype=torch.float16)
    table[:, -1] = -table[:, -2]
    found = cs.pairs_above(table, 0.5, window=1000, max_memory="60GB")
    assert [*found] == [(529_998, 529_999, -1)]


@needs_card
def test_a_tensor_from_another_stream():
    table = make_table("factors", (100, 2000))
    with torch.cuda.stream(torch.cuda.Stream()):
        [found] = cs.iter_pairs_above(lying_on_card(table) * 2, 0.99)
    assert_same(found, cs.pairs_above(table, 0.99))


def test_calls_in_an_array_go_to_the_card_unpacked():
    table = np.random.default_rng(0).integers(3, size=(30, 512)).astype(np.int8)
    assert_as_on_cpu(cs.pairs_above, table, 0.5, window=5, tuning=Tuning(small_values=0))
