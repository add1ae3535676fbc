"""Writes `variants.joblib`: kinds of objects that the other files lack, with what they gave.

It was run in this folder with the code of commit cb2ee56. Run with later code, it would no longer
write format 1.
"""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

import corrsieve as cs


def data():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 6)) * (rng.random((40, 6)) < 0.6)
    X[:, 1] = X[:, 0] * (1 + X[:, 1] / 10)
    return X, X[:, 0] + X[:, 3]


def outcome(stored):
    """What users get from an object, as data that can be compared."""
    if isinstance(stored, cs.Pairs):
        some = stored[:2]
        return [list(stored), some.p_value, some.skipped, some.skipped_against]
    if isinstance(stored, cs.Redundancy):
        return [stored.c2, stored.skipped]
    if isinstance(stored, cs.Selection):
        return [stored.kept, stored.to_pandas().astype(str).to_numpy().tolist()]
    if isinstance(stored, cs.Table):
        return stored.to_pandas().astype(float).to_numpy()
    if isinstance(stored, cs.Report):
        return [stored.headline(), [each["column"]["name"] for each in stored.to_dict()["targets"]]]
    X, y = data()
    model = stored if hasattr(stored, "n_features_in_") else stored.fit(X, y)
    result = (getattr(model, "predict", None) or model.transform)(sparse.csr_array(X[:9] * 1.01))
    return result.toarray() if sparse.issparse(result) else result


def variants():
    from corrsieve.tables.stored import ParquetMatrix, RawMatrix
    from corrsieve.tables.unpacked import Unpacked
    from corrsieve.tables.views import WithGaps

    X, y = data()
    frame = pd.DataFrame(X, columns=list("abcdef"))
    frame.to_parquet("table.parquet")
    X.tofile("table.raw")
    raw = RawMatrix(Path("table.raw"), 0, 48, X.shape, X.dtype)
    packed = Unpacked(ParquetMatrix(Path("table.parquet"), np.arange(6), X.shape, X.dtype))
    untidy = frame.assign(text="x", flat=1.0, empty=np.nan, g=np.r_[99, X[1:, 2]])
    untidy["h"] = np.r_[99, X[1:, 4]]
    thin = sparse.csr_array(X)
    return {
        "against": cs.top_pairs(untidy, 5, against=untidy.iloc[:, ::-1]),
        "neighbors": cs.neighbors(thin, 2, method="cosine"),
        "scores": cs.redundancy(untidy, adjusted=True),
        "selection": cs.drop_correlated(untidy, 0.8),
        "report": cs.report(untidy, target="a"),
        "sparse table": cs.Table.of(thin.tocsc()),
        "raw table": cs.Table.of(WithGaps(raw, [0.0])).select([0, 2]).transpose(),
        "parquet table": cs.Table.of(packed),
        "unfitted": cs.RedundancyRidge(),
        "ridge": cs.RedundancyRidge().fit(thin, y),
        "scaler": cs.RedundancyScaler().fit(thin),
        "treelets": cs.Treelets(3).fit(thin),
        "dropper": cs.DropCorrelated(prefer="target").fit(thin, y),
        "selector": cs.SelectByCorrelation(2, max_correlation=0.9).fit(thin, y),
        "voter": cs.RedundancyKNeighborsClassifier(weights="distance").fit(thin, y > 0),
        "averager": cs.RedundancyKNeighborsRegressor().fit(thin, np.c_[y, -y]),
        "classifier": cs.RedundancyForestClassifier(3, random_state=0).fit(thin, y > 0),
        "regressor": cs.RedundancyForestRegressor(20, oob_score=True, random_state=0).fit(thin, y),
    }


if __name__ == "__main__":
    pairs = zip(variants().items(), variants().values(), strict=True)
    stored = {name: (kept, outcome(used)) for (name, kept), used in pairs}
    joblib.dump((stored, [cs.top_pairs, cs.redundancy, cs.read_table]), "variants.joblib", 3)
