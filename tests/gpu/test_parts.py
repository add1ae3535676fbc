"""The bound, the tiling and the kernels, each by itself."""

import pickle
from ast import literal_eval
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest

from tests.gpu.support import DEVICE, INTERPRETED, lying_on_card, torch, triton

# isort: split
import corrsieve as cs
from corrsieve.engine.grades import CLOSED, LAST_PARTNER, OPEN, grade, strength_of
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.gpu import kernels, trial
from corrsieve.engine.screens.gpu.card import Card
from corrsieve.engine.screens.gpu.selection import grades_of
from corrsieve.engine.screens.gpu.sketches import Sketches
from corrsieve.engine.screens.gpu.tiling import Tiling
from corrsieve.engine.screens.gpu.units import Units
from corrsieve.queries.searching.search import Search
from corrsieve.tables.containers import from_container
from corrsieve.tables.storage import held
from corrsieve.tables.tensors import card_of
from tests import processes
from tests.search.support import KINDS, make_table


def sketches_of(table, padding=0):
    search, ids = Search(table, {"method": "cosine"}), np.arange(table.shape[1])
    units = Units(search.sources, ids, search.job, Card.named("cuda"), slab=7)
    return units, Sketches(units, units.ids, units.ids >= len(ids) - padding)


def resonant(n_rows, width):
    """Columns that the map turns into single spikes, which are clipped as badly as can be."""
    signs, rows = np.random.default_rng(0).choice([-1.0, 1.0], n_rows), np.arange(n_rows)[:, None]
    waves = np.cos(2 * np.pi * rows * (np.arange(width) % 5) / n_rows) * signs[:, None]
    return waves + make_table("gaussian", (n_rows, width)) * np.geomspace(1e-3, 1, width)


@pytest.mark.parametrize("kind", [*KINDS, "resonant"])
@pytest.mark.parametrize("n_rows", [2, 128, 1000])
def test_no_pair_that_reaches_its_bar_is_ruled_out(kind, n_rows):
    table = resonant(n_rows, 40) if kind == "resonant" else make_table(kind, (n_rows, 40))
    units, sketches = sketches_of(table)
    vectors, codes = units.values.cpu().numpy(), sketches.codes.cpu().numpy().astype(np.int64)
    r, products = vectors @ vectors.T, codes @ codes.T
    for sign in 0, 1, -1:
        strengths = strength_of(r, sign)
        for least in np.quantile(strengths, np.linspace(0, 1, 40), method="nearest"):
            bars = torch.full((40,), int(grade(least, LAST_PARTNER)), device=DEVICE)
            slacks, levels = (each.cpu().numpy() for each in sketches.limits(bars))
            passes = strength_of(products, sign) + slacks + slacks[:, None] >= levels
            assert passes[strengths >= least].all()


def test_the_bound_is_tight_and_fits_int32():
    _, sketches = sketches_of(make_table("gaussian", (256, 200)))
    for strength, most in (0.3, 0.011), (0.98, 0.0035):
        slacks, _ = sketches.limits(torch.full((200,), int(grade(strength, 0)), device=DEVICE))
        assert slacks.double().mean() / sketches.scale**2 < most
    for table in resonant(1 << 17, 4), make_table("gaussian", (1 << 17, 4)):
        _, sketches = sketches_of(table, padding=1)
        bars = torch.tensor([OPEN, OPEN, CLOSED, OPEN], device=DEVICE)
        slacks, levels = (each.long() for each in sketches.limits(bars))
        product = int(sketches.codes.long().square().sum(1).max())
        assert product + 2 * slacks.max() < levels[2]
        assert -(2**31) < 2 * slacks[3] - product < slacks[3] + slacks.max() + product < levels[0]


def test_grades_are_those_of_the_host():
    strengths = np.r_[-1.5, -1, 0, 0.5e-12, 1.5e-12, 1, 2, np.random.default_rng(0).random(93)]
    partners = np.arange(100) * 100_000
    found = grades_of(*(torch.as_tensor(each, device=DEVICE) for each in (strengths, partners)))
    assert found.tolist() == grade(strengths, partners).tolist()


