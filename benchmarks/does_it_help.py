"""Do redundancy weights make better models? Run `python -m benchmarks.does_it_help`.

Prints the tables of docs/does-it-help.md. Every random choice is seeded.
"""

import argparse
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import datasets as bundled
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import corrsieve as cs
from benchmarks.datasets import FOLDER

FOLDS = 5
MOST_ROWS = 600
MOST_COLUMNS = 1000
NEAR = 0.9
STRENGTHS = (0, 0.5, 1)
# For each column that is copied, the noise on its copies, in standard deviations.
NOISE = {"as it is": (), "exact copies": (0, 0, 0), "noisy copies": (0.1, 0.3, 0.5)}
MODELS = ("Nearest neighbours", "Ridge", "Forest")


def data_sets() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each set's X and y. Classes are integers, and other targets are floats."""
    credit, mdrr, meats, ames = (
        pd.read_csv(FOLDER / f"{name}.csv") for name in ("credit", "mdrr", "meats", "ames")
    )
    tissues = pd.read_csv(FOLDER / "nci60.rows.csv")["label"]
    common = tissues.map(tissues.value_counts()) >= FOLDS
    sets = {
        "breast cancer": bundled.load_breast_cancer(return_X_y=True),
        "wine": bundled.load_wine(return_X_y=True),
        "digits": bundled.load_digits(return_X_y=True),
        "credit": (credit.iloc[:, 1:-1], credit.iloc[:, -1]),
        "mdrr": (mdrr.iloc[:, :-1], mdrr["Class"].factorize()[0]),
        "nci60": (np.load(FOLDER / "nci60.npy")[common], tissues[common].factorize()[0]),
        "diabetes": bundled.load_diabetes(return_X_y=True),
        "meats": (meats.iloc[:, :100], meats["fat"]),
        "ames": (
            ames.select_dtypes("number").drop(columns="Sale_Price"),
            np.log(ames["Sale_Price"]),
        ),
    }
    return {name: (np.asarray(X, float), np.asarray(y)) for name, (X, y) in sets.items()}


def with_copies(X: np.ndarray, noise: tuple[float, ...], random: np.random.Generator) -> np.ndarray:
    """As many columns again (at least 30), all copies of a few that are picked at random."""
    if not noise:
        return X
    picked = random.choice(np.flatnonzero(X.std(axis=0) > 0), len(noise), replace=False)
    copies = X[:, np.resize(picked, max(X.shape[1], 30))]
    spread = np.resize(noise, copies.shape[1]) * copies.std(axis=0)
    return np.hstack([X, copies + spread * random.normal(size=copies.shape)])


def near_copy_weights(X: np.ndarray) -> tuple[list[np.ndarray], int]:
    """Weights at strengths 1 and 0 if a dropped column counted as a copy of its kept partner.

    Also the number of columns that are kept.
    """
    scores = cs.redundancy(X)
    distinct, places = np.unique(scores.copy_of, return_inverse=True)
    selection, leaders = cs.drop_correlated(X[:, distinct], NEAR), np.arange(len(distinct))
    leaders[selection.dropped] = selection.partner
    sharers = np.bincount(leaders + 1)[leaders + 1][places] * np.maximum(scores.copies, 1)
    of_kept, kept_scores = (
        np.zeros((2, len(distinct) + 1)),
        cs.redundancy(X[:, distinct[selection.kept]]),
    )
    of_kept[:, selection.kept] = kept_scores.weights, kept_scores.weights_at(0)
    return list(of_kept[:, leaders[places]] / sharers), len(selection.kept)


class Weighted(TransformerMixin, BaseEstimator):
    """Standardises, and multiplies by the square root of given weights."""

    def __init__(self, weights: Any) -> None:
        self.weights = weights

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.scaler_ = StandardScaler().fit(X)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return self.scaler_.transform(X) * np.sqrt(self.weights)


def estimators(model: str, classes: bool, seed: int) -> tuple[Any, Callable[..., Any]]:
    """Our estimator, and a maker of the same model from weights and a count of columns."""
    if model == "Forest":
        kind = cs.RedundancyForestClassifier if classes else cs.RedundancyForestRegressor
        ours = kind(random_state=seed, n_jobs=1)
        return ours, lambda weights, count: clone(ours).set_params(
            feature_weights=weights, max_features=max(int(count**0.5 if classes else count / 3), 1)
        )
    if model == "Ridge":
        ours, plain = cs.RedundancyRidge(n_jobs=1), RidgeCV(np.logspace(-7, 6, 53))
    elif classes:
        ours, plain = cs.RedundancyKNeighborsClassifier(n_jobs=1), KNeighborsClassifier()
    else:
        ours, plain = cs.RedundancyKNeighborsRegressor(n_jobs=1), KNeighborsRegressor()
    return ours, lambda weights, count: make_pipeline(Weighted(weights), plain)


def splits(y: np.ndarray, count: int, seed: int) -> Any:
    kind = StratifiedKFold if y.dtype.kind == "i" else KFold
    return kind(count, shuffle=True, random_state=seed).split(y, y)


