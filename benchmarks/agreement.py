"""Checks that we and a float32 peer found the same pairs."""

from typing import Any

import numpy as np

from benchmarks.peers import Found
from corrsieve import Pairs

FLOAT32_ERROR = 3e-5


def route(pairs: Pairs) -> str:
    bridges = pairs.stats["bridges"]
    return pairs.stats["kernel"] + f", {bridges} bridges" * (bridges != "none")


def same_pairs(ours: Pairs, theirs: Found, error: float = FLOAT32_ERROR) -> str:
    """A pair may be on one side only if the peer's rounding could move it across the cut."""
    _compare(ours, theirs, np.full(ours.shape[0], np.abs(ours.r).min()), error)
    return route(ours)


def same_neighbours(ours: Pairs, theirs: Found) -> str:
    """As `same_pairs`, with a cut for each column that we did not skip."""
    cuts = np.full(ours.shape[0], np.inf)
    np.minimum.at(cuts, ours.left, np.abs(ours.r))
    _compare(ours, theirs.some(np.isfinite(cuts)[theirs.left]), cuts, FLOAT32_ERROR)
    return route(ours)


def _compare(ours: Pairs, theirs: Found, cuts: np.ndarray, error: float) -> None:
    sides = Found(ours.left, ours.right, np.abs(ours.r)), theirs
    keys = [side.left.astype(np.int64) << 32 | side.right for side in sides]
    _, *places = np.intersect1d(*keys, assume_unique=True, return_indices=True)
    common = [np.abs(side.strength[at]) for side, at in zip(sides, places, strict=True)]
    np.testing.assert_allclose(*common, rtol=0, atol=error)
    for side, at in zip(sides, places, strict=True):
        alone = side.some(np.delete(np.arange(len(side.left)), at))
        np.testing.assert_allclose(np.abs(alone.strength), cuts[alone.left], rtol=0, atol=2 * error)


def same_strengths(ours: Pairs, theirs: Any) -> str:
    """For a peer that gives values without their pairs."""
    strengths = np.sort(np.abs(np.ravel(theirs)))[::-1]
    np.testing.assert_allclose(np.abs(ours.r), strengths, rtol=0, atol=FLOAT32_ERROR)
    return route(ours)
