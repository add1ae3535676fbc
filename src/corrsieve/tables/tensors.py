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
        block = self.tensor[rows, columns].cpu()
        narrow = block.is_floating_point() and block.element_size() < 4  # NumPy has no bfloat16.
        return (block.float() if narrow else block).numpy(force=True)


def card_of(matrix: Matrix) -> str | None:
    """The card on which a matrix lies, or the one that it is a view of."""
    if isinstance(matrix, ColumnsOf | Transposed):
        return card_of(matrix.source)
    return f"cuda:{matrix.tensor.device.index or 0}" if isinstance(matrix, TensorMatrix) else None


def tensor_of(matrix: Matrix) -> Any:
    """The numbers of such a matrix as a tensor on that card, and otherwise None."""
    if card_of(matrix) is None:
        return None
    tensor, rows, columns = _picks(matrix)
    if (len(rows), len(columns)) == tensor.shape:
        return tensor
    import torch

    down, across = (torch.as_tensor(picks, device=tensor.device) for picks in (rows, columns))
    return tensor[down[:, None], across]


def _picks(matrix: Any) -> tuple[Any, np.ndarray, np.ndarray]:
    """The tensor behind a view, and its rows and columns that the view has."""
    if isinstance(matrix, TensorMatrix):
        return matrix.tensor, np.arange(matrix.shape[0]), np.arange(matrix.shape[1])
    tensor, rows, columns = _picks(matrix.source)
    if isinstance(matrix, Transposed):
        return tensor.T, columns, rows
    return tensor, rows, columns[matrix.kept]
