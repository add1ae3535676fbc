import numpy as np
import pytest

import corrsieve as cs
from tests.genetics.panels import genotypes

COPIES = genotypes(60, 1)[:, [0] * 4]
PLACES = {"loci": ([1, 1, 1, 2], [0, 900, 5000, 0]), "window": "1kb"}


def test_selectors_compare_only_within_the_window():
    dropper = cs.DropCorrelated(prefer="common", **PLACES).fit(COPIES)
    chooser = cs.SelectByCorrelation(4, max_correlation=0.9, **PLACES).fit(COPIES, COPIES[:, 0])
    for selector in dropper, chooser:
        np.testing.assert_array_equal(selector.get_support(), [True, False, True, True])
    with pytest.raises(cs.InputError, match="give that too"):
        cs.SelectByCorrelation(loci=PLACES["loci"]).fit(COPIES, COPIES[:, 0])
