"""Grows one tree, for classes or for numbers, depth first and a short while at a time."""

from typing import Any, NamedTuple

import numpy as np

from corrsieve.learn.forest.kernels.codes import prefetch_codes, read_codes, stand_in_for_zeros
from corrsieve.learn.forest.kernels.cuts import LANES, TIE, best_cut, information, most_bins
from corrsieve.learn.forest.kernels.draws import Urn, draw, put_all_back
from corrsieve.learn.forest.kernels.parts import (
    NODE,
    Codes,
    Rows,
    Rules,
    Scratch,
    Summary,
    Targets,
    pointer_at,
    pointers,
)
from corrsieve.simd.compiling import compiled, inlined

# Codes read before Python gets a chance to see Ctrl-C.
_EFFORT_PER_CALL = 10_000_000
# A side that is lighter than this share of its node may be nothing but rounding error.
_LIGHTEST_SHARE = 1e-10
_DRAWN_AHEAD = 16


class Sapling(NamedTuple):
    """A tree that is growing. The rows of each pending node are one ascending run of `rows`."""

    weights: Any  # By row of the table.
    weight: float
    rows: Any
    place_of: Any  # Where each row of the table is in `rows`, or -1.
    pending: Any  # Four numbers for each node: its index, first row, size and depth.
    filled: Any  # How many numbers are in `pending`, records in `nodes`, and rows were split.
    # Nodes grow in the order of `rows`, so a column that one found constant is so up to its end.
    constant_until: Any
    gains: Any
    below: Any  # A split's threshold lies between the values of these two rows.
    above: Any
    classes: Any  # The classes that the current node has,
    slot_of: Any  # and where each class is among them, or -1.


class Workshop:
    """The memory in which one thread grows tree after tree."""

    def __init__(self, n_rows: int, n_columns: int, targets: Targets) -> None:
        lanes, classes = 1 + targets.n_outputs, targets.n_classes
        entries, records = n_rows + classes + LANES, n_rows * (1 + targets.n_outputs)
        bins = most_bins.py_func(entries)

        def whole(size: int) -> np.ndarray:
            return np.zeros(size, np.int32)

        self.nodes = np.zeros(records, NODE)
        self.node_rows = Rows(np.zeros(entries * lanes), whole(entries))
        self.listed_rows = Rows(np.zeros(entries * lanes), whole(entries))
        self.scratch = Scratch(
            codes=whole(entries),
            keys=whole(entries),
            places=whole(entries),
            drawn=whole(_DRAWN_AHEAD),
            bits=np.zeros(bins, np.int64),
            counts=whole(bins),
            bins=np.zeros(entries * 2 * lanes),
            left=np.zeros(classes + lanes),
            totals=np.zeros(classes + lanes),
            means=np.zeros(classes + lanes),
        )
        self._sapling = Sapling(
            weights=None,
            weight=0.0,
            rows=None,
            place_of=whole(n_rows),
            pending=np.zeros(4 * entries, np.int64),
            filled=np.zeros(3, np.int64),
            constant_until=whole(n_columns),
            gains=np.zeros(records),
            below=whole(records),
            above=whole(records),
            classes=whole(classes),
            slot_of=whole(classes) - 1,
        )

    def plant(self, weights: np.ndarray) -> Sapling:
        """Start a tree on the rows that have a weight."""
        rows = np.flatnonzero(weights > 0).astype(np.int32)
        sapling = self._sapling._replace(weights=weights, weight=float(weights.sum()), rows=rows)
        sapling.constant_until.fill(0)
        sapling.place_of.fill(-1)
        sapling.place_of[rows] = np.arange(len(rows))
        sapling.pending[:4] = 0, 0, len(rows), 0
        sapling.filled[:] = 4, 1, 0
        return sapling


@inlined
def _summarise_numbers(
    targets: Targets, weights: Any, rows: Any, size: int, out: Rows, means: Any
) -> Summary:
    outputs, total, impurity = targets.n_outputs, 0.0, 0.0
    lanes = outputs + 1
    for output in range(outputs):
        # Measured from the first row, equal targets have an impurity of exactly 0.
        origin, total, shift = targets.values[rows[0] * outputs + output], 0.0, 0.0
        for place in range(size):
            weight = weights[rows[place]]
            value = targets.values[rows[place] * outputs + output] - origin
            out.sums[place * lanes], out.sums[place * lanes + 1 + output] = weight, value
            total += weight
            shift += weight * value
        shift /= total
        means[output] = origin + shift
        for place in range(size):
            weight, value = out.sums[place * lanes], out.sums[place * lanes + 1 + output] - shift
            out.sums[place * lanes + 1 + output] = weight * value
            impurity += weight * value * value
    return Summary(size, total, impurity, 0, lanes, 1 / outputs)


