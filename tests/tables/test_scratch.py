"""Files that do not fit go through a scratch file, and give what they give when read whole."""

import gzip
import pickle
import signal
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import corrsieve as cs
from corrsieve.files import InputFile
from corrsieve.files.options import ReadOptions
from corrsieve.tables.storage import ALL, read_block
from tests.processes import run, start

RNG = np.random.default_rng(0)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@dataclass
class Cramped(ReadOptions):
    """As if a file of a megabyte or two were too large, which no real budget makes it."""

    def __post_init__(self):
        super().__post_init__()
        self.max_memory = "1MB"

    def has_room(self, needed):
        return needed < 500_000

    def require_room(self, needed, what, advice=""):
        if what.endswith("B"):  # The size of the whole file.
            super().require_room(needed, what, advice)


def outcome(path, options):
    try:
        return InputFile(path, options).table()
    except cs.InputError as error:
        return str(error)


def assert_same(path, **options):
    whole, long = outcome(path, ReadOptions(**options)), outcome(path, Cramped(**options))
    if isinstance(whole, str):
        assert long == whole
        return whole
    assert long.is_stored
    assert not whole.is_stored
    assert_array_equal(long.load().values, read_block(whole.values, ALL, ALL), strict=True)
    assert_array_equal(long.positions, whole.positions)
    for name in ("names", "row_labels", "skipped", "notes"):
        assert_array_equal(getattr(long, name), getattr(whole, name))
    exact = [{c: v.tolist() for c, v in t.large_integers.items()} for t in (long, whole)]
    assert exact[0] == exact[1]
    return long


def lines(n_rows=4000, width=24):
    cells = RNG.integers(1000, 99_999, (n_rows, width)).astype(str).tolist()
    return [["id", *(f"c{i}" for i in range(width))]] + [
        [f"s{i}", *row] for i, row in enumerate(cells)
    ]


def late(*cells):
    def change(rows):
        rows[-9][3 : 3 + len(cells)] = cells

    return change


def in_every_row(cell):
    def change(rows):
        for number, row in enumerate(rows[1:]):
            row[2] = cell(number)

    return change


CHANGES = {
    "plain": lambda rows: None,
    "late fraction and gap": late("1.5", "NA"),
    "late text": late("oops"),
    "late thousands": late('"1,234.5"'),
    "late large integer": late(str(2**60 + 1), "0.5"),
    "only large integers": in_every_row(lambda row: str(2**60 + row)),
    "dates": in_every_row(lambda row: "2020-01-02" if row < 3500 else ""),
    "numbers then text": in_every_row(lambda row: "word" if row > 1900 else "7"),
    "lines in quotes": in_every_row(lambda row: f'"a\nb\nc\nd {row}"'),
    "total": lambda rows: rows.append(["Total", *rows[5][1:]]),
    "repeated header": lambda rows: rows.insert(3000, rows[0]),
    "long row": lambda rows: rows[3500].append("5"),
    "accent": lambda rows: rows[3900].__setitem__(0, "é"),
    "numbered rows": lambda rows: [r.__setitem__(0, str(i or "")) for i, r in enumerate(rows)],
}


def write(path, rows, ending="\n"):
    text = "".join(",".join(row) + ending for row in rows).encode("cp1252")
    path.write_bytes(gzip.compress(text, 1) if path.suffix == ".gz" else text)
    return path


@pytest.mark.parametrize("change", CHANGES)
def test_long_text_is_read_as_short_text_is(tmp_path, change):
    CHANGES[change](rows := lines())
    found = assert_same(write(tmp_path / "t.csv", rows))
    assert isinstance(found, str) == (change in ("late text", "long row"))


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("options", [{}, {"transpose": True, "missing": [1234]}])
def test_wide_text(tmp_path, ending, options):
    late("1234")(rows := lines(150, 700))
    table = assert_same(write(tmp_path / "t.csv", rows, ending), **options)
    assert_array_equal(pickle.loads(pickle.dumps(table)).values, table.load().values)


