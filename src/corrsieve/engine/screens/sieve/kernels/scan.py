"""The sieve's inner loop: int8 tiles, then drafts for the pairs that the tiles let through."""

from typing import Any

import numpy as np

from corrsieve.engine import grades
from corrsieve.engine.grades import LAST_PARTNER
from corrsieve.engine.screens.sieve.kernels.drafts import chord_of, estimate
from corrsieve.engine.screens.sieve.kernels.sketches import (
    CHORD,
    DRIFT,
    ERROR,
    GAP_PLANE,
    GAPS,
    LEVERAGE,
    NOTES,
    REST,
    SCALE,
    SQUARE_PLANE,
    SQUARES,
    SUM,
    VALUE_PLANE,
)
from corrsieve.simd.compiling import compiled, inlined, outlined
from corrsieve.simd.tiles import (
    AMPLITUDE,
    BIAS,
    COLUMNS,
    ROWS,
    column_peaks,
    multiply,
    store_tile,
)
from corrsieve.simd.vectors import bits, count_bits, load, lowest_bit, sqrt, store

# Columns are ordered, and skipped by the band, in strips. Every tile shape divides one.
STRIP = 192
REACH = NOTES
# What `scan` keeps between the calls for one task.
CURSOR, TILES, HITS, MASKED, SURVIVORS = range(5)
COUNTERS = 5

BOUND_ROUNDING = 4e-6
_WORTH_MASKING = 6
_ROWS_IN_A_WORD = 64 // COLUMNS
# The (row, panel) planes whose products give the moments of two columns on their shared rows.
_ROW_PLANES = (VALUE_PLANE, GAP_PLANE, SQUARE_PLANE, GAP_PLANE, GAP_PLANE)
_PANEL_PLANES = (GAP_PLANE, VALUE_PLANE, GAP_PLANE, SQUARE_PLANE, GAP_PLANE)

grade = inlined(grades.grade)
reach = inlined(grades.reach)
strength_of = inlined(grades.strength_of)


