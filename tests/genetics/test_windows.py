"""Windows along chromosomes, on every screen."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import corrsieve as cs
from corrsieve.engine.scope import Scope
from tests.genetics.panels import genotypes, loci, matrix_of, packed, within
from tests.oracle import ranked_pairs
from tests.scores.brute import assert_scores
from tests.search.support import assert_pairs, forced

CALLS = genotypes(40, 90, 0.02)
EVERY = {"min_overlap": 3, "min_nonzero": 1}
STORES = {"blas": np.asarray, "sieve": np.asarray, "sparse": sparse.csc_array, "integers": packed}


def inside(near, directed=False):
    return [p for p in ranked_pairs(CALLS, min_overlap=3, directed=directed) if near[p[1], p[2]]]


@pytest.mark.parametrize("cut", [{}, {"shard_width": 24}, {"task_width": 24, "tile": 8}])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("screen", STORES)
def test_a_distance_is_inclusive_and_on_one_chromosome(screen, shuffled, cut):
    places, data = loci(90, shuffled), STORES[screen](CALLS)
    near = within(places, 6000)
    options = EVERY | {"window": "6kb", "loci": places} | forced(screen, **cut)
    assert_pairs(cs.pairs_above(data, 0, **options), inside(near))
    assert_pairs(cs.top_pairs(data, 3, **options), inside(near)[:3])
    firsts = {pair[1]: pair for pair in inside(near, directed=True)[::-1]}
    expected = sorted(firsts.values(), key=lambda pair: (-pair[0], pair[1]))
    assert_pairs(cs.neighbors(data, 1, **options), expected)


def test_ties_go_by_column_however_the_loci_lie():
    copies, places = CALLS[:, [1] * 90], loci(90, shuffled=True)
    expected = np.argwhere(np.triu(within(places, 20_000), 1))[:12]
    found = cs.top_pairs(copies, 12, window="20kb", loci=places, **forced("blas", shard_width=20))
    np.testing.assert_array_equal(np.c_[found.left, found.right], expected)


def test_counts_and_chromosomes():
    places = loci(90)
    same, apart = within(places, np.inf), abs(np.arange(90)[:, None] - np.arange(90))
    for window, near in ("chromosome", same), (4, same & (apart <= 4)), ("all", apart >= 0):
        assert_pairs(cs.pairs_above(CALLS, 0, window=window, loci=places, **EVERY), inside(near))


def test_the_work_grows_with_the_window_when_loci_are_shuffled():
    places = np.random.default_rng(0).permutation(100_000)
    pieces = Scope(np.arange(100_000), None, places, 50).cut(2000)
    assert sum(len(piece.ids) for piece in pieces) < 120_000
    assert sum(piece.pairs for piece in pieces) == 50 * 100_000 - 25 * 51


def test_scores_default_to_a_megabase_and_say_so(caplog):
    chromosomes, positions = loci(90, shuffled=True)
    places = chromosomes, 100 * positions
    r, n = matrix_of(CALLS)
    r[~within(places, 1e6)] = np.nan
    assert_scores(cs.redundancy(CALLS, loci=places, min_overlap=3, **forced(None, tile=16)), r, n)
    assert caplog.text.count("within 1Mb") == 1
    assert cs.top_pairs(CALLS, loci=places).stats["pairs"] == cs.top_pairs(CALLS).stats["pairs"]


def test_two_tables_meet_whatever_they_call_their_chromosomes():
    genes = {"chromosome": ["chr2", "chrX", "chr7"], "position": [100, 100, 100]}
    snps = [2, 2, 23, 1], [1100, 1101, 5, 100]
    options = {"against": CALLS[:, 10:14], "loci": genes, "against_loci": snps, "window": "1kb"}
    found = cs.pairs_above(CALLS[:, :3], 0, **options).to_pandas().sort_values("left")
    shown = ["left", "right", "left_chromosome", "right_chromosome", "right_position"]
    assert found[shown].to_numpy().tolist() == [[0, 0, "chr2", "2", 1100], [1, 2, "chrX", "23", 5]]


def test_unplaced_variants_have_no_partners():
    found = cs.pairs_above(CALLS[:, :5], 0, window="1Mb", loci=([0, 0, 1, 1, 1], [5, 5, 5, 6, -5]))
    assert [pair[:2] for pair in found] == [(2, 3)]


@pytest.mark.parametrize(
    "text",
    [
        "c 1 900\na 1 100\nb 2 100\nz 1 1\n",
        "\ufeffgeneid;chr;left;right\r\nc;1;900;950\r\na;1;100;120\r\nb;2;100;101\r\n",
        "# made by hand\n#CHROM\tPOS\tID\n1\t900\tc\n1\t1e2\ta\n\n2\t100\tb\n1\t900\tc\n",
        "Our genes\n\n,gene,TSS,chr\n,c,900,1\n,a,100,1\n,b,100,2\n",
        "what,where,when\nc,1,900\na,1,100\nb,2,100\n",
    ],
)
def test_loci_go_by_name(tmp_path, text):
    table = pd.DataFrame(CALLS[:, :3], columns=[*"abc"]).assign(note="text")
    (tmp_path / "loci.txt").write_bytes(text.encode())
    frame = pd.DataFrame({"chr": [1, 1, 2], "BP": [900, 100, 100]}, index=[*"cab"])
    for given in tmp_path / "loci.txt", frame, frame.rename_axis("SNP").reset_index():
        assert [pair[:2] for pair in cs.pairs_above(table, 0, window="0.8kb", loci=given)] == [
            (0, 2)
        ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"window": "250kb"}, "needs a chromosome and a position"),
        ({"window": "chromosome"}, "needs a chromosome and a position"),
        ({"window": "5 miles"}, "a distance such as"),
        ({"window": 2.5}, "a distance such as"),
        ({"loci": ([1, 1], [1, 2])}, "2 loci for 3 columns"),
        ({"loci": ([1, 1, 1], [1, 2, 2.5])}, "whole numbers of bases"),
        ({"loci": [1, 2, 3]}, "loci must be"),
        ({"loci": ([1, None, 1], [1, 2, 3]), "window": "1kb"}, "1 have none, such as 1"),
        ({"against_loci": ([1], [1])}, "was not given"),
        ({"loci": loci(3), "against": CALLS, "window": "1kb"}, "give against_loci"),
    ],
)
def test_what_cannot_be_placed_is_refused(options, message):
    with pytest.raises(cs.InputError, match=message):
        cs.top_pairs(CALLS[:, :3], **options)
