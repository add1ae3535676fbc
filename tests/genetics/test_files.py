"""Genotype files in and out, and what PLINK and LDSC make of the same."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import corrsieve as cs
from tests.genetics.panels import genotypes, loci, matrix_of, write_bed
from tests.search.support import forced

CALLS = genotypes(37, 30, 0.02)
VCF = """##fileformat=VCFv4.2
##contig=<ID=chrX>
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=DS,Number=1,Type=Float,Description="Dosage">
#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c d e
chrX 10 one A G . . . GT 0/0 0|1 1/1 ./. ./1
chrX 20 two A G,T . . . GT 0/2 1/2 2/2 0/0 0/1
chrX 30 . A G . . . GT 0 1 . 0/1 1/1
chrX 40 four A G . . . GT 0 1 1 . 0
chrX 50 five A G . . . GT:DS 0/0:0.05 0/1:1.05 1/1:1.95 0/0:0 0/1:1
""".replace(" ", "\t")
GAP = np.nan
IN_VCF = [
    [0, 1, 2, GAP, GAP],
    [1, 2, 2, 0, 1],
    [0, 2, GAP, 1, 2],
    [0, 2, 2, GAP, 0],
    [0, 1, 2, 0, 1],
]


@pytest.fixture
def bed(tmp_path):
    return write_bed(tmp_path / "in.bed", CALLS)


def values(path, **options):
    return cs.read_table(path, **options).load().values


def test_a_bed_set_is_read_in_place(bed):
    table = cs.read_table(bed)
    assert table.is_stored
    assert list(table.names) == table.names[:] == [f"s{i}" for i in range(30)]
    assert (table.names[-1], table.names[::-20], table.names[3:3]) == ("s29", ["s29", "s9"], [])
    assert (table.names[1], table.row_labels[2]) == ("s1", "p2")
    assert_array_equal(table.loci.bases, loci(30)[1])
    assert_array_equal(pickle.loads(pickle.dumps(table)).load().values, CALLS)
    assert_array_equal(table.values.read(slice(5, 22), slice(3, 9)), CALLS[5:22, 3:9])
    some = values(bed, observations=["p3", "p1?"], columns=["s2", "s7"])
    assert_array_equal(some, CALLS[np.ix_([3, *range(10, 20)], [2, 7])])
    assert_array_equal(values(bed, transpose=True), CALLS.T)


def test_lists_of_variants_and_people_may_be_saved_in_any_way(bed):
    for side in bed.with_suffix(".bim"), bed.with_suffix(".fam"):
        text = side.read_text().replace("\t", "  ").replace("s1 ", "é#1 ").replace("\n", " \r\n")
        side.write_bytes(f"\ufeff{text}\r\n".encode())
    table = cs.read_table(bed)
    assert (table.names[1], table.loci.chromosomes) == ("é#1", ("1", "2", "3"))


def without_lines(count):
    return lambda content: b"".join(content.splitlines(keepends=True)[:-count])


@pytest.mark.parametrize(
    ("ending", "damage", "message"),
    [
        (".bed", lambda content: content[:-7], "cut short"),
        (".bed", lambda content: b"", "cut short"),
        (".bed", lambda content: b"l\x1b\0" + content[3:], "sample-major"),
        (".bim", without_lines(1), "holds 30 variants, so it is cut short or in.bim does not"),
        (".bim", lambda content: content + b"1 s\n", "too few fields"),
        (".bim", lambda content: content.replace(b"\t1\t", b"\tone\t"), "in.bim: could not conv"),
        (".bim", lambda content: b"", "no variants"),
        (".fam", without_lines(2), "in.fam does not match"),
        (".fam", None, "in.fam must lie beside it"),
    ],
)
def test_a_set_that_does_not_fit_gets_one_line(command, bed, ending, damage, message):
    side = bed.with_suffix(ending)
    side.write_bytes(damage(side.read_bytes())) if damage else side.unlink()
    outcome = command("pairs", "in.bed")
    assert (outcome.status, outcome.err.count("\n")) == (1, 1)
    assert message in outcome.err


def test_a_lost_person_is_noticed_though_the_size_fits(tmp_path):
    fam = write_bed(tmp_path / "in.bed", CALLS[:36]).with_suffix(".fam")
    fam.write_bytes(without_lines(1)(fam.read_bytes()))
    with pytest.raises(cs.InputError, match="more people than the 35"):
        cs.read_table(tmp_path / "in.bed")


def test_a_replaced_file_is_an_error(bed):
    table = cs.read_table(bed)
    write_bed(bed, CALLS[:, :5])
    with pytest.raises(cs.InputError, match="changed or replaced"):
        cs.top_pairs(table)


@pytest.mark.parametrize("name", ["t.vcf", "t.vcf.gz"])
def test_vcf_counts_alternative_alleles(tmp_path, name):
    pytest.importorskip("cyvcf2")
    (tmp_path / name).write_bytes((gzip.compress if "gz" in name else bytes)(VCF.encode()))
    table = cs.read_table(tmp_path / name)
    assert_array_equal(table.load().values.T, IN_VCF)
    assert (table.names[2], table.row_labels) == ("chrX:30:A:G", [*"abcde"])
    assert "1 multi-allelic" in table.notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (VCF.replace("GT:DS", "DS").rsplit("DS", 1)[0] + "DS" + "\t1" * 5, "no GT field"),
        (VCF.replace("0|1", "0/1/1"), "more than two alleles"),
        (VCF[:-30], "cannot be read"),
        ("a,b\n1,2\n", "cannot be read"),
    ],
)
def test_vcf_that_has_no_calls_is_refused(tmp_path, content, message):
    pytest.importorskip("cyvcf2")
    (tmp_path / "t.vcf").write_text(content)
    with pytest.raises(cs.InputError, match=message):
        cs.read_table(tmp_path / "t.vcf")


def test_every_format_gives_the_same_table(bed, plink, tmp_path):
    pytest.importorskip("pgenlib"), pytest.importorskip("cyvcf2")
    plink("plink2", "--bfile in --make-pgen vzs --export bcf id-paste=iid --out other")
    for name in "other.pgen", "other.bcf":
        table = pickle.loads(pickle.dumps(cs.read_table(tmp_path / name)))
        assert_array_equal(table.load().values, CALLS)
        assert (table.names[3], table.row_labels[3], table.loci.codes[-1]) == ("s3", "p3", 2)
    whole = (tmp_path / "other.bcf").read_bytes()
    for lost in 28, 60:
        (tmp_path / "cut.bcf").write_bytes(whole[:-lost])
        with pytest.raises(cs.InputError, match="cut short"):
            cs.read_table(tmp_path / "cut.bcf")
    (tmp_path / "t.vcf").write_text(VCF.replace("chrX", "1"))
    plink("plink2", "--vcf t.vcf --vcf-half-call m --make-pgen --out t")
    assert_array_equal(values(tmp_path / "t.pgen").T, IN_VCF)
    psam = tmp_path / "t.psam"
    psam.write_bytes(without_lines(1)(psam.read_bytes()))
    with pytest.raises(cs.InputError, match=r"5 people, and t\.psam lists 4"):
        cs.read_table(tmp_path / "t.pgen")


def traits():
    """Thirty of the panel's people in another order, and a stranger."""
    rng = np.random.default_rng(1)
    rows = rng.permutation(37)[:30]
    frame = pd.DataFrame(rng.normal(size=(31, 2)), [*(f"p{i}" for i in rows), "x"], ["u", "v"])
    return rows, frame