def new_scratch() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Room for one row of tiles: its addresses, its notes, its products and its survivors."""
    return (
        np.empty((3, 2, ROWS), np.int64),
        np.empty((ROWS, NOTES + 1), np.float32),
        np.empty((6, ROWS, COLUMNS), np.int32),
        np.empty(ROWS, np.int64),
    )


@compiled(allocates=False)
def pack_panel(words: np.ndarray, notes: np.ndarray, slots: np.ndarray, panel: tuple) -> None:
    """Interleave the sketches in `slots`, given four bytes to a word, and turn their notes."""
    panel_words, panel_notes = panel
    depth = words.shape[2]
    for place in range(panel_notes.shape[1]):
        slot = slots[min(place, len(slots) - 1)]
        for note in range(NOTES):
            panel_notes[note, place] = notes[slot, note]
        for plane in range(len(words)):
            source = words[plane, slot]
            target = panel_words[plane, place // COLUMNS]
            for word in range(depth):
                # Adds the bias to four signed bytes at once, with no carry between them.
                biased = ((source[word] & 0x7F7F7F7F) + BIAS * 0x01010101) ^ (
                    source[word] & 0x80808080
                )
                target[word, place % COLUMNS] = biased


@inlined
def _notes(panel_notes: np.ndarray, note: int, column: int) -> Any:
    return load(panel_notes, note * panel_notes.shape[1] + column, COLUMNS, np.float32)


@inlined
def least_product(chord: Any) -> Any:
    """The least product of two unit vectors that are at most `chord` apart."""
    return (1.0 - BOUND_ROUNDING) - 0.5 * chord * chord


@inlined
def _sift(scratch: tuple, panel_notes: np.ndarray, column: int, sign: int, stretch: float) -> int:
    """Mark the pairs of a stored tile whose bound reaches their bar, and count them."""
    _, row_notes, products, masks = scratch
    scales, rests = _notes(panel_notes, SCALE, column), _notes(panel_notes, REST, column)
    chords, reaches = _notes(panel_notes, CHORD, column), _notes(panel_notes, REACH, column)
    survivors = 0
    for row in range(ROWS):
        own = row_notes[row]
        value = load(products, row * COLUMNS, COLUMNS, np.float32) * scales * own[SCALE]
        bound = (value * sign if sign else abs(value)) + rests * own[REST]
        needed = least_product(max(reaches, own[REACH]) + chords + own[CHORD])
        masks[row] = bits(bound >= min(needed, needed * stretch))
        survivors += count_bits(masks[row])
    return survivors


@outlined
def _sift_with_gaps(
    sketch: tuple, panel: tuple, scratch: tuple, column: int, sign: int, table: tuple
) -> None:
    """Narrow the marks by the correlation of the sketches on just the rows that both have."""
    words, notes = panel[:2]
    addresses, row_notes, products, masks = scratch
    _, _, height, centre, min_overlap = table
    for number in range(5):
        tile = words[_PANEL_PLANES[number], column // COLUMNS]
        rows = addresses[_ROW_PLANES[number]]
        store_tile(products[number + 1], multiply(sketch[0], sketch[1], rows, tile, len(tile)))
    gaps, squares = _notes(notes, GAPS, column), _notes(notes, SQUARES, column)
    for row in range(ROWS):
        own, at, step = row_notes[row], row * COLUMNS, ROWS * COLUMNS
        both_gaps = load(products, 5 * step + at, COLUMNS, np.float32)
        x_lost, y_lost = gaps - both_gaps, own[GAPS] - both_gaps
        shared = (height - own[GAPS]) - x_lost
        weight, root = np.float32(centre) / shared, sqrt(shared)
        x_sum = own[SUM] - load(products, step + at, COLUMNS, np.float32)
        y_sum = _notes(notes, SUM, column) - load(products, 2 * step + at, COLUMNS, np.float32)
        x_squares = own[SQUARES] - load(products, 3 * step + at, COLUMNS, np.float32) * AMPLITUDE
        y_squares = squares - load(products, 4 * step + at, COLUMNS, np.float32) * AMPLITUDE
        x_inverse = 1.0 / sqrt(max(x_squares - x_sum * x_sum * weight, 1e-6))
        y_inverse = 1.0 / sqrt(max(y_squares - y_sum * y_sum * weight, 1e-6))
        x_error = own[ERROR] + x_lost * root * own[DRIFT]
        y_error = _notes(notes, ERROR, column) + y_lost * root * _notes(notes, DRIFT, column)
        if own[LEVERAGE] > 0 or bits(_notes(notes, LEVERAGE, column) > 0.0):
            leverage, errors = _notes(notes, LEVERAGE, column), _notes(notes, ERROR, column)
            # As `chords.refit_move`, with margins for float32.
            odds = 1.001 / max(0.9999 - leverage - own[LEVERAGE], 1e-12)
            x_cut = sqrt(abs(own[SQUARES] * 1.000001 - x_squares)) + own[ERROR]
            y_cut = sqrt(abs(squares * 1.000001 - y_squares)) + errors
            x_error = x_error + x_cut * sqrt(odds * leverage)
            y_error = y_error + y_cut * sqrt(odds * own[LEVERAGE])
        chords = chord_of(x_error * x_inverse) + chord_of(y_error * y_inverse)
        product = load(products, at, COLUMNS, np.float32) - x_sum * y_sum * weight
        product = max(product * sign, 0) if sign else abs(product)
        bound = (product + (squares + own[SQUARES]) * 1e-6) * x_inverse * y_inverse
        needed = least_product(max(_notes(notes, REACH, column), own[REACH]) + chords)
        masks[row] &= bits((bound >= needed) & (shared >= min_overlap))


@inlined
def _load_rows(sketch: tuple, rows: tuple, top: int, bars: np.ndarray, scratch: tuple) -> tuple:
    """Point the scratch at the rows from `top` on. Returns the largest of their notes."""
    planes, starts, notes = sketch
    slots, ids = rows
    addresses, row_notes = scratch[:2]
    scale = rest = chord = farthest = np.float32(0)
    for row in range(ROWS):
        place, own = min(top + row, len(slots) - 1), row_notes[row]
        for plane in range(len(planes)):
            line = plane * planes.shape[1] + slots[place]
            addresses[plane, 0, row] = line * planes.shape[2]
            addresses[plane, 1, row] = line * starts.shape[2]
        for note in range(NOTES):
            own[note] = notes[slots[place], note]
        own[REACH] = reach(bars[ids[place]])
        scale, rest = max(scale, own[SCALE]), max(rest, own[REST])
        chord, farthest = max(chord, own[CHORD]), max(farthest, own[REACH])
    return scale, rest, chord, farthest


@inlined
def _next_hit(
    sketch: tuple, panel: tuple, scratch: tuple, largest: tuple, column: int, end: int
) -> int:
    """Find, and store, the first tile that the rows' largest notes cannot rule out.

    The loop writes nothing, so all that it reads about the rows stays in registers.
    """
    words, notes = panel[:2]
    scale, rest, chord, farthest = largest
    while column < end:
        own = words[0, np.uint64(column) // np.uint64(COLUMNS)]
        tile = multiply(sketch[0], sketch[1], scratch[0], own, words.shape[2])
        bound = column_peaks(tile) * _notes(notes, SCALE, column) * scale
        bound += _notes(notes, REST, column) * rest
        chords = max(_notes(notes, REACH, column), farthest) + _notes(notes, CHORD, column)
        if bits(bound >= least_product(chords + chord)):
            store_tile(scratch[2], tile)
            break
        column += COLUMNS
    return column


@inlined
def _list_survivors(masks: np.ndarray, top: int, column: int, out: tuple, count: int) -> int:
    """Append the places of a tile's marked pairs. Few loops mean few mispredicted branches."""
    for first in range(0, ROWS, _ROWS_IN_A_WORD):
        word = 0
        for row in range(first, min(first + _ROWS_IN_A_WORD, ROWS)):
            word |= masks[row] << (row - first) * COLUMNS
        while word:
            place, word = np.uint64(lowest_bit(word)), word & (word - 1)
            out[0][np.uint64(count)] = top + first + place // np.uint64(COLUMNS)
            out[1][np.uint64(count)] = column + place % np.uint64(COLUMNS)
            count += 1
    return count


