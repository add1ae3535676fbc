"""Do redundancy weights make better models? Run `python -m benchmarks.does_it_help`.

Prints the tables of docs/does-it-help.md. Every random choice is seeded.
"""

import argparse
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn import datasets as bundled
from sklearn.base import BaseEstimator, TransformerMixin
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
MODELS = ("Nearest neighbours", "Ridge", "Forest")
FORMS = ("as it is", "exact copies", "noisy copies", "noise columns", "noisy twins")
# Each method, and the forms that it is run on.
METHODS = {
    "plain": FORMS,
    "default": FORMS,
    "strength 1": FORMS,
    "drop": ("as it is", "noisy twins"),
    "drop without y": ("as it is", "noisy twins"),
    "drop least_redundant": ("as it is", "noisy twins"),
    "near 1": ("as it is", "noisy copies"),
    "near 0": ("as it is", "noisy copies"),
}


@cache
def data_sets() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Each set's X and y. Classes are integers, and other targets are floats."""
    credit, mdrr, meats, ames = (
        pd.read_csv(FOLDER / f"{name}.csv") for name in ("credit", "mdrr", "meats", "ames")
    )
    tissues = pd.read_csv(FOLDER / "nci60.rows.csv")["label"]
    common = tissues.map(tissues.value_counts()) >= FOLDS
    price, coded = np.log(ames.pop("Sale_Price")), credit.columns[[2, 3, 4, *range(6, 12)]]
    sets = {
        "breast cancer": bundled.load_breast_cancer(return_X_y=True),
        "wine": bundled.load_wine(return_X_y=True),
        "digits": bundled.load_digits(return_X_y=True),
        "credit": (credit.iloc[:, 1:-1], credit.iloc[:, -1]),
        "credit, one-hot": (
            pd.get_dummies(credit.iloc[:, 1:-1], columns=coded),
            credit.iloc[:, -1],
        ),
        "mdrr": (mdrr.iloc[:, :-1], mdrr["Class"].factorize()[0]),
        "nci60": (np.load(FOLDER / "nci60.npy")[common], tissues[common].factorize()[0]),
        "diabetes": bundled.load_diabetes(return_X_y=True),
        "meats": (meats.iloc[:, :100], meats["fat"]),
        "ames": (ames.select_dtypes("number"), price),
        "ames, one-hot": (pd.get_dummies(ames), price),
    }
    return {name: (np.asarray(X, float), np.asarray(y)) for name, (X, y) in sets.items()}


def in_form(X: np.ndarray, form: str, random: np.random.Generator) -> np.ndarray:
    if form == "as it is":
        return X
    if form == "noise columns":
        return np.hstack([X, random.normal(size=(len(X), 100))])
    if form == "noisy twins":
        return np.hstack([X, X + 0.4 * X.std(axis=0) * random.normal(size=X.shape)])
    # As many columns again (at least 30), all copies of three. The noise is in deviations.
    noise = (0, 0, 0) if form == "exact copies" else (0.1, 0.3, 0.5)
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
    selection = cs.drop_correlated(X[:, distinct], NEAR, prefer="least_redundant")
    leaders = np.arange(len(distinct))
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


def ours(model: str, classes: bool, seed: int) -> Any:
    if model == "Forest":
        kind = cs.RedundancyForestClassifier if classes else cs.RedundancyForestRegressor
        return kind(random_state=seed, n_jobs=1)
    if model == "Ridge":
        return cs.RedundancyRidge(n_jobs=1)
    kind = cs.RedundancyKNeighborsClassifier if classes else cs.RedundancyKNeighborsRegressor
    return kind(n_jobs=1)


def given(model: str, classes: bool, seed: int, weights: np.ndarray, share: float) -> Any:
    """The model with given weights. A regression forest tries this `share` of the columns."""
    if model == "Forest":
        tried = "sqrt" if classes else share
        return ours(model, classes, seed).set_params(feature_weights=weights, max_features=tried)
    if model == "Ridge":
        return make_pipeline(Weighted(weights), RidgeCV(np.logspace(-7, 6, 53)))
    kind = KNeighborsClassifier if classes else KNeighborsRegressor
    return make_pipeline(Weighted(weights), kind())


def prepare(model: str, method: str, X: np.ndarray, y: np.ndarray, seed: int) -> tuple[Any, Any]:
    """The estimator of a method and the columns that it gets, from the training rows."""
    classes, columns = y.dtype.kind == "i", np.arange(X.shape[1])
    if method in ("default", "strength 1"):
        estimator = ours(model, classes, seed)
        return estimator if method == "default" else estimator.set_params(strength=1), columns
    if method.startswith("near"):
        weights, count = near_copy_weights(X)
        estimator = given(model, classes, seed, weights[method == "near 0"], 1 / 3)
        if model == "Forest":
            estimator.set_params(max_features=max(int(count**0.5 if classes else count / 3), 1))
        return estimator, columns
    if method.startswith("drop"):
        options = {"prefer": "least_redundant"} if method.endswith("redundant") else {}
        target = None if method != "drop" else y.astype(str) if classes else y
        columns = cs.DropCorrelated(NEAR, **options).fit(X, target).get_support(indices=True)
    return given(model, classes, seed, np.ones(len(columns)), 1.0), columns


def score(estimator: Any, model: str, X: np.ndarray, y: np.ndarray, train: Any, test: Any) -> float:
    """Accuracy or R², in points. Ridge predicts classes as the largest of their 0/1 indicators."""
    classes = y.dtype.kind == "i"
    if classes and model == "Ridge":
        indicators = np.eye(y.max() + 1)[y[train]]
        predicted = estimator.fit(X[train], indicators).predict(X[test]).argmax(axis=1)
    else:
        predicted = estimator.fit(X[train], y[train]).predict(X[test])
    return 100 * (np.mean(predicted == y[test]) if classes else r2_score(y[test], predicted))


