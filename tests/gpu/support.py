"""Importing this chooses between a card and Triton's interpreter, or skips the importing module."""

import os

import numpy as np
import pytest

_REASON = "needs PyTorch and Triton, which docs/gpu.md says how to install"

torch = pytest.importorskip("torch", reason=_REASON)
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
triton = pytest.importorskip("triton", reason=_REASON)

INTERPRETED = triton.knobs.runtime.interpret
KERNEL, DEVICE = ("cuda-interpreted", "cpu") if INTERPRETED else ("cuda", "cuda")
needs_card = pytest.mark.skipif(INTERPRETED, reason="needs an NVIDIA card")


def lying_on_card(array, dtype=None):
    """A CUDA tensor or, under the interpreter, the table that one becomes."""
    from corrsieve.tables import Table
    from corrsieve.tables.tensors import TensorMatrix

    tensor = torch.as_tensor(array, dtype=dtype, device=DEVICE)
    return Table.of(TensorMatrix(tensor)) if INTERPRETED else tensor


def assert_same(found, expected, kernel=KERNEL):
    assert found.stats["kernel"] == kernel
    for field in "left", "right", "n":
        np.testing.assert_array_equal(getattr(found, field), getattr(expected, field))
    np.testing.assert_allclose(found.r, expected.r, rtol=0, atol=1e-12)
    assert found.skipped == expected.skipped