def test_people_are_matched_by_id(bed, caplog):
    (rows, frame), options = traits(), {"min_overlap": 5}
    expected = cs.top_pairs(CALLS[rows], 20, against=frame.to_numpy()[:30], **options)
    assert_allclose(cs.top_pairs(bed, 20, against=frame, **options).r, expected.r)
    assert "matched 30 people by id; left out 7 of the first table and 1 of" in caplog.text
    assert_allclose(cs.top_pairs(frame, 20, against=bed, **options).r, expected.r)
    adjusted = cs.top_pairs(CALLS[rows], 20, control=frame.to_numpy()[:30], **options)
    assert_allclose(cs.top_pairs(bed, 20, control=frame, **options).r, adjusted.r)
    chosen = cs.drop_correlated(bed, 0.5, y=frame.u, prefer="target")
    by_position = frame.u.reindex([f"p{i}" for i in range(37)]).to_numpy()
    assert_array_equal(
        chosen.kept, cs.drop_correlated(bed, 0.5, y=by_position, prefer="target").kept
    )
    for index, message in (frame.index + "z", "share none"), (["p1"] * 31, "several rows"):
        with pytest.raises(cs.InputError, match=message):
            cs.top_pairs(bed, against=frame.set_axis(index))


def test_the_command_matches_people_in_plinks_covariate_files(command, bed):
    frame = traits()[1]
    frame.rename_axis("IID").assign(FID="0").reset_index()[["FID", "IID", "u", "v"]].to_csv(
        "traits.txt", sep=" ", index=False
    )
    outcome = command("pairs", "traits.txt", "--against", "in.bed")
    assert_allclose(outcome.frame.r, cs.top_pairs(frame, 20, against=bed).r)
    assert outcome.err.count("left out 1 of the first table and 7 of the second") == 1
    outcome = command("pairs", "in.bed", "--control-file", "traits.txt")
    assert_allclose(outcome.frame.r, cs.top_pairs(bed, 20, control=frame).r)


def test_drop_writes_what_plink_would_extract(command, bed, plink):
    pruning = "drop", "in.bed", "--r2", 0.2, "--exclude-observations", "p4"
    assert "within 1Mb" in command(*pruning, "-o", "out.bed").err
    assert command(*pruning, "-o", "out.prune.in").status == 0
    kept = cs.drop_correlated(cs.read_table(bed, exclude_observations="p4"), 0.2**0.5).kept
    assert Path("out.prune.in").read_text().split() == [f"s{i}" for i in kept]
    assert_array_equal(values("out.bed"), np.delete(CALLS, 4, axis=0)[:, kept])
    Path("gone").write_text("f4 p4\n")
    for program in "plink1.9 --keep-allele-order", "plink2":
        program, _, keep = program.partition(" ")
        plink(program, f"--bfile in --extract out.prune.in --remove gone --make-bed --out a {keep}")
        plink(program, f"--bfile out --make-bed --out b {keep}")
        for ending in ".bed", ".bim", ".fam":
            assert Path(f"a{ending}").read_bytes() == Path(f"b{ending}").read_bytes()