@inlined
def _summarise_classes(
    targets: Targets, tree: Sapling, rows: Any, size: int, out: Rows, scratch: Scratch
) -> Any:
    present, total, impurity = 0, 0.0, 0.0
    for place in range(size):
        label, weight = targets.labels[rows[place]], tree.weights[rows[place]]
        if tree.slot_of[label] < 0:
            tree.slot_of[label], tree.classes[present], scratch.totals[present] = present, label, 0
            present += 1
        out.labels[place], out.sums[place] = tree.slot_of[label], weight
        scratch.totals[tree.slot_of[label]] += weight
    for slot in range(present):
        tree.slot_of[tree.classes[slot]] = -1
        total += scratch.totals[slot]
    for slot in range(present):
        weight = scratch.totals[slot]
        scratch.means[slot] = weight / total
        impurity += information(weight, total) if targets.entropy else weight * (1 - weight / total)
    if present != 2 or targets.entropy:
        return Summary(size, total, impurity, present, 1, 1.0), present
    # Two classes are one 0/1 target, whose squared error is half the Gini impurity.
    for place in range(size - 1, -1, -1):
        weight, centred = out.sums[place], out.labels[place] - scratch.means[1]
        out.sums[2 * place], out.sums[2 * place + 1] = weight, weight * centred
    return Summary(size, total, impurity / 2, 0, 2, 2.0), present


@inlined
def _gains_at_most(node: Rows, summary: Summary, count: int, places: Any) -> float:
    """A bound on any cut of a sparse column, by Cauchy-Schwarz on the side that has no zeros."""
    if summary.lanes != 2:
        return np.inf
    weight, squares = 0.0, 0.0
    for entry in range(count):
        own, value = node.sums[2 * places[entry]], node.sums[2 * places[entry] + 1]
        weight += own
        squares += value * value / own
    rest = summary.weight - weight
    return squares * summary.weight / rest if rest > 0 else np.inf


@inlined
def _best_split(
    codes: Codes,
    rules: Rules,
    entropy: bool,
    urn: Urn,
    tree: Sapling,
    start: int,
    summary: Summary,
    room: tuple[Rows, Rows, Scratch],
) -> Any:
    """Returns the column, the highest code on the left, the side for gaps, gain and effort.

    The side is 0 for left, 1 for right, and -1 if the node has no gaps in that column.
    """
    node_rows, listed_rows, scratch = room
    rows, size = pointer_at(tree.rows, start, np.int32), summary.size
    lightest = max(rules.min_weight_leaf * tree.weight, _LIGHTEST_SHARE * summary.weight)
    best_column, best_code, best_side, bar = -1, -1, -1, -1.0
    drawn, ready, varied = 0, 0, False
    put_all_back(urn)
    # Constant columns count as candidates, but the search goes on until one varies.
    while drawn < urn.n_tickets and (drawn < rules.candidates or not varied):
        if drawn == ready:
            wanted = rules.candidates if drawn < rules.candidates else urn.n_tickets
            ready = min(drawn - drawn % _DRAWN_AHEAD + _DRAWN_AHEAD, wanted)
            for turn in range(drawn, ready):
                scratch.drawn[turn % _DRAWN_AHEAD] = draw(urn)
            for turn in range(drawn, ready):
                prefetch_codes(codes, scratch.drawn[turn % _DRAWN_AHEAD], rows, size)
        column = scratch.drawn[drawn % _DRAWN_AHEAD]
        drawn += 1
        if start < tree.constant_until[column]:
            continue
        tree.constant_until[column] = start + size
        count = read_codes(codes, column, rows, size, tree.place_of, start, scratch)
        if count == 0:
            continue
        packed = node_rows
        if codes.is_sparse and count < size:
            if varied and _gains_at_most(node_rows, summary, count, scratch.places) < bar:
                tree.constant_until[column] = 0
                continue
            zero, packed = codes.zero[column], listed_rows
            count = stand_in_for_zeros(node_rows, summary, count, zero, scratch, packed)
        gap, side = codes.gap[column], 1
        while True:
            low, high = scratch.codes[0], scratch.codes[0]
            for place in range(count):
                low, high = min(low, scratch.codes[place]), max(high, scratch.codes[place])
            if low == high:
                break
            varied, has_gaps, tree.constant_until[column] = True, high == gap, 0
            limits = (rules.min_rows_leaf, lightest)
            code, gain = best_cut(
                packed, count, summary, scratch, (low, high), limits, bar, entropy
            )
            if code >= 0:
                best_column, best_code, bar = column, code, gain
                best_side = side if has_gaps or side == 0 else -1
            if side == 0 or not has_gaps:
                break
            side = 0
            for place in range(count):
                scratch.codes[place] = -1 if scratch.codes[place] == gap else scratch.codes[place]
            for place in range(count):
                scratch.codes[place] += 1
        if bar >= summary.impurity:
            break
    gain = max(bar - TIE * summary.impurity, 0.0) * summary.unit
    return best_column, best_code - (best_side == 0), best_side, gain, drawn * (size + 16)


