import numpy as np
import pandas as pd
import pytest

import corrsieve as cs

AWKWARD = ["</script><img src=x>", "$a_b$", "名前"]


@pytest.fixture(scope="session")
def frame():
    """Two groups, a copy, a pair made by one row, gaps, and each kind of skipped column."""
    rng = np.random.default_rng(0)
    first, second = rng.standard_normal((2, 120))
    noise = rng.standard_normal((9, 120))
    noise[:2, 17] = 60
    columns = dict(zip(AWKWARD, noise, strict=False))
    columns |= {f"a{i}": (-1) ** i * first + 0.2 * i * noise[3 + i] for i in range(4)}
    columns |= {"b0": second, "b1": second + 0.4 * noise[7], "b0 again": 3 - 2 * second}
    columns |= {"gappy": np.where(noise[8] > 0.5, np.nan, np.exp(first + 0.5 * noise[8]))}
    columns |= {"rare": np.arange(120) == 5, "constant": 1.0, "empty": np.nan}
    return pd.DataFrame(columns).assign(kind=np.where(second > 0, "up", "down"))


@pytest.fixture(scope="session")
def report(frame):
    return cs.report(frame, target="a0", title="<b>Planted</b>")