@pytest.mark.parametrize("window", [None, 0, 40, 5000])
@pytest.mark.parametrize("split", [None, 1, 4500])
def test_tiles_meet_each_pair_once(window, split):
    ids, places = np.arange(5000), np.random.default_rng(0).integers(20_000, size=5000)
    scope = Scope(ids[:split], ids[split:] if split else None, places, window)
    tiling, met, pairs = Tiling(scope), Counter(), 0
    blocks = [piece for block in tiling.blocks(depth=1 << 14) for piece in block.cut(3)]
    assert sum(map(tiling.share, blocks)) == pytest.approx(1)
    for own, step in ((t, s) for tiles, steps in blocks for t in tiles for s in steps):
        if step < tiling.counts[own]:
            met[own, tiling.starts[own] + (step + tiling.turn * own) % tiling.counts[own]] += 1
    assert set(met.values()) <= {1}
    slots = np.arange(len(tiling.ids)).reshape(-1, kernels.TILE)
    for tiles in met:
        left, right = (slots[tile][~tiling.padding[slots[tile]]] for tile in tiles)
        allowed = scope.allows(tiling.ids[left][:, None], tiling.ids[right])
        pairs += np.count_nonzero(allowed & (left[:, None] < right))
    assert pairs == scope.pairs


@pytest.mark.parametrize("spare", [0, -1, -200])
def test_the_list_of_survivors_is_never_overrun(spare):
    codes = np.random.default_rng(0).integers(-127, 128, (256, 128), np.int8)
    level, products = 140_000, codes[:128].astype(int) @ codes.T.astype(int)
    expected = np.argwhere(products >= level).tolist()
    capacity = len(expected) + spare
    lefts, rights = (torch.full((2000,), -1, dtype=torch.int32, device=DEVICE) for _ in range(2))
    total = torch.zeros(1, dtype=torch.int64, device=DEVICE)
    slacks, levels, starts, counts = (
        torch.tensor(each, dtype=torch.int32, device=DEVICE)
        for each in ([0] * 256, [level] * 256, [0], [2])
    )
    arguments = torch.as_tensor(codes, device=DEVICE), slacks, levels, lefts, rights, total
    arguments += capacity, starts, counts, 0, 0, 0, 3
    kernels.launch(kernels.scan_tiles, 3, *arguments, DEPTH=128, SIGN=1, **kernels.SCAN_SHAPE)
    assert int(total) == len(expected)
    listed = torch.stack([lefts, rights], 1)
    assert (listed[capacity:] == -1).all()
    assert (sorted(listed[:capacity].tolist()) == expected) == (spare == 0)


def test_the_check_in_the_shape_that_a_card_runs():
    rng, shape = np.random.default_rng(0), kernels.CHECK_SHAPE
    vectors, (left, right) = rng.standard_normal((9, 70)), rng.integers(9, size=(2, 40))
    r = torch.full((64,), 7.0, dtype=torch.float64, device=DEVICE)
    arguments = (torch.as_tensor(each, device=DEVICE) for each in (vectors, left, right))
    kernels.launch(kernels.check_pairs, -(-40 // shape["PAIRS"]), *arguments, r, 40, 70, **shape)
    expected = np.r_[np.vecdot(vectors[left], vectors[right]), [7] * 24]
    np.testing.assert_allclose(r.cpu(), expected, rtol=0, atol=1e-13)


def test_the_kernels_compile_for_8_0_and_9_0():
    program = "from tests.gpu.compiling import *; print([build_for(80, -1), build_for(90, 0)])"
    builds = literal_eval(processes.run(program, TRITON_INTERPRET=0)[0])
    for built, product in zip(builds, ["mma.sync", "wgmma"], strict=True):
        scan, check = built["scan_tiles"], built["check_pairs"]
        [instruction] = scan["products"]
        assert instruction.startswith(product) and "s32.s8.s8" in instruction
        assert (scan["floats"], check["floats"], check["products"]) == ([], ["f64"], [])
        assert scan["stack"] + check["stack"] <= 16  # At most a few registers are spilled.
        # Cards of capability 8.6 and 8.9 have the least shared memory.
        assert scan["shared"] <= 99 * 1024


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda r: r.float().double(), "other values of r there than on the CPU"),
        (lambda r: r.roll(1), "other pairs there than on the CPU"),
        (lambda r: r.no_such_thing, "self-check: 'Tensor' object has no attribute"),
    ],
)
def test_a_faulty_card_fails_its_self_check(fault, message, monkeypatch):
    check = Units.check
    monkeypatch.setattr(Units, "check", lambda *arguments: fault(check(*arguments)))
    monkeypatch.setattr(trial, "require_sound", trial.require_sound.__wrapped__)
    with pytest.raises(cs.InputError, match=message):
        cs.top_pairs(np.eye(3), device="cuda")


