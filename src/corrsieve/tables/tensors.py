"""A Torch tensor that stays on its card. To the host it is a stored matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from corrsieve.tables.storage import Matrix
from corrsieve.tables.views import ColumnsOf, Transposed


@dataclass(frozen=True, eq=False)
class TensorMatrix:
    tensor: Any

    @classmethod
    def of(cls, tensor: Any) -> Self | None:
        """None unless it is a dense table of real numbers on a card."""
        if not getattr(tensor, "is_cuda", False) or "strided" not in str(tensor.layout):
            return None
        if tensor.ndim != 2 or not tensor.numel() or tensor.is_complex():
            return None
        import torch

        # A search may run in another thread, whose stream would not wait for the caller's.
        torch.cuda.current_stream(tensor.device).synchronize()
        return cls(tensor.detach())

    @property
    def shape(self) -> tuple[int, int]:
        return self.tensor.shape[0], self.tensor.shape[1]

    @property
    def dtype(self) -> np.dtype:
        return self.read(slice(0, 0), slice(0, 0)).dtype

    def read(self, rows: slice, columns: slice) -> np.ndarray:
        return to_array(self.tensor[rows, columns])


def to_array(tensor: Any) -> np.ndarray:
    """A dense tensor from any device. NumPy has no bfloat16, so narrow floats become float32."""
    narrow = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.cpu().float() if narrow else tensor).numpy(force=True)


def card_of(matrix: Matrix) -> str | None:
    """The card on which a matrix lies, or the one that it is a view of."""
    if isinstance(matrix, ColumnsOf | Transposed):
        return card_of(matrix.source)
    return f"cuda:{matrix.tensor.device.index or 0}" if isinstance(matrix, TensorMatrix) else None


def tensor_of(matrix: Matrix) -> Any:
    """The numbers of such a matrix as a tensor on that card, and otherwise None."""
    if isinstance(matrix, TensorMatrix):
        return matrix.tensor
    if card_of(matrix) is None:
        return None
    if isinstance(matrix, Transposed):
        return tensor_of(matrix.source).T
    assert isinstance(matrix, ColumnsOf)
    source, kept = matrix.source, matrix.kept
    # Columns are picked before rows, so that a few of them never cost a copy of the whole.
    if isinstance(source, ColumnsOf):
        return tensor_of(ColumnsOf(source.source, source.kept[kept]))
    return tensor_of(source)[:, kept.copy()]