def test_a_worker_is_sent_only_its_own_columns(tmp_path):
    table = assert_same(write(tmp_path / "t.csv", lines())).select([2, 9])
    sent = pickle.dumps(table.values)
    assert len(sent) < 3 * 8 * table.n_rows
    assert_array_equal(pickle.loads(sent).read(ALL, ALL), table.load().values)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_array])
@pytest.mark.parametrize("layer", [None, "more"])
def test_large_anndata(tmp_path, form, layer):
    import anndata

    values = RNG.standard_normal((1500, 800), np.float32) * (RNG.random((1500, 800)) < 0.6)
    values[:3] = values[-3:] = values[:, :2] = 0
    data = anndata.AnnData(form(values), layers={"more": form(2 * values)})
    data.write_h5ad(tmp_path / "t.h5ad")
    matrix = assert_same(tmp_path / "t.h5ad", sheet=layer).values
    block = slice(700, 1400), slice(300, 790)
    assert_array_equal(matrix.read(*block), (2 if layer else 1) * values[block])


@on_linux
def test_a_killed_process_leaves_no_scratch_file(tmp_path):
    program = """
import os, signal, numpy as np
from corrsieve.tables.scratch import ScratchMatrix
matrix = ScratchMatrix.of(np.ones((100, 100)))
print(*[os.path.realpath(f"/proc/self/fd/{n}") for n in os.listdir("/proc/self/fd")], flush=True)
os.kill(os.getpid(), signal.SIGKILL)
"""
    process = start(program, TMPDIR=tmp_path)
    assert str(tmp_path) in process.communicate()[0]
    assert process.returncode == -signal.SIGKILL
    assert not list(tmp_path.iterdir())


SEARCH = """
import re, sys, numpy as np, corrsieve as cs
path, budget = sys.argv[1], 60_000_000
status = lambda: open("/proc/self/status").read()
size = lambda name: 1024 * int(re.search(name + r":\\s*(\\d+)", status())[1])
data, warm = path, np.random.default_rng(0).standard_normal((300, 3000), np.float32)
cs.top_pairs(warm, 5)
if path.endswith("h5ad"):
    import anndata
    data = anndata.read_h5ad(path, backed="r")
if path.endswith("csv"):
    cs.read_table(sys.argv[2])
open("/proc/self/clear_refs", "w").write("5")
before = size("VmRSS")
found = cs.top_pairs(data, 5, max_memory=budget, n_jobs=2)
assert size("VmHWM") - before < budget, size("VmHWM") - before
print(sorted(zip(found.left.tolist(), found.right.tolist())))
"""


@on_linux
@pytest.mark.parametrize("name", ["rows.npy", "columns.npy", "t.csv", "dense.h5ad", "sparse.h5ad"])
def test_a_search_keeps_to_its_budget(tmp_path, name):
    path, small = tmp_path / name, write(tmp_path / "small.csv", lines(20))
    values = RNG.integers(3, 10, (4000, 6000), np.uint8)
    planted = [(column, 5999 - 7 * column) for column in range(5)]
    for left, right in planted:
        values[100:, right] = values[100:, left]
    if path.suffix == ".npy":
        np.save(path, values.astype("f4", order="C" if name == "rows.npy" else "F"))
    elif path.suffix == ".csv":
        text = np.full((4000, 12_000), ord(","), np.uint8)
        text[:, ::2], text[:, -1] = values + ord("0"), ord("\n")
        path.write_bytes(",".join(f"c{i}" for i in range(6000)).encode() + b"\n" + text.tobytes())
    else:
        import anndata

        kept = sparse.csr_array(values * (values > 7)) if name == "sparse.h5ad" else values
        anndata.AnnData(kept.astype("f4")).write_h5ad(path)
    assert run(SEARCH, path, small)[0] == str(planted)
