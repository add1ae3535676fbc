"""The merges of a wide table, with no matrix of correlations.

Each active column holds a *match*: the grade of a partner that is at least as good as any older
column. So the best pair is always covered by its younger column, and a merge needs one search, for
the column that it makes. A match whose partner has since merged is *stale*. It is still an upper
bound, and is only searched again if it comes near the head of the queue.

A search has room for `ROWS` probes. The spare ones renew stale matches, and *plan* the merges that
are likely to come next: when one of those happens, only the columns born since are left to search.
"""

from typing import NamedTuple

import numpy as np

from corrsieve.engine.grades import LAST_PARTNER, OPEN, grade
from corrsieve.engine.screens.sieve.kernels.sketches import LANES
from corrsieve.learn.treelets.kernels import rotation as treelet_rotation
from corrsieve.learn.treelets.kernels.panel import (
    Panel,
    Scratch,
    Sketches,
    correlate,
    new_panel,
    search,
    seat,
    sketch,
)
from corrsieve.simd.compiling import compiled, inlined, outlined
from corrsieve.simd.tiles import ROWS
from corrsieve.simd.vectors import load, store

# `key` and `later` order a match's pair by strength, its earlier column and its later one. A plan
# is kept by the younger column of its pair, and is for the other one born at `plan_with`.
_FIELDS = "born slot match match_born key later plan_with plan_time plan_match plan_born"
COLUMN = np.dtype([(name, np.int64) for name in _FIELDS.split()])

_NEVER, _RETIRED = -1, -2
# The queue is a tournament. Spare probes go to the winners of this many parts of it.
_FINALISTS = 64
_LEVEL, _SEATED = range(2)

rotation = inlined(treelet_rotation.rotation)


class Tree(NamedTuple):
    columns: np.ndarray
    deviations: np.ndarray
    winners: np.ndarray
    counts: np.ndarray
    sketches: Sketches
    panel: Panel
    scratch: Scratch


def new_tree(units: np.ndarray, n_rows: int, deviations: np.ndarray) -> Tree:
    """Every match starts out perfect and stale. The caller may put true ones in their place."""
    count = len(deviations)
    columns = np.zeros(count, COLUMN)
    columns["born"], columns["plan_with"] = np.arange(count), _NEVER
    columns["match"], columns["match_born"] = grade(1.0, 0), _NEVER
    leaves = max(_FINALISTS, 1 << (count - 1).bit_length())
    winners = np.full(2 * leaves, count - 1)
    winners[leaves : leaves + count] = np.arange(count)
    room = new_panel(units, n_rows, _crowded.py_func(count) + 1)
    return Tree(columns, deviations.copy(), winners, np.zeros(2, np.int64), *room)


@inlined
def _crowded(active: int) -> int:
    """The number of slots at which it pays to close the gaps between them."""
    return active + active // 16 + 8


@inlined
def _partner(match: int) -> int:
    return LAST_PARTNER - (match & LAST_PARTNER)


