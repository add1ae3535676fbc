"""Checks that we and a float32 peer found the same strengths."""

from typing import Any

import numpy as np

from corrsieve import Pairs

FLOAT32_ERROR = 3e-5


def route(pairs: Pairs) -> str:
    bridges = pairs.stats["bridges"]
    return pairs.stats["kernel"] + f", {bridges} bridges" * (bridges != "none")


def same_strengths(ours: Pairs, theirs: Any) -> str:
    strengths = np.sort(np.abs(np.ravel(theirs)))[::-1]
    np.testing.assert_allclose(np.abs(ours.r), strengths, rtol=0, atol=FLOAT32_ERROR)
    return route(ours)


def same_but_for_the_edge(ours: Pairs, theirs: np.ndarray) -> str:
    """Rounding puts some of the peer's pairs on the wrong side of a threshold."""
    common = min(len(ours), len(theirs))
    same_strengths(ours[:common], theirs[:common])
    extra = np.concatenate([np.abs(ours.r[common - 1 :]), theirs[common - 1 :]])
    assert np.ptp(extra) < 2 * FLOAT32_ERROR
    return f"{len(ours):,} pairs; {route(ours)}"
