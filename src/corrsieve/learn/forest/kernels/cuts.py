"""The best place to cut one column at one node: exact, and without comparing any two values.

Rows fall into bins by their rank within the node, and the cut is sought between bins. Gini
impurity is the squared error of one-hot targets, so one formula serves both kinds of tree: a cut
gains |L|² · W / (W_left · W_right), where L sums the weighted, centred targets on its left.
"""

from typing import Any

import numpy as np

from corrsieve.learn.forest.kernels.parts import Rows, Scratch, Summary, as_array
from corrsieve.simd.compiling import inlined
from corrsieve.simd.vectors import count_bits, largest, load, splat, store, where

# Gains closer than this share of the node's impurity are ties, which the earlier draw wins.
TIE = 1e-11
LANES = 8
_STEPS = np.arange(LANES, dtype=np.int32)
_FEW_BINS = 4
_FEW_ROWS = 32


@inlined
def most_bins(count: int) -> int:
    """More than `count` rows can come to need, in `bits`, `counts` or `bins`."""
    return 4 * count + 16


@inlined
def _fill(memory: Any, count: int, value: float) -> None:
    for place in range(count):
        memory[place] = value


@inlined
def _rank(scratch: Scratch, count: int, low: int, span: int) -> int:
    """Put in `keys` each code's rank among the distinct codes, and count those.

    Each round refines the ranks by six more bits: a code marks its bit in its group's word, and
    its new rank is the number of marks before that one.
    """
    codes, keys, bits, before = scratch.codes, scratch.keys, scratch.bits, scratch.counts
    shift = 6
    while span >> shift >= most_bins(count):
        shift += 6
    groups = (span >> shift) + 1
    for row in range(count):
        keys[row] = (codes[row] - low) >> shift
    while shift:
        shift -= 6
        _fill(bits, groups, 0)
        for row in range(count):
            bits[keys[row]] |= 1 << (((codes[row] - low) >> shift) & 63)
        marks = 0
        for group in range(groups):
            before[group] = marks
            marks += count_bits(bits[group])
        for row in range(count):
            lower = (1 << (((codes[row] - low) >> shift) & 63)) - 1
            keys[row] = before[keys[row]] + count_bits(bits[keys[row]] & lower)
        groups = marks
    return groups


@inlined
def _count_keys(scratch: Scratch, count: int, n_bins: int) -> None:
    _fill(scratch.counts, n_bins, 0)
    for row in range(count):
        scratch.counts[scratch.keys[row]] += 1


@inlined
def _allowed_cuts(scratch: Scratch, count: int, n_bins: int, size: int, least: int) -> Any:
    """The range of bins after which a cut leaves `least` of the node's `size` rows on each side."""
    _count_keys(scratch, count, n_bins)
    scratch.counts[scratch.keys[count - 1]] += size - count  # Stand-ins for zeros come last.
    first, stop, rows = 0, 0, 0
    for key in range(n_bins):
        rows += scratch.counts[key]
        first += rows < least
        stop += rows <= size - least
    return first, stop


@inlined
def _sum_into_bins(sums: Any, keys: Any, count: int, bins: Any, n_bins: int) -> None:
    """Add up weights and one target by key. The last bin is never looked at."""
    if n_bins <= _FEW_BINS:
        # Adding to one place in memory again and again is slower than a vectorised pass per bin.
        for key in range(n_bins - 1):
            weight, value = 0.0, 0.0
            for row in range(count):
                member = np.float64(keys[row] == np.int32(key))
                weight += member * sums[2 * row]
                value += member * sums[2 * row + 1]
            bins[2 * key], bins[2 * key + 1] = weight, value
        return
    _fill(bins, 2 * n_bins, 0.0)
    for row in range(count):
        key, weight, value = 2 * keys[row], sums[2 * row], sums[2 * row + 1]
        bins[key] += weight
        bins[key + 1] += value