def score(estimator: Any, model: str, X: np.ndarray, y: np.ndarray, train: Any, test: Any) -> float:
    """Accuracy or R², in points. Ridge predicts classes as the largest of their 0/1 indicators."""
    classes = y.dtype.kind == "i"
    if classes and model == "Ridge":
        indicators = np.eye(y.max() + 1)[y[train]]
        predicted = estimator.fit(X[train], indicators).predict(X[test]).argmax(axis=1)
    else:
        predicted = estimator.fit(X[train], y[train]).predict(X[test])
    return 100 * (np.mean(predicted == y[test]) if classes else r2_score(y[test], predicted))


def merit_and_score(
    ours: Any, model: str, X: np.ndarray, y: np.ndarray, train: Any, test: Any, seed: int
) -> tuple[float, float]:
    """How good `ours` looks from the training rows alone, and how good it is on the test rows."""
    if model == "Forest":
        result = score(ours.set_params(oob_score=True), model, X, y, train, test)
        return ours.oob_score_, result
    merit = sum(score(ours, model, X, y, train[a], train[b]) for a, b in splits(y[train], 3, seed))
    return merit, score(ours, model, X, y, train, test)


def one_fold(X: np.ndarray, y: np.ndarray, train: Any, test: Any, seed: int) -> list[tuple]:
    kept, results = cs.DropCorrelated(NEAR).fit(X[train]).get_support(indices=True), []
    near, n_groups = near_copy_weights(X[train])
    for model in MODELS:
        ours, given = estimators(model, y.dtype.kind == "i", seed)
        candidates = (clone(ours).set_params(strength=strength) for strength in STRENGTHS)
        tried = [merit_and_score(each, model, X, y, train, test, seed) for each in candidates]
        scores = {
            "plain": score(given(1, X.shape[1]), model, X, y, train, test),
            "weighted": tried[-1][1],
            "strength 0": tried[0][1],
            "tuned": max(tried, key=lambda pair: pair[0])[1],
            "dropped": score(given(1, len(kept)), model, X[:, kept], y, train, test),
            "near 1": score(given(near[0], n_groups), model, X, y, train, test),
            "near 0": score(given(near[1], n_groups), model, X, y, train, test),
        }
        results += [(model, method, value) for method, value in scores.items()]
    return results


def experiment(repeats: int, only: str) -> pd.DataFrame:
    """One row for each model, condition, set and fold, and one column for each method."""
    records = []
    for name, (whole_X, whole_y) in data_sets().items():
        for seed in range(repeats if only in name else 0):
            random = np.random.default_rng(seed)
            rows = random.permutation(len(whole_y))[:MOST_ROWS]
            columns = np.sort(random.permutation(whole_X.shape[1])[:MOST_COLUMNS])
            X, y = whole_X[np.ix_(rows, columns)], whole_y[rows]
            for condition, noise in NOISE.items():
                table = with_copies(X, noise, np.random.default_rng([seed, 1]))
                for fold, (train, test) in enumerate(splits(y, FOLDS, seed), seed * FOLDS):
                    results = one_fold(table, y, train, test, fold)
                    records += [(condition, name, fold, *result) for result in results]
    frame = pd.DataFrame(records, columns=["data", "set", "fold", "model", "method", "score"])
    return frame.pivot_table("score", ["model", "data", "set", "fold"], "method", sort=False)


def print_tables(scores: pd.DataFrame) -> None:
    gains = scores.drop(columns="plain").sub(scores["plain"], axis=0)
    cells = gains.groupby(["model", "data", "set"], sort=False)
    # Folds share rows, which the correction of Nadeau and Bengio allows for.
    means, errors = cells.mean(), np.sqrt(cells.var() * (1 / cells.count() + 1 / (FOLDS - 1)))
    clear = np.sign(means) * (means.abs() > 2 * errors + 1e-9)

    def table(title: str, labels: list[str], rows: list[list[str]]) -> None:
        header = [*labels, *gains.columns]
        print(f"\n### {title}\n")
        for row in (header, ["---"] * 2 + ["--:"] * (len(header) - 2), *rows):
            print("|", " | ".join(row), "|")

    def overall(key: tuple[str, str], method: str) -> str:
        gain, signs = means[method].xs(key), clear[method].xs(key)
        return f"{gain.median():+z.1f} ({(signs > 0).sum()}↑ {(signs < 0).sum()}↓)"

    def cell(key: tuple[str, str, str], method: str) -> str:
        text = f"{means.at[key, method]:+z.1f} ± {errors.at[key, method]:.1f}"
        return f"**{text}**" if clear.at[key, method] else text

    keys = [(model, condition) for model in MODELS for condition in NOISE]
    table("Summary", ["Model", "Data"], [[*k, *(overall(k, m) for m in gains)] for k in keys])
    plain = scores["plain"].groupby(["model", "data", "set"]).mean()
    for model in MODELS:
        keys = [(model, data, name) for name in scores.index.unique("set") for data in NOISE]
        rows = [[k[2], k[1], f"{plain[k]:.1f}", *(cell(k, m) for m in gains)] for k in keys]
        table(model, ["Set", "Data", "plain"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.does_it_help", description=__doc__)
    parser.add_argument("--repeats", type=int, default=4, help="of five-fold cross-validation")
    parser.add_argument("--only", default="", help="use the sets whose name contains this text")
    parser.add_argument("--csv", help="also write every fold's scores to this file")
    arguments = parser.parse_args()
    with threadpool_limits(1):
        scores = experiment(arguments.repeats, arguments.only)
    if arguments.csv:
        scores.to_csv(arguments.csv)
    print_tables(scores)


if __name__ == "__main__":
    main()