@inlined
def _partition(
    codes: Codes, tree: Sapling, start: int, size: int, split: Any, scratch: Scratch
) -> Any:
    """Move the left rows first. Gives their count, the gaps' side, and the rows by the cut."""
    column, cut, side = split
    rows, gap = pointer_at(tree.rows, start, np.int32), codes.gap[column]
    count = read_codes(codes, column, rows, size, tree.place_of, start, scratch)
    values = scratch.codes
    if count < size:
        values, zero = scratch.keys, codes.zero[column]
        for place in range(size):
            values[place] = zero
        for entry in range(count):
            values[scratch.places[entry]] = scratch.codes[entry]
    left, lead, below, above = 0, 0.0, -1, 1 << 62
    for place in range(size):
        row, code = rows[place], values[place]
        # A code and its row in one word, so that one comparison follows both.
        below = max(below, code << 32 | row if code <= cut else -1)
        above = min(above, code << 32 | row if code > cut else 1 << 62)
        rows[left], scratch.places[place - left] = row, row
        goes_left = (code <= cut) | ((code == gap) & (side == 0))
        left += goes_left
        lead += (2 * goes_left - 1) * tree.weights[row]
    for place in range(left, size):
        rows[place] = scratch.places[place - left]
    for place in range(size if codes.is_sparse else 0):
        tree.place_of[rows[place]] = start + place
    if side < 0:
        side = int(lead <= TIE * tree.weight)  # Gaps that turn up later follow the heavier child.
    return left, side, below & 0xFFFFFFFF, above & 0xFFFFFFFF


@inlined
def _push(tree: Sapling, node: int, start: int, size: int, depth: int) -> None:
    top = tree.filled[0]
    tree.pending[top], tree.pending[top + 1] = node, start
    tree.pending[top + 2], tree.pending[top + 3] = size, depth
    tree.filled[0] = top + 4


@compiled(reorder=True)
def grow(
    table: Codes,
    answers: Targets,
    rules: Rules,
    tickets: Urn,
    sapling: Sapling,
    memory: tuple[Rows, Rows, Scratch],
    nodes: Any,
) -> bool:
    """Split pending nodes for some milliseconds, and say whether any are left.

    Thresholds are not filled in: `below` and `above` say where they lie.
    """
    codes, targets, urn, tree = (
        pointers(table),
        pointers(answers),
        pointers(tickets),
        pointers(sapling),
    )
    node_rows, scratch = pointers(memory[0]), pointers(memory[2])
    room = node_rows, pointers(memory[1]), scratch
    effort = 0
    while tree.filled[0] and effort < _EFFORT_PER_CALL:
        tree.filled[0] -= 4
        top = pointer_at(tree.pending, tree.filled[0], np.int64)
        node, start, size, depth = top[0], top[1], top[2], top[3]
        rows = pointer_at(tree.rows, start, np.int32)
        if targets.n_classes:
            summary, outputs = _summarise_classes(targets, tree, rows, size, node_rows, scratch)
        else:
            summary = _summarise_numbers(
                targets, tree.weights, rows, size, node_rows, scratch.means
            )
            outputs = targets.n_outputs

        if summary.impurity > 0 and size >= rules.min_rows_split and depth < rules.max_depth:
            column, cut, side, gain, spent = _best_split(
                codes, rules, targets.entropy, urn, tree, start, summary, room
            )
            effort += spent
            if column >= 0 and gain >= rules.min_gain * tree.weight:
                left, side, tree.below[node], tree.above[node] = _partition(
                    codes, tree, start, size, (column, cut, side), scratch
                )
                child = tree.filled[1]
                tree.filled[1] += 2
                tree.filled[2] += size
                nodes[node].column, nodes[node].link = column, 2 * child + side
                tree.gains[node] = gain
                _push(tree, child + 1, start + left, size - left, depth + 1)
                _push(tree, child, start, left, depth + 1)
                continue

        for output in range(outputs):
            following = tree.filled[1] if output + 1 < outputs else 0
            tree.filled[1] += following > 0
            nodes[node].value, nodes[node].column = scratch.means[output], ~following
            nodes[node].link = tree.classes[output] if targets.n_classes else output
            node = following
    return tree.filled[0] > 0