@inlined
def _cut_one_target(
    rows: Rows, count: int, summary: Summary, scratch: Scratch, n_bins: int, limits: Any, bar: float
) -> Any:
    bins, total = scratch.bins, summary.weight
    first, stop, lightest = limits
    _sum_into_bins(rows.sums, scratch.keys, count, bins, n_bins)
    cut, weight, left = -1, 0.0, 0.0
    scaled_bar, tie = bar / total, TIE * summary.impurity / total
    for key in range(stop):
        weight += bins[2 * key]
        left += bins[2 * key + 1]
        balance = weight * (total - weight)
        if left * left > scaled_bar * balance:  # noqa: SIM102 (the outer test is nearly always false)
            if key >= first and min(weight, total - weight) >= lightest:
                cut, scaled_bar = key, left * left / balance + tie
    return cut, scaled_bar * total


@inlined
def _cut_by_trial(
    rows: Rows, count: int, summary: Summary, scratch: Scratch, extremes: Any, limits: Any
) -> Any:
    """Try each row's code as a threshold, or each code in their range if those are fewer."""
    (low, high), (lightest, bar) = extremes, limits
    codes, gains, greatest = scratch.codes, scratch.bins, splat(-np.inf, LANES)
    by_row, trials = count < high - low, min(count, high - low)
    for first in range(0, trials, LANES):
        # Leftovers beyond `trials` do no harm: any number is a threshold.
        if by_row:
            thresholds = load(as_array(codes), first, LANES, np.int32)
        else:
            thresholds = load(_STEPS, 0, LANES, np.int32) + (low + first)
        weight = left = splat(0.0, LANES)
        for row in range(count):
            goes_left = thresholds >= codes[row]
            weight += where(goes_left, splat(rows.sums[2 * row], LANES), 0.0)
            left += where(goes_left, splat(rows.sums[2 * row + 1], LANES), 0.0)
        rest = summary.weight - weight
        gain = where(min(weight, rest) >= lightest, left * left / (weight * rest), -np.inf)
        store(as_array(gains), first, gain)
        greatest = max(greatest, gain)
    best = largest(greatest)
    if best * summary.weight <= bar:
        return -1, bar
    code, tie = np.int64(high), TIE * summary.impurity
    for trial in range(trials):
        threshold = codes[trial] if by_row else low + trial
        code = min(code, threshold if (best - gains[trial]) * summary.weight <= tie else code)
    return code, best * summary.weight + tie


@inlined
def _cut_by_histogram(
    rows: Rows, count: int, summary: Summary, scratch: Scratch, n_bins: int, limits: Any, bar: float
) -> Any:
    bins, keys, left, total = scratch.bins, scratch.keys, scratch.left, summary.weight
    first, stop, lightest = limits
    lanes = summary.n_classes + summary.lanes
    _fill(bins, lanes * n_bins, 0.0)
    if summary.n_classes:
        for row in range(count):
            bins[lanes * keys[row] + 1 + rows.labels[row]] += rows.sums[row]
        for key in range(n_bins):
            weight = 0.0
            for lane in range(1, lanes):
                weight += bins[lanes * key + lane]
            bins[lanes * key] = weight
    else:
        for row in range(count):
            key = lanes * keys[row]
            for lane in range(lanes):
                bins[key + lane] += rows.sums[lanes * row + lane]
    _fill(left, lanes, 0.0)
    cut, weight, centre = -1, 0.0, 1.0 if summary.n_classes else 0.0
    for key in range(stop):
        weight += bins[lanes * key]
        squares = 0.0
        for lane in range(1, lanes):
            left[lane] += bins[lanes * key + lane]
            squares += (left[lane] - centre * weight * scratch.means[lane - 1]) ** 2
        gain = squares * total / (weight * (total - weight))
        if gain > bar and key >= first and min(weight, total - weight) >= lightest:
            cut, bar = key, gain + TIE * summary.impurity
    return cut, bar


