"""What `device` does without PyTorch, Triton or a card."""

import sys

import numpy as np
import pytest

import corrsieve as cs
from corrsieve.cli import main

TABLE = np.random.default_rng(0).standard_normal((20, 6))
ADVICE = "pip install 'corrsieve[cuda]'"


@pytest.fixture(autouse=True)
def without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)


@pytest.mark.parametrize("device", ["gpu", "cuda:", "cuda:-1", "CUDA", "", 0, True])
def test_a_bad_name_is_refused(device):
    with pytest.raises(cs.InputError, match="device must be 'cpu', 'cuda' or a card"):
        cs.top_pairs(TABLE, device=device)


def test_the_cpu_needs_no_extra():
    assert [*cs.top_pairs(TABLE, device="cpu")] == [*cs.top_pairs(TABLE)]


@pytest.mark.parametrize(
    "run",
    [
        lambda **on: cs.neighbors(TABLE, **on),
        lambda **on: cs.drop_correlated(TABLE, **on),
        lambda **on: cs.DropCorrelated(**on).fit(TABLE),
        lambda **on: cs.SelectByCorrelation(2, **on).fit(TABLE, TABLE[:, 0]),
        lambda **on: cs.NeighborsTransformer(**on).fit_transform(TABLE),
    ],
)
def test_a_card_needs_the_extra(run):
    with pytest.raises(cs.InputError, match=r"corrsieve\[cuda\]"):
        run(device="cuda")


def test_jobs_without_a_route_there_refuse_it():
    with pytest.raises(TypeError, match="unexpected keyword argument 'device'"):
        cs.redundancy(TABLE, device="cuda")
    with pytest.raises(cs.InputError, match="only on the CPU"):
        cs.differential_pairs(TABLE, np.arange(20) % 2, device="cuda")


@pytest.mark.parametrize(
    ("command", "message"),
    [("pairs", ADVICE), ("drop", ADVICE), ("groups", ADVICE), ("drop --max-vif 5", "--device")],
)
def test_the_command_says_so_in_one_line(command, message, tmp_path, capsys):
    np.save(tmp_path / "table.npy", TABLE)
    with pytest.raises(SystemExit) as ending:
        main([*command.split(), str(tmp_path / "table.npy"), "--device", "cuda"])
    [line] = capsys.readouterr().err.splitlines()
    assert ending.value.code and message in line