def test_a_refused_output_leaves_no_file(command, bed):
    pytest.importorskip("cyvcf2")
    Path("t.vcf").write_text(VCF)
    Path("twice").write_text("s\n" * 30)
    Path("link.fam").symlink_to("in.fam")
    before = sorted(Path().iterdir())
    for arguments, message in [
        ("t.vcf --above 1 --keep two -o out.bed", "several alternative alleles"),
        ("t.vcf --above 1 --keep chrX:30:A:G -o out.txt", "have no id"),
        ("in.bed --names twice -o out.txt", "both a kept and a dropped"),
        ("in.bed -o link.bed", "would change an input"),
        ("in.bed -o out.csv", "end its name in .bed"),
        ("in.bed --r2 0.2 --above 0.5", "only one of"),
        ("in.bed --missing 2", "no meaning"),
    ]:
        assert message in command("drop", *arguments.split()).err
    assert sorted(Path().iterdir()) == before


def test_clumping_keeps_the_lowest_p_value(command, bed):
    p = np.random.default_rng(0).random(30)
    lines = [f"  1 s{i} 7 {p[i]:.17g}" for i in range(28)][::-1]
    Path("gwas.assoc").write_text("\n".join([" CHR SNP BP P", *lines, "  1 s28 7 NA"]))
    outcome = command("drop", "in.bed", "--r2", 0.3, "--priority", "gwas.assoc", "-o", "out.txt")
    kept = cs.drop_correlated(bed, 0.3**0.5, prefer=np.r_[-p[:28], -2, -2]).kept
    assert Path("out.txt").read_text().split() == [f"s{i}" for i in kept]
    assert "no p-value for 2 columns" in outcome.err


@pytest.mark.parametrize("screen", [None, "integers"])
@pytest.mark.parametrize(
    ("name", "window"), [("r2_100kb", "100kb"), ("r2_default", 9), ("r2_interchr", "all")]
)
def test_pairs_equal_plinks(shared, name, window, screen):
    theirs = pd.read_csv(shared / f"reference/{name}.ld", sep=r"\s+")
    bed = shared / "reference/chr10_300.bed"
    ours = cs.pairs_above(bed, 0.2**0.5, window=window, **forced(screen)).to_pandas()
    both = ours.merge(theirs, "outer", left_on=["left", "right"], right_on=["SNP_A", "SNP_B"])
    assert_allclose(both.r**2, both.R2, atol=1e-6, equal_nan=False)
    assert_array_equal(both.right_position, both.BP_B)


@pytest.mark.parametrize("screen", [None, "integers"])
def test_scores_equal_ldscs(shared, screen):
    theirs = pd.read_csv(shared / "reference/ldsc_100kb.csv", index_col=0).L2
    options = {"window": "100kb", "adjusted": True, "gaps": "mean"} | forced(screen)
    ours = cs.redundancy(shared / "reference/chr10_300.bed", **options).to_pandas().c2
    assert_allclose(ours[:200].dropna(), theirs, rtol=1e-10)


def test_ld_scores_are_written_in_ldscs_columns(command, bed):
    assert "need --adjusted" in command("redundancy", "in.bed", "-o", "a.l2.ldscore.gz").err
    assert command("redundancy", "in.bed", "--adjusted", "-o", "a.l2.ldscore.gz").status == 0
    written, scored = pd.read_csv("a.l2.ldscore.gz", sep="\t"), matrix_of(CALLS)[0].diagonal() > 0
    assert list(written) == ["CHR", "SNP", "BP", "L2"]
    assert_allclose(written.L2, cs.redundancy(bed, adjusted=True).c2[scored], atol=1e-6)
    assert int(Path("a.l2.M").read_text()) == scored.sum()
    assert int(Path("a.l2.M_5_50").read_text()) == (abs(np.nanmean(CALLS, 0) - 1) < 0.9).sum()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_workers_read_their_own_variants(tmp_path):
    distributed = pytest.importorskip("distributed")
    bed = write_bed(tmp_path / "in.bed", genotypes(50, 200, 0.02), loci(200, shuffled=True))
    settings = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    settings |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "processes": False}
    options = {"window": "9kb"} | forced("integers", shard_width=60, block_width=40)
    with distributed.LocalCluster(n_workers=2, **settings) as local, local.get_client() as client:
        for function, field in (
            (cs.neighbors, "r"),
            (cs.redundancy, "c2"),
            (cs.drop_correlated, "r"),
        ):
            there, here = function(bed, client=client, **options), function(bed, window="9kb")
            assert_allclose(getattr(there, field), getattr(here, field), rtol=1e-12)