def run(model: str, method: str, name: str, repeats: int) -> Iterator[dict[str, Any]]:
    """A record for each form and fold of one set."""
    whole_X, whole_y = data_sets()[name]
    for seed in range(repeats):
        random = np.random.default_rng(seed)
        rows = random.permutation(len(whole_y))[:MOST_ROWS]
        columns = np.sort(random.permutation(whole_X.shape[1])[:MOST_COLUMNS])
        table, y = whole_X[np.ix_(rows, columns)], whole_y[rows]
        kind = StratifiedKFold if y.dtype.kind == "i" else KFold
        splits = list(kind(FOLDS, shuffle=True, random_state=seed).split(y, y))
        for form in METHODS[method]:
            X = in_form(table, form, np.random.default_rng([seed, 1]))
            for fold, (train, test) in enumerate(splits, seed * FOLDS):
                estimator, kept = prepare(model, method, X[train], y[train], fold)
                result = score(estimator, model, X[:, kept], y, train, test)
                strength = getattr(estimator, "strength_", None) or 0
                yield {"data": form, "fold": fold, "score": result, "strength": strength}


def experiment(methods: list[str], repeats: int, only: str, folder: Path | None) -> pd.DataFrame:
    """One row for each model, form, set and fold, and columns for each method."""
    frames = []
    for model in MODELS:
        for name in (name for name in data_sets() if only in name):
            for method in methods:
                path = folder and folder / f"{model}-{method}-{name}-{repeats}.csv"
                if path and path.exists():
                    frame = pd.read_csv(path)
                else:
                    frame = pd.DataFrame(run(model, method, name, repeats))
                    if path:
                        frame.to_csv(path, index=False)
                frames.append(frame.assign(model=model, set=name, method=method))
    keys = ["model", "data", "set", "fold"]
    return pd.concat(frames).pivot_table(["score", "strength"], keys, "method", sort=False)


class Gains:
    """The mean change of each method from another, for each model, form and set."""

    def __init__(self, scores: pd.DataFrame, base: str) -> None:
        cells = scores.sub(scores[base], axis=0).groupby(["model", "data", "set"], sort=False)
        # Folds share rows, which the correction of Nadeau and Bengio allows for.
        self.errors = np.sqrt(cells.var() * (1 / cells.count() + 1 / (FOLDS - 1)))
        self.means = cells.mean()
        self.clear = np.sign(self.means) * (self.means.abs() > 2 * self.errors + 1e-9)

    def overall(self, key: tuple[str, str], method: str) -> str:
        gain, signs = self.means[method].xs(key), self.clear[method].xs(key)
        return f"{gain.median():+z.1f} ({(signs > 0).sum()}↑ {(signs < 0).sum()}↓)"

    def cell(self, key: tuple[str, str, str], method: str) -> str:
        text = f"{self.means.at[key, method]:+z.1f} ± {self.errors.at[key, method]:.1f}"
        return f"**{text}**" if self.clear.at[key, method] else text


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n### {title}\n")
    for row in (header, ["---"] * 2 + ["--:"] * (len(header) - 2), *rows):
        print("|", " | ".join(row), "|")


def print_tables(results: pd.DataFrame) -> None:
    scores, cells = results["score"], ["model", "data", "set"]
    gains, plain = Gains(scores, "plain"), scores["plain"].groupby(cells).mean()
    sets = scores.index.unique("set")
    parts = {
        "Models": ["default", "strength 1"],
        "Dropping": ["drop", "drop without y", "drop least_redundant"],
    }
    for part, methods in parts.items():
        if not set(methods) <= set(scores):
            continue
        forms = METHODS[methods[0]]
        keys = [(model, form) for model in MODELS for form in forms]
        rows = [[*key, *(gains.overall(key, method) for method in methods)] for key in keys]
        print_table(f"{part}: summary", ["Model", "Data", *methods], rows)
        for model in MODELS:
            header = ["Set", "Data", "plain", *methods]
            keys = [(model, form, name) for name in sets for form in forms]
            rows = [
                [key[2], key[1], f"{plain[key]:.1f}", *(gains.cell(key, m) for m in methods)]
                for key in keys
            ]
            if part == "Models":
                header.append("mean `strength_`")
                chosen = results["strength", "default"].groupby(cells).mean()
                rows = [[*row, f"{chosen[key]:.2f}"] for row, key in zip(rows, keys, strict=True)]
            print_table(f"{part}: {model.lower()}", header, rows)
    rivals = {"near 1": "strength 1", "near 0": "default"}
    if {*rivals, *rivals.values()} <= set(scores):
        against = {method: Gains(scores, rival) for method, rival in rivals.items()}
        keys = [(model, form) for model in MODELS for form in METHODS["near 1"]]
        rows = [[*key, *(against[m].overall(key, m) for m in rivals)] for key in keys]
        header = [f"{method} against {rival}" for method, rival in rivals.items()]
        print_table("Counting near copies once", ["Model", "Data", *header], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.does_it_help", description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="of five-fold cross-validation")
    parser.add_argument("--only", default="", help="use the sets whose name contains this text")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--scores", type=Path, help="keep scores in this folder, and reuse them")
    arguments = parser.parse_args()
    if arguments.scores:
        arguments.scores.mkdir(parents=True, exist_ok=True)
    methods = list(dict.fromkeys(["plain", *arguments.methods]))
    with threadpool_limits(1):
        print_tables(experiment(methods, arguments.repeats, arguments.only, arguments.scores))


if __name__ == "__main__":
    main()
