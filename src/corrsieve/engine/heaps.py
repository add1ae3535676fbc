"""Min-heaps that hold the best grades seen so far, with the weakest of them at the root."""

import numpy as np

from corrsieve.simd.compiling import compiled, inlined


@inlined
def replace_weakest(heap: np.ndarray, value: int) -> None:
    parent, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1] < heap[child]
        if heap[child] >= value:
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = value


@compiled(allocates=False)
def raise_bars(heaps: np.ndarray, bars: np.ndarray, owners: np.ndarray, grades: np.ndarray) -> None:
    """Put each grade on its owner's heap, whose root then is a bar for that column."""
    for entry in range(len(owners)):
        owner = owners[entry]
        if grades[entry] > heaps[owner, 0]:
            replace_weakest(heaps[owner], grades[entry])
            bars[owner] = max(bars[owner], heaps[owner, 0])
