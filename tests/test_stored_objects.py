"""Pickles of every format load and work, and new ones do not depend on where modules lie."""

import copy
import inspect
import io
import pickle
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import joblib
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine

import corrsieve as cs
from corrsieve.storing import homes, state
from tests.stored.write_variants import data, outcome

FOLDER = Path(__file__).parent / "stored"
NAMES = sorted(path.stem for path in FOLDER.glob("*.pkl"))
EXPECTED = dict(np.load(FOLDER / "expected.npz"))
WINE = load_wine(as_frame=True).data


def sample(name):
    return pickle.loads((FOLDER / f"{name}.pkl").read_bytes())


def stored_again(value):
    """A copy through a new pickle, which may name nothing of ours but public classes."""

    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            if module.startswith("corrsieve"):
                assert module == "corrsieve", f"add {module}.{name} to storing.homes.HELPERS"
                assert name.removesuffix("._blank") in cs.__all__
            return super().find_class(module, name)

    return Strict(io.BytesIO(pickle.dumps(value))).load()


WAYS = pytest.mark.parametrize("way", [lambda x: x, stored_again, copy.deepcopy, copy.copy])


@WAYS
@pytest.mark.parametrize("name", NAMES)
def test_samples_give_their_stored_results(name, way):
    stored = way(sample(name))
    assert type(stored) is getattr(cs, name)
    assert repr(stored)
    if name == "Report":
        assert "flavanoids" in stored.to_html()
        assert stored.to_dict()["overview"]["n_rows"] == len(WINE)
        return
    if name == "Table":
        np.testing.assert_array_equal(stored.to_pandas(), WINE)
        return
    if name == "Pairs":
        found = np.c_[stored.left, stored.right, stored.r, stored[:].p_value]
    elif name in ("Redundancy", "Selection"):
        found = stored.c2 if name == "Redundancy" else stored.kept
    else:
        found = (getattr(stored, "predict", None) or stored.transform)(WINE[::7] * 1.01)
        assert clone(stored).get_params() == stored.get_params()
    np.testing.assert_allclose(found, EXPECTED[name], rtol=1e-9)


def assert_same(found, expected):
    if isinstance(expected, np.ndarray):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    else:
        assert found == expected


@WAYS
def test_variants_give_their_stored_results(way, monkeypatch):
    monkeypatch.chdir(FOLDER)
    variants, functions = joblib.load("variants.joblib")
    assert functions == [cs.top_pairs, cs.redundancy, cs.read_table]
    for stored, expected in variants.values():
        assert_same(outcome(way(stored)), expected)
    assert "<html" in way(variants["report"][0]).to_html()


def test_a_fresh_process_needs_only_pickle():
    code = "import pickle, sys; [pickle.load(open(name, 'rb')) for name in sys.argv[1:]]"
    subprocess.run([sys.executable, "-c", code, *FOLDER.glob("*.pkl")], check=True)


def test_every_name_of_format_1_has_a_home():
    for module, names in homes.FORMAT_1.items():
        for name in names.split():
            assert pickle.loads(f"ccorrsieve.{module}\n{name}\n.".encode()) is homes.find(name)


def test_new_objects_name_only_public_classes():
    X, y = data()
    results = [cs.top_pairs(X, 3), cs.redundancy(X), cs.drop_correlated(X), cs.Table.of(X)]
    results.append(cs.report(X, target=0))
    thin = sparse.csr_array(X)
    classes = [kind for name in cs.__all__ if isinstance(kind := getattr(cs, name), type)]
    assert all(issubclass(kind, state.Stored | Exception) for kind in classes)
    results += [kind().fit(thin, 1 * (y > 0)) for kind in classes if hasattr(kind, "fit")]
    for result in results:
        assert_same(outcome(stored_again(result)), outcome(result))
        assert type(pickle.loads(pickle.dumps(result, 2))) is type(result)
        assert f"class {type(result).__name__}(" in inspect.getsource(type(result))


def test_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(state, "FORMAT", state.FORMAT + 1)
        written = pickle.dumps(sample("Pairs"))
    with pytest.raises(cs.InputError, match=r"Pairs was stored in format \d+ by a later corrsieve"):
        pickle.loads(written)


class Grown(cs.RedundancyScaler):
    _formerly = {"test": "t", "order_": lambda self: self.p}  # noqa: RUF012

    def __init__(self, p=2, *, test="tails", window=None):
        super().__init__(p)
        self.test, self.window = test, window


@dataclass(frozen=True)
class Widened(state.Stored):
    r: float
    loci: list = field(default_factory=list)


def restored(kind, attributes):
    blank = object.__new__(kind)
    blank.__setstate__(attributes)
    return blank


def test_what_was_added_later_gets_its_default_or_its_former_value():
    fitted = restored(Grown, vars(sample("RedundancyScaler")))
    assert (fitted.test, fitted.window, fitted.order_) == ("t", None, 2)
    assert not hasattr(restored(Grown, {"p": 1}), "order_")
    assert vars(restored(Widened, {"r": 0.5})) == {"r": 0.5, "loci": []}


def test_a_subclass_keeps_its_class_and_its_values():
    model = pickle.loads(pickle.dumps(Grown(window=3)))
    assert (type(model), model.test, model.window) == (Grown, "tails", 3)
