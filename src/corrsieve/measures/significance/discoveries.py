"""Benjamini and Hochberg's rule, given only the smallest p-values of many tests."""

from typing import Any

import numpy as np

from corrsieve.runtime.threads import spans

_CHUNK = 1 << 16
# A sample misleads with a chance below exp(-28), which is under 1e-12.
_ASSURANCE = 28


def q_values(ordered: np.ndarray, tests: int, out: Any = None) -> np.ndarray:
    """For ascending p-values, each the least tests · p / rank from its own place on."""
    out, least = np.empty(len(ordered)) if out is None else out, 1.0
    for span in reversed(spans(len(ordered), _CHUNK)):
        rates = ordered[span] * tests / np.arange(span.start + 1, span.stop + 1)
        out[span] = np.minimum(np.minimum.accumulate(rates[::-1])[::-1], least)
        least = out[span.start]
    return out


def cut_from_sample(p_values: np.ndarray, size: int, fdr: float) -> float:
    """A p-value above all that the rule accepts, from those of `size` tests drawn at random.

    The rule accepts up to a c at which a share c / fdr of all tests have p <= c. Chernoff's bound
    says how large that share can be, given its count in the sample.
    """
    ordered, cut = np.sort(p_values), np.inf
    count = len(ordered)
    while True:
        most = count + _ASSURANCE + (_ASSURANCE**2 + 2 * _ASSURANCE * count) ** 0.5
        if (lower := fdr * most / size) >= cut:
            return cut
        cut, count = lower, int(ordered.searchsorted(lower, "right"))