@inlined
def information(weight: float, total: float) -> float:
    """Bits that `weight` rows of one class need, among `total` rows."""
    return weight * np.log2(total / weight) if weight > 0 else 0.0


@inlined
def _entropy_gain(summary: Summary, scratch: Scratch, weight: float) -> float:
    gain = summary.impurity
    for label in range(summary.n_classes):
        gain -= information(scratch.left[label], weight)
        gain -= information(scratch.totals[label] - scratch.left[label], summary.weight - weight)
    return gain


@inlined
def _cut_in_order(
    rows: Rows,
    count: int,
    summary: Summary,
    scratch: Scratch,
    n_bins: int,
    limits: Any,
    bar: float,
    entropy: bool,
) -> Any:
    """Move rows to the left one by one, at a cost that does not depend on the number of classes."""
    keys, order, left, total = scratch.keys, scratch.places, scratch.left, summary.weight
    first, stop, lightest = limits
    _count_keys(scratch, count, n_bins)
    place = 0
    for key in range(n_bins):
        scratch.counts[key], place = place, place + scratch.counts[key]
    for row in range(count):
        place = scratch.counts[keys[row]]
        order[place], scratch.counts[keys[row]] = row, place + 1
    _fill(left, summary.n_classes, 0.0)
    # |L|² expands into sums over the classes of left², left · mean and mean².
    cut, weight, squares, cross, purity = -1, 0.0, 0.0, 0.0, 1 - summary.impurity / total
    for place in range(count - 1):
        row = order[place]
        label, moved, key = rows.labels[row], rows.sums[row], keys[row]
        squares += moved * (2 * left[label] + moved)
        cross += moved * scratch.means[label]
        left[label] += moved
        weight += moved
        gain = (squares + weight * (weight * purity - 2 * cross)) * total
        balance = weight * (total - weight)
        if (entropy | (gain > bar * balance)) and key != keys[order[place + 1]]:
            gain = _entropy_gain(summary, scratch, weight) if entropy else gain / balance
            if gain > bar and first <= key < stop and min(weight, total - weight) >= lightest:
                cut, bar = key, gain + TIE * summary.impurity
    return cut, bar


@inlined
def best_cut(
    rows: Rows,
    count: int,
    summary: Summary,
    scratch: Scratch,
    extremes: Any,
    leaf_limits: Any,
    bar: float,
    entropy: bool,
) -> Any:
    """The highest code left of the best cut, or -1 if no cut clears `bar`; and the new bar."""
    fewest, lightest = leaf_limits
    low, high = extremes
    n_bins = high - low + 1
    if summary.lanes == 2 and fewest == 1:
        # Up to these sizes, trying everything beats putting rows into bins.
        most_rows = 2 * _FEW_ROWS if n_bins < _FEW_BINS else _FEW_ROWS
        if count <= most_rows or _FEW_BINS <= n_bins <= 2 * LANES + 1:
            return _cut_by_trial(rows, count, summary, scratch, extremes, (lightest, bar))
    if n_bins > 2 * count:
        n_bins = _rank(scratch, count, low, high - low)
    else:
        for row in range(count):
            scratch.keys[row] = scratch.codes[row] - low
    first, stop = 0, n_bins - 1
    if fewest > 1:
        first, stop = _allowed_cuts(scratch, count, n_bins, summary.size, fewest)
    limits = (first, stop, lightest)
    if summary.lanes == 2:
        cut, bar = _cut_one_target(rows, count, summary, scratch, n_bins, limits, bar)
    elif entropy or n_bins * summary.n_classes > 2 * count:
        cut, bar = _cut_in_order(rows, count, summary, scratch, n_bins, limits, bar, entropy)
    else:
        cut, bar = _cut_by_histogram(rows, count, summary, scratch, n_bins, limits, bar)
    code = np.int32(-1)
    for row in range(count if cut >= 0 else 0):
        code = max(code, scratch.codes[row] if scratch.keys[row] <= cut else np.int32(-1))
    return np.int64(code), bar
