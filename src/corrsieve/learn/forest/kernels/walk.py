"""Sends rows down trees."""

from typing import Any

import numpy as np

from corrsieve.simd.compiling import compiled, inlined

# Rows that descend together, a level at a time, so that none waits for another's branch or load.
_CONVOY = 128


@compiled
def spread(starts: Any, columns: Any, data: Any, slots: Any, block: Any, wipe: bool) -> None:
    """Write sparse rows into a dense block, each column in its slot, or wipe them off again."""
    for row in range(len(starts) - 1):
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            block[row, slots[np.uintp(columns[entry])]] = 0 if wipe else data[entry]


@inlined
def _goes_right(value: float, node: Any) -> Any:
    return (value > node.value) | ((value != value) & (node.link & 1))


@inlined
def _arrive(
    records: Any, place: Any, row: int, tree: int, in_bag: Any, sums: Any, leaves: Any
) -> None:
    if len(leaves):
        leaves[row, tree] = place
    elif len(in_bag) == 0 or not in_bag[tree, row]:
        while True:
            leaf = records[place]
            sums[np.uintp(row), np.uintp(leaf.link)] += leaf.value
            place = np.uintp(~leaf.column)
            if not place:
                break


@compiled(allocates=False)
def sweep(
    entries: Any, room: Any, nodes: Any, roots: Any, in_bag: Any, sums: Any, leaves: Any
) -> None:
    """`walk` for the CSC arrays in `entries`, at a cost that does not depend on depth.

    A path is the run of nodes that zeros go down, and is named after the first. Parents come
    before their children, and each sends off its path those rows that have an entry to say so.
    """
    unsigned = np.uintp
    (starts, rows, data), (path_of_row, path_of_node, end_of_path) = entries, room
    for tree in range(len(roots) - 1):
        records = nodes[roots[tree] : roots[tree + 1]]
        path_of_row[:] = 0
        path_of_node[0] = end_of_path[0] = 0
        for place in range(len(records)):
            node = records[place]
            if node.column < 0:
                continue
            zeros_right, path = _goes_right(0.0, node), path_of_node[place]
            stay = unsigned((node.link >> 1) + zeros_right)
            leave = unsigned((node.link >> 1) + 1 - zeros_right)
            path_of_node[stay], end_of_path[path] = path, stay
            path_of_node[leave] = end_of_path[leave] = leave
            column = unsigned(node.column)
            for entry in range(unsigned(starts[column]), unsigned(starts[column + unsigned(1)])):
                listed = unsigned(rows[entry])
                if path_of_row[listed] == path and _goes_right(data[entry], node) != zeros_right:
                    path_of_row[listed] = leave
        for row in range(len(path_of_row)):
            _arrive(
                records, unsigned(end_of_path[path_of_row[row]]), row, tree, in_bag, sums, leaves
            )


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
                    place = unsigned((node.link >> 1) + _goes_right(value, node))
                    rows[moving], places[moving], arrived[row] = row, place, place
                    moving += unsigned(records[place].column >= 0)
            for row in range(len(convoy)):
                _arrive(records, unsigned(arrived[row]), first + row, tree, in_bag, sums, leaves)
