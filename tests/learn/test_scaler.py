import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from corrsieve import InputError, RedundancyScaler
from tests.learn.copies import (
    DISGUISES,
    RISING,
    A,
    B,
    expected_weights,
    related_columns,
    with_copies,
)


@pytest.mark.parametrize("p", [1, 2, 3.5, np.inf])
@pytest.mark.parametrize("strength", [0, 0.4, 1])
def test_it_standardises_and_then_weights(p, strength):
    X = with_copies(related_columns(40, 6)[0], 3)
    standard, scaler = StandardScaler().fit(X), RedundancyScaler(p, strength=strength)
    expected = standard.transform(X) * expected_weights(X, strength) ** (1 / p)
    np.testing.assert_allclose(scaler.fit_transform(X), expected, atol=1e-12)
    np.testing.assert_allclose(scaler.transform(X), expected, atol=1e-12)
    np.testing.assert_allclose(scaler.inverse_transform(expected), X)
    np.testing.assert_allclose([scaler.mean_, scaler.scale_], [standard.mean_, standard.scale_])


@pytest.mark.parametrize("storage", [sparse.csr_array, sparse.csc_matrix])
def test_sparse_data_keeps_its_zeros_and_format(storage):
    X = related_columns(40, 6)[0].clip(0)
    X[:, 0] += 1
    X[:, 1] = 0
    X[3, 2] = np.nan
    weights = np.arange(40) % 3
    scaler = RedundancyScaler().fit(storage(X), sample_weight=weights)
    scaled = scaler.transform(storage(X))
    assert type(scaled) is storage
    assert scaled.nnz == np.count_nonzero(X)
    standard = StandardScaler(with_mean=False).fit(X, sample_weight=weights)
    expected = standard.transform(X) * scaler.weights_**0.5
    np.testing.assert_allclose(scaled.toarray(), expected)
    np.testing.assert_allclose(scaler.transform(X), expected)
    np.testing.assert_allclose(scaler.inverse_transform(scaled).toarray(), X)
    uncentred = RedundancyScaler(with_mean=False).fit_transform(X, sample_weight=weights)
    np.testing.assert_allclose(uncentred, expected)


def test_a_scaler_that_centres_refuses_sparse_data():
    with pytest.raises(InputError, match="with_mean=False"):
        RedundancyScaler().fit(np.c_[A, B]).transform(sparse.csr_array(np.c_[A, B]))


def test_gaps_stay_gaps_and_an_empty_column_has_no_weight():
    X = np.c_[RISING, np.where(RISING == 2, np.nan, RISING**2), np.full(8, np.nan)]
    scaler = RedundancyScaler(strength=0)
    np.testing.assert_allclose(
        scaler.fit_transform(X)[:, :2], StandardScaler().fit_transform(X[:, :2])
    )
    np.testing.assert_array_equal(scaler.weights_, [1, 1, 0])


@pytest.mark.parametrize("disguise", DISGUISES)
def test_hard_columns_are_standardised(disguise):
    column, expected = DISGUISES[disguise][:, None], (RISING[:, None] - 3.5) / RISING.std()
    scaler = RedundancyScaler()
    np.testing.assert_allclose(scaler.fit_transform(column), expected)
    np.testing.assert_allclose(scaler.transform(column[5:]), expected[5:])
    np.testing.assert_allclose(
        scaler.inverse_transform(expected), column, atol=1e-12 * column[1, 0]
    )
    np.testing.assert_allclose(RedundancyScaler().fit(sparse.csr_array(column * 1.0)).scale_ > 0, 1)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.float16, np.float32])
def test_narrow_types_do_not_wrap_or_round(dtype):
    X = np.array([[0, 127], [100, 0], [127, 3], [0, 0]]).astype(dtype)
    scaled = RedundancyScaler().fit_transform(X)
    assert scaled.dtype == (np.float32 if dtype == np.float32 else np.float64)
    np.testing.assert_allclose(scaled, RedundancyScaler().fit_transform(X.astype(float)), 1e-6)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_set_output(library):
    frame = pd.DataFrame({"a": A, "copy": -A, "b": B})
    scaler = RedundancyScaler().set_output(transform=library)
    for scaled in (scaler.fit_transform(frame), scaler.transform(frame)):
        assert type(scaled).__module__.startswith(library)
        assert list(scaled.columns) == list(scaler.get_feature_names_out()) == ["a", "copy", "b"]