@outlined
def _set_match(tree: Tree, column: int, match: int, match_born: int) -> None:
    """Note a column's match, and play its way up the tournament again."""
    columns, winners, partner = tree.columns, tree.winners, _partner(match)
    own = columns[column]
    own["match"], own["match_born"], own["later"] = match, match_born, max(column, partner)
    own["key"] = match + max(partner - column, 0) if match > OPEN else OPEN
    node = (len(winners) // 2 + column) // 2
    while node:
        first, second = columns[winners[2 * node]], columns[winners[2 * node + 1]]
        tied = second["key"] == first["key"] and second["later"] < first["later"]
        winners[node] = winners[2 * node + (second["key"] > first["key"] or tied)]
        node //= 2


@inlined
def _is_stale(columns: np.ndarray, column: int) -> bool:
    return columns[_partner(columns[column]["match"])]["born"] != columns[column]["match_born"]


@inlined
def _by_age(columns: np.ndarray, first: int, second: int) -> tuple[int, int]:
    return (first, second) if columns[first]["born"] < columns[second]["born"] else (second, first)


@inlined
def _is_planned(columns: np.ndarray, first: int, second: int) -> bool:
    older, younger = _by_age(columns, first, second)
    return columns[younger]["plan_with"] == columns[older]["born"]


@outlined
def _blend(tree: Tree, first: int, second: int, spare: int) -> tuple:
    """Write the column that a merge makes to the row `spare`, or else in place."""
    units = tree.sketches.units
    merge, own, other = rotation(first, second, correlate(units, first, second), tree.deviations)
    stays, retires = merge[0], merge[1]
    target = stays if spare == _NEVER else spare
    for row in range(0, units.shape[1], LANES):
        x = load(units[stays], row, LANES, np.float64)
        store(units[target], row, x * own + load(units[retires], row, LANES, np.float64) * other)
    # Lengths would drift from 1 along a chain of merges.
    length = np.sqrt(correlate(units, target, target))
    for row in range(0, units.shape[1], LANES):
        store(units[target], row, load(units[target], row, LANES, np.float64) * (1 / length))
    sketch(tree.sketches, target)
    return merge


@inlined
def _aim(probe: np.void, row: int, owner: int, before: int) -> None:
    probe["row"], probe["owner"], probe["before"], probe["match"] = row, owner, before, OPEN
    probe["match_born"] = probe["first_parent"] = probe["second_parent"] = _NEVER


@inlined
def _next_in_need(tree: Tree) -> int:
    """The best finalist that is stale, or that has no plan for a merge that may well happen."""
    columns, best, best_key = tree.columns, _NEVER, OPEN
    for node in range(_FINALISTS, 2 * _FINALISTS):
        column = tree.winners[node]
        key = columns[column]["key"]
        if key > best_key:
            partner = _partner(columns[column]["match"])
            likely = columns[partner]["key"] <= key and not _is_planned(columns, column, partner)
            if likely or _is_stale(columns, column):
                best, best_key = column, key
    return best


@outlined
def _match_again(tree: Tree, column: int, sign: int) -> None:
    """Search all the columns older than `column`, and put the spare probes to use."""
    columns, probes = tree.columns, tree.scratch.probes
    now, count, stop = len(columns) + tree.counts[_LEVEL], 0, 0
    while column != _NEVER:
        probe, own = probes[count], columns[column]
        if count == 0 or _is_stale(columns, column):
            _aim(probe, column, column, own["born"])
            stop = max(stop, own["slot"])
            _set_match(tree, column, np.int64(OPEN), np.int64(_NEVER))
        else:
            older, younger = _by_age(columns, column, _partner(own["match"]))
            _blend(tree, older, younger, len(columns) + count)
            _aim(probe, len(columns) + count, younger, now)
            probe["first_parent"], probe["second_parent"] = own["born"], own["match_born"]
            columns[younger]["plan_with"] = columns[older]["born"]
            stop = tree.counts[_SEATED]
        count += 1
        column = _next_in_need(tree) if count < ROWS else _NEVER
    search(tree.sketches, tree.panel, tree.scratch, count, np.int64(0), stop, sign)
    for number in range(count):
        probe = probes[number]
        if probe["row"] == probe["owner"]:
            _set_match(tree, probe["owner"], probe["match"], probe["match_born"])
        else:
            own = columns[probe["owner"]]
            own["plan_match"], own["plan_born"] = probe["match"], probe["match_born"]
            own["plan_time"] = now


@inlined
def _follow_plan(tree: Tree, column: int, plan: np.void, sign: int) -> None:
    """Match a new column, given its best partner as of the plan's time."""
    probe, stop = tree.scratch.probes[0], tree.columns[column]["slot"]
    _aim(probe, column, column, tree.columns[column]["born"])
    probe["match"], probe["match_born"] = plan["plan_match"], plan["plan_born"]
    start = stop
    while start and tree.panel.births[start - 1] >= plan["plan_time"]:
        start -= 1
    search(tree.sketches, tree.panel, tree.scratch, np.int64(1), start, stop, sign)
    _set_match(tree, column, probe["match"], probe["match_born"])


@outlined
def _seat_last(tree: Tree, column: int) -> None:
    own = tree.columns[column]
    own["slot"] = tree.counts[_SEATED]
    seat(tree.sketches, tree.panel, column, own["born"], own["slot"])
    tree.counts[_SEATED] += 1


@inlined
def _close_gaps(tree: Tree) -> None:
    panel, seated = tree.panel, tree.counts[_SEATED]
    tree.counts[_SEATED] = 0
    for slot in range(seated):
        taken = panel.scales[slot] > 0
        panel.scales[slot] = np.nan
        if taken:
            _seat_last(tree, np.int64(panel.columns[slot]))


@compiled(allocates=False)
def grow(tree: Tree, merges: np.ndarray, sign: int) -> None:
    """Fill `merges` with the next levels."""
    columns, counts = tree.columns, tree.counts
    for column in range(0 if counts[_LEVEL] else len(columns)):
        sketch(tree.sketches, column)
        _seat_last(tree, column)
        _set_match(tree, column, columns[column]["match"], columns[column]["match_born"])
    for level in range(len(merges)):
        while _is_stale(columns, tree.winners[1]):
            _match_again(tree, tree.winners[1], sign)
        best = tree.winners[1]
        older, younger = _by_age(columns, best, _partner(columns[best]["match"]))
        planned = _is_planned(columns, older, younger)
        stays, retires, r, angle, deviation, remainder = _blend(
            tree, older, younger, np.int64(_NEVER)
        )
        merge = merges[level]
        merge["stays"], merge["retires"], merge["r"], merge["angle"] = stays, retires, r, angle
        merge["deviation"], merge["remainder"] = deviation, remainder
        tree.deviations[stays] = deviation

        for column in (stays, retires):
            tree.panel.scales[columns[column]["slot"]] = np.nan
            columns[column]["plan_with"] = _NEVER
        columns[stays]["born"], columns[retires]["born"] = len(columns) + counts[_LEVEL], _RETIRED
        _set_match(tree, retires, np.int64(OPEN), np.int64(_NEVER))
        counts[_LEVEL] += 1
        if counts[_SEATED] >= _crowded(len(columns) - counts[_LEVEL]):
            _close_gaps(tree)
        _seat_last(tree, stays)
        if planned:
            _follow_plan(tree, stays, columns[younger], sign)
        else:
            _match_again(tree, stays, sign)