@inlined
def _estimate_listed(
    ids: tuple, rule: tuple, scope: tuple, table: tuple, out: tuple, start: int, stop: int
) -> Any:
    """Turn listed places into the pairs whose drafts may reach a bar. Returns where those end."""
    bars, sign = rule[:2]
    places, window = scope
    lefts, rights, estimates, radii = out
    count = np.uint64(start)
    for at in range(np.uint64(start), np.uint64(stop)):
        left, right = (
            np.int64(ids[0][np.uint32(lefts[at])]),
            np.int64(ids[1][np.uint32(rights[at])]),
        )
        if window >= 0 and abs(places[left] - places[right]) > window:
            continue
        r, radius = estimate(table, left, right)
        lefts[count], rights[count] = min(left, right), max(left, right)
        estimates[count], radii[count] = r, radius
        best = grade(strength_of(r, sign) + radius, LAST_PARTNER) + LAST_PARTNER
        own = best - min(right, LAST_PARTNER) >= bars[np.uint64(left)]
        other = best - min(left, LAST_PARTNER) >= bars[np.uint64(right)]
        count += np.uint64((own | other) & (r == r))
    return np.int64(count)


@compiled(allocates=False)
def scan(
    sketch: tuple[np.ndarray, np.ndarray, np.ndarray],
    rows: tuple[np.ndarray, np.ndarray],
    panel: tuple[np.ndarray, np.ndarray, np.ndarray],
    visit: tuple[np.ndarray, np.ndarray, int],
    rule: tuple[np.ndarray, int, int, float, bool],
    scope: tuple[np.ndarray, int],
    table: tuple,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    state: np.ndarray,
    out: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
) -> int:
    """Write to `out` the pairs of a visit that may reach their bar, and return how many.

    Returns early, to be called again, once another row of tiles might not fit. A visit is some
    strips of `rows`, which strips of the panel each meets, and the place among the rows of the
    panel's first column, since a row only meets later columns.
    """
    row_ids = rows[1]
    _, notes, ids = panel
    strips, visits, offset = visit
    bars, sign, tile_sign, stretch, only_count = rule
    masks, masked = scratch[3], len(sketch[0]) > 1
    for column in range(notes.shape[1]):
        notes[REACH, column] = reach(bars[ids[min(column, len(ids) - 1)]])

    count = 0
    while state[CURSOR] < len(strips) * STRIP and count + ROWS * len(ids) <= len(out[0]):
        strip = state[CURSOR] // STRIP
        top = strips[strip] * STRIP + state[CURSOR] % STRIP
        state[CURSOR] += ROWS
        if top >= len(row_ids):
            continue
        largest, listed = _load_rows(sketch, rows, top, bars, scratch), count
        earliest = max(top + 1 - offset, 0) // COLUMNS * COLUMNS
        for part in range(visits.shape[1]):
            if not visits[strip, part]:
                continue
            begin, end = max(part * STRIP, earliest), min((part + 1) * STRIP, len(ids))
            state[TILES] += max(end - begin + COLUMNS - 1, 0) // COLUMNS
            column = begin - COLUMNS
            while True:
                column = _next_hit(sketch, panel, scratch, largest, column + COLUMNS, end)
                if column >= end:
                    break
                state[HITS] += 1
                survivors = _sift(scratch, notes, column, tile_sign, stretch)
                if masked and survivors >= _WORTH_MASKING:
                    state[MASKED] += 1
                    _sift_with_gaps(sketch, panel, scratch, column, sign, table)
                if top + ROWS > min(offset + column, len(row_ids)) or column + COLUMNS > end:
                    for row in range(ROWS):
                        skipped = min(max(top + row + 1 - offset - column, 0), COLUMNS)
                        width = min(end - column, COLUMNS) * (top + row < len(row_ids))
                        masks[row] = masks[row] >> skipped << skipped & (1 << width) - 1
                listed = _list_survivors(masks, top, column, out, listed)
        state[SURVIVORS] += listed - count
        if not only_count:
            count = _estimate_listed((row_ids, ids), rule, scope, table, out, count, listed)
    return count


@compiled(allocates=False)
def sample_peaks(
    sketch: tuple,
    rows: tuple,
    panel: tuple,
    sign: int,
    bars: np.ndarray,
    scratch: tuple,
    peaks: np.ndarray,
) -> None:
    """Deal the tiles of some rows among groups, and raise each column's peak strength in each."""
    words, notes, ids = panel
    row_notes, products = scratch[1], scratch[2]
    for top in range(0, len(rows[0]), ROWS):
        _load_rows(sketch, rows, top, bars, scratch)
        group = peaks[top // ROWS % len(peaks)]
        for column in range(0, len(ids), COLUMNS):
            own = words[0, column // COLUMNS]
            store_tile(products, multiply(sketch[0], sketch[1], scratch[0], own, words.shape[2]))
            peak, scales = load(group, column, COLUMNS, np.float32), _notes(notes, SCALE, column)
            for row in range(ROWS):
                value = load(products, row * COLUMNS, COLUMNS, np.float32)
                value *= scales * row_notes[row, SCALE]
                peak = max(peak, value * sign if sign else abs(value))
            store(group, column, peak)