def test_too_little_memory_is_one_line(monkeypatch):
    def exhausted(*arguments):
        raise torch.OutOfMemoryError("CUDA out of memory.\nMany more lines.")

    cs.top_pairs(np.eye(3), device="cuda")
    with pytest.raises(cs.TooLargeError, match=r"needs at least .* on device 'cuda"):
        cs.top_pairs(make_table("gaussian", (100_000, 3)), device="cuda", max_memory="40MB")
    monkeypatch.setattr(Units, "check", exhausted)
    with pytest.raises(cs.TooLargeError, match=r"^device 'cuda.*' ran out of memory.*max_memory$"):
        cs.top_pairs(np.eye(3), device="cuda")


@pytest.mark.parametrize(
    ("build", "cards", "capability", "message"),
    [
        (None, 0, None, "needs PyTorch for CUDA"),
        ("13.0", 0, None, "needs an NVIDIA card"),
        ("13.0", 1, None, "there is no device 'cuda:1': the last is 'cuda:0'"),
        ("13.0", 2, (7, 5), "compute capability 7.5, below 8.0"),
    ],
)
def test_no_fit_card_is_one_line(build, cards, capability, message, monkeypatch):
    monkeypatch.setenv("TRITON_INTERPRET", "0")
    monkeypatch.setattr(torch.version, "cuda", build)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: cards > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda index: capability)
    with pytest.raises(cs.InputError, match=message):
        cs.top_pairs(np.eye(3), device="cuda:1")


def test_a_tensor_falls_back_on_the_cpu_unless_a_card_is_asked_for(monkeypatch):
    monkeypatch.setattr(triton, "__version__", "3.1.0")
    assert cs.top_pairs(lying_on_card(np.eye(3))).stats["kernel"] == "blas"
    with pytest.raises(cs.InputError, match=r"needs Triton 3\.6 or later, not 3\.1\.0"):
        cs.top_pairs(lying_on_card(np.eye(3)), device="cuda")


def test_only_a_dense_table_stays_on_its_card(monkeypatch):
    if INTERPRETED:
        stream = SimpleNamespace(synchronize=lambda: None)
        monkeypatch.setattr(torch.Tensor, "is_cuda", True)
        monkeypatch.setattr(torch.cuda, "current_stream", lambda device: stream)
    tensor = torch.eye(3, dtype=torch.float16, device=DEVICE)
    table = from_container(torch.nn.Parameter(tensor))
    assert (card_of(table.values), table.values.dtype) == ("cuda:0", np.float32)
    assert held(pickle.loads(pickle.dumps(table)).values).tolist() == tensor.tolist()
    assert not any(card_of(from_container(x).values) for x in (tensor[0], tensor.to_sparse()))


def test_the_benchmarks_agree_with_their_peers():
    from benchmarks.suites import gpu

    assert bool([*gpu.cases()]) != INTERPRETED
    for race in gpu.races(DEVICE, n_rows=32, width=64):
        assert race.compare(race.ours(), race.theirs())
