"""Sends rows down trees."""

from typing import Any

import numpy as np

from corrsieve.kernels.compiling import compiled

# Rows that descend together, a level at a time, so that none waits for another's branch or load.
_CONVOY = 128


@compiled
def spread(starts: Any, columns: Any, data: Any, slots: Any, block: Any, wipe: bool) -> None:
    """Write sparse rows into a dense block, each column in its slot, or wipe them off again."""
    for row in range(len(starts) - 1):
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            block[row, slots[np.uintp(columns[entry])]] = 0 if wipe else data[entry]


@compiled
def walk(
    values: Any, slots: Any, nodes: Any, roots: Any, in_bag: Any, sums: Any, leaves: Any
) -> None:
    """Add each row's leaves to `sums`, tree by tree, or note their indices in `leaves`.

    `slots`, unless None, says where each column is in `values`.
    `in_bag`, unless empty, has for each tree the rows that it must pass over.
    """
    unsigned = np.uintp
    rows, places = np.empty(_CONVOY, np.uint32), np.empty(_CONVOY, np.uint32)
    arrived = np.empty(_CONVOY, np.uint32)
    for tree in range(len(roots) - 1):
        records = nodes[roots[tree] : roots[tree + 1]]
        for first in range(0, len(values), _CONVOY):
            convoy = values[first : first + _CONVOY]
            moving = unsigned(0)
            for row in range(len(convoy)):
                rows[moving], places[moving], arrived[row] = row, 0, 0
                moving += unsigned(len(in_bag) == 0 or not in_bag[tree, first + row])
            while moving and records[0].column >= 0:
                count, moving = moving, unsigned(0)
                for walker in range(count):
                    row, node = rows[walker], records[places[walker]]
                    column = node.column if slots is None else slots[unsigned(node.column)]
                    value = convoy[row, unsigned(column)]
                    right = (value > node.value) | ((value != value) & (node.link & 1))
                    place = unsigned((node.link >> 1) + right)
                    rows[moving], places[moving], arrived[row] = row, place, place
                    moving += unsigned(records[place].column >= 0)
            for row in range(len(convoy)):
                place = unsigned(arrived[row])
                if len(leaves):
                    leaves[first + row, tree] = place
                elif len(in_bag) == 0 or not in_bag[tree, first + row]:
                    while True:
                        leaf = records[place]
                        sums[unsigned(first + row), unsigned(leaf.link)] += leaf.value
                        place = unsigned(~leaf.column)
                        if not place:
                            break
