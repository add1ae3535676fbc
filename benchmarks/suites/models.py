"""Forests, ridge and nearest neighbours beside scikit-learn's.

Our times include the weights, at strength 1. Choosing the strength has races of its own.
"""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import accuracy_score, r2_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import corrsieve as cs
from benchmarks import datasets
from benchmarks.harness import Race
from corrsieve.runtime.threads import thread_count


def _target(X: Any) -> np.ndarray:
    """A noisy sum of ten columns, for tables that come with no target."""
    random = np.random.default_rng(0)
    busiest = np.argsort(-(X != 0).sum(axis=0), kind="stable")[: max(X.shape[1] // 10, 10)]
    columns = X[:, random.choice(busiest, 10, replace=False)]
    columns = np.nan_to_num(columns.toarray() if sparse.issparse(X) else columns)
    return StandardScaler().fit_transform(columns).sum(axis=1) + random.normal(size=X.shape[0])


def _credit() -> tuple[np.ndarray, np.ndarray]:
    table = pd.read_csv(datasets.FOLDER / "credit.csv")
    return table.iloc[:15_000, 1:-1].to_numpy(float), table.iloc[:15_000, -1].to_numpy()


def _fashion() -> tuple[np.ndarray, np.ndarray]:
    images = np.load(datasets.FOLDER / "fashion_mnist.npz")
    return images["X"][:5000], images["y"][:5000]


def _many_classes() -> tuple[pd.DataFrame, np.ndarray]:
    labels = np.arange(3000) // 60
    return pd.DataFrame(datasets.factors(3000, 30) + datasets.noise(50, 30, 9)[labels]), labels


def _coins(rows: int, columns: int, heads: float) -> np.ndarray:
    return (np.random.default_rng(0).random((rows, columns)) < heads).astype(np.float32)


CREDIT, FASHION = "credit, 15,000 × 23", "fashion_mnist, 5,000 × 784"
TALL, WIDE = "continuous, 15,000 × 20", "continuous, 400 × 5,000"
BLADDER, PBMC = "bladder, 57 × 22,283", "pbmc (sparse counts), 2,170 × 15,195"
TABLES: dict[str, Callable[[], Any]] = {
    CREDIT: _credit,
    FASHION: _fashion,
    TALL: lambda: datasets.factors(15_000, 20),
    "50 classes, a data frame, 3,000 × 30": _many_classes,
    "0/1, 15,000 × 100": lambda: _coins(15_000, 100, 0.3),
    BLADDER: datasets.bladder,
    WIDE: lambda: datasets.factors(400, 5000),
    "snps_t1d (gaps), 400 × 9,445": lambda: datasets.genotypes("snps_t1d"),
    "0/1, 1,000 × 10,000": lambda: _coins(1000, 10_000, 0.05),
    PBMC: datasets.pbmc,
}


@cache
def _split(name: str, classes: bool) -> tuple[Any, ...]:
    """X and y to fit on, then X and y of every fifth row."""
    loaded = TABLES[name]()
    X, y = loaded if isinstance(loaded, tuple) else (loaded, _target(loaded))
    y = y > np.median(y) if classes and y.dtype.kind == "f" else y
    held_out = np.arange(len(y)) % 5 == 0
    return X[~held_out], y[~held_out], X[held_out], y[held_out]


def _forest_races(name: str, kind: Any, peer_kind: Any, trees: int) -> Iterator[Race]:
    ours = kind(trees, strength=1, random_state=0)
    peer = peer_kind(
        trees, max_features=ours.max_features, n_jobs=thread_count(None), random_state=0
    )
    classes = is_classifier(ours)
    metric, measure = ("accuracy", accuracy_score) if classes else ("R²", r2_score)

    def fit(forest: Any) -> Any:
        return forest.fit(*_split(name, classes)[:2])

    def predict(forest: Any) -> np.ndarray:
        return forest.predict(_split(name, classes)[2])

    def as_accurate(our_predictions: np.ndarray, their_predictions: np.ndarray) -> str:
        truth = _split(name, classes)[3]
        our_score, their_score = measure(truth, our_predictions), measure(truth, their_predictions)
        # Two standard errors of an accuracy on this many rows.
        if our_score < their_score - len(truth) ** -0.5:
            raise AssertionError(f"{metric} {our_score:.3f} is below the peer's {their_score:.3f}")
        return f"{metric} {our_score:.3f}, peer {their_score:.3f}"

    def forests_as_accurate(our_forest: Any, their_forest: Any) -> str:
        return as_accurate(predict(our_forest), predict(their_forest))

    job, label = f"{trees} {'class' if classes else 'regression'} trees: {name}", peer_kind.__name__
    yield Race(
        f"Forest fit, {job}",
        label,
        lambda: fit(ours),
        lambda: fit(peer),
        forests_as_accurate,
        2,
        prepare=lambda: _split(name, classes),
    )
    yield Race(
        f"Forest predict, {job}",
        label,
        lambda: predict(ours),
        lambda: predict(peer),
        as_accurate,
        1,
        prepare=lambda: [fit(each) for each in (ours, peer) if not hasattr(each, "n_outputs_")],
    )


def _scaled_race(job: str, name: str, ours: Any, model: Any, goal: float) -> Race:
    classes, is_sparse = is_classifier(ours), name == PBMC

    def fit_and_predict(estimator: Any) -> np.ndarray:
        X, y, X_test, _ = _split(name, classes)
        return estimator.fit(X, y).predict(X_test)

    def same_as_after_our_scaler(predictions: np.ndarray, _: Any) -> None:
        X, y, X_test, _ = _split(name, classes)
        same_model = model if classes else Ridge(ours.alpha_, tol=1e-10)
        pipeline = make_pipeline(cs.RedundancyScaler(), clone(same_model))
        expected = pipeline.fit(X.astype(float), y).predict(X_test.astype(float))
        settled: Any = slice(None)
        if classes:  # Where the fifth and sixth neighbours tie, either may vote.
            near = pipeline[-1].kneighbors(pipeline[0].transform(X_test.astype(float)), 6)[0]
            settled = near[:, 5] - near[:, 4] > 1e-6
        np.testing.assert_allclose(predictions[settled], expected[settled], atol=1e-6)

    peer = make_pipeline(StandardScaler(with_mean=not is_sparse), model)
    return Race(
        f"{job}, fit and predict: {name}",
        f"StandardScaler, {type(model).__name__}",
        lambda: fit_and_predict(ours),
        lambda: fit_and_predict(peer),
        same_as_after_our_scaler,
        goal,
        prepare=lambda: _split(name, classes),
    )


def _choosing_race(job: str, name: str, model: Any, most: float) -> Race:
    classes = is_classifier(model)

    def fit_and_predict(strength: Any) -> tuple[float, np.ndarray]:
        X, y, X_test, _ = _split(name, classes)
        fitted = clone(model).set_params(strength=strength).fit(X, y)
        return fitted.strength_, fitted.predict(X_test)

    def same_as_given(chosen: tuple[float, np.ndarray], _: Any) -> str:
        np.testing.assert_allclose(chosen[1], fit_and_predict(chosen[0])[1], atol=1e-9)
        return f"chose {chosen[0]:g}"

    return Race(
        f"Choosing the strength, {job}: {name}",
        "corrsieve with `strength=1`",
        lambda: fit_and_predict("auto"),
        lambda: fit_and_predict(1),
        same_as_given,
        1 / most,
        prepare=lambda: _split(name, classes),
    )


def cases() -> Iterator[Race]:
    for name in TABLES:
        yield from _forest_races(name, cs.RedundancyForestClassifier, RandomForestClassifier, 100)
    for name in (TALL, WIDE):
        yield from _forest_races(name, cs.RedundancyForestRegressor, RandomForestRegressor, 20)
    for name in (CREDIT, FASHION, BLADDER, WIDE, PBMC):
        goal = 1 / 1.5 if name in (CREDIT, FASHION) else 1 / 3
        # The peer tries its default three penalties, and we try 53.
        chosen, given = (cs.RedundancyRidge(alpha, strength=1) for alpha in (None, 100))
        yield _scaled_race("Ridge, alpha chosen", name, chosen, RidgeCV(), goal)
        yield _scaled_race("Ridge, alpha given", name, given, Ridge(100), goal)
        neighbours = KNeighborsClassifier(n_jobs=thread_count(None))
        ours = cs.RedundancyKNeighborsClassifier(strength=1)
        yield _scaled_race("Neighbours", name, ours, neighbours, goal)
    for name in (CREDIT, FASHION, WIDE):
        yield _choosing_race("ridge", name, cs.RedundancyRidge(), 2)
        yield _choosing_race("neighbours", name, cs.RedundancyKNeighborsClassifier(), 2)
        yield _choosing_race("forest", name, cs.RedundancyForestClassifier(random_state=0), 3)
