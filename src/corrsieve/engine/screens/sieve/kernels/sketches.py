"""Sketches: a column's coordinates on some bridges as int8, with what a bound on r needs.

For sketches q, the product of two columns' stand-ins is at most
``q_i·q_j · SCALE_i · SCALE_j + REST_i · REST_j``, and each stand-in is within `CHORD` of its
column. `docs/how-it-works.md` has the proof.
"""

import math

import numpy as np

from corrsieve.engine.screens.sieve.kernels.drafts import GAP, LONGEST, chord_of, dot
from corrsieve.simd.compiling import compiled, inlined
from corrsieve.simd.tiles import AMPLITUDE, BIAS, LONGEST_HALF, RUN
from corrsieve.simd.vectors import bits, largest, load, rint, splat, store, total, where

LANES = 16
EPSILON = 2.0**-24
MIXING_STAGES = 8

# A sketch's notes. The last six describe its integers, and only the test for gaps reads them.
SCALE, REST, CHORD, SQUARES, SUM, ERROR, GAPS, DRIFT, LEVERAGE = range(9)
NOTES = 9

# The planes of a sketch. Only a table with many gaps has the last two.
VALUE_PLANE, GAP_PLANE, SQUARE_PLANE = range(3)

# 1 for the lanes that become the first two bytes of a word.
_FIRST_HALF = np.resize(np.array([1, 1, 0, 0], np.float32), LANES)
# What rounding can add to the length of half a run, with a little for float32.
_HALF_ROUNDING = 0.51 * (RUN / 2) ** 0.5


@compiled(allocates=False)
def fold(
    drafts: np.ndarray, facts: np.ndarray, columns: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    """Add each weighted row of a unit column to the coordinate that is its number modulo m."""
    width = out.shape[1]
    for slot in range(len(columns)):
        draft, unit = drafts[columns[slot]], facts[columns[slot]]["inverse_length"]
        for coordinate in range(0, width, LANES):
            sums = splat(np.float32(0), LANES)
            for row in range(coordinate, len(draft), width):
                values = load(draft, row, LANES, np.float32)
                sums += where(values != GAP, values, 0) * load(weights, row, LANES, np.float32)
            store(out[slot], coordinate, sums * unit)


@compiled(allocates=False)
def mix(coordinates: np.ndarray) -> None:
    """Turn each row by the stages of a Hadamard transform, which spreads a spike out."""
    width = coordinates.shape[1]
    for slot in range(len(coordinates)):
        values = coordinates[slot]
        for stage in range(MIXING_STAGES):
            stride = LANES << stage
            for top in range(0, width - stride, 2 * stride):
                for place in range(top, min(top + stride, width - stride), LANES):
                    x = load(values, place, LANES, np.float32) * 0.5**0.5
                    y = load(values, place + stride, LANES, np.float32) * 0.5**0.5
                    store(values, place, x + y)
                    store(values, place + stride, x - y)


@compiled(allocates=False)
def survey(
    drafts: np.ndarray,
    facts: np.ndarray,
    bridges: np.ndarray,
    signs: np.ndarray,
    products: np.ndarray,
    signatures: np.ndarray,
) -> None:
    """Each unit draft's products with bridges, and 64 bits that similar columns tend to share."""
    for column in range(len(drafts)):
        draft = drafts[column]
        for bridge in range(len(bridges)):
            products[column, bridge] = dot(draft, bridges[bridge]) * facts[column]["inverse_length"]
        signature = 0
        for half in (0, 32):
            sums = splat(np.int32(0), 32)
            for row in range(half, len(draft), 64):
                values = load(draft, row, 32, np.int32)
                sums += where(values != GAP, values, 0) * load(signs, row, 32, np.int32)
            signature |= bits(sums > 0) << (32 - half)
        signatures[column] = signature


@inlined
def _write_plane(values: np.ndarray, out: np.ndarray, starts: np.ndarray) -> float:
    """Store whole numbers as bytes, with what each run's sums start from. Returns their sum."""
    depth, whole = len(out), 0.0
    for place in range(0, depth - LANES + 1, LANES):
        store(out, place, load(values, place, LANES, np.float32))
    for place in range(depth - depth % LANES, depth, 4):
        store(out, place, load(values, place, 4, np.float32))
    for run in range(len(starts)):
        sums = splat(np.int32(0), LANES)
        for place in range(run * RUN, min((run + 1) * RUN, depth) if RUN else depth, LANES):
            sums += load(values, place, LANES, np.int32)
        first = total(where(load(_FIRST_HALF, 0, LANES, np.float32) > 0, sums, 0)) if RUN else 0
        second = total(sums) - first
        starts[run] = (-BIAS * first & 0xFFFF) + (-BIAS * second << 16) if RUN else -BIAS * second
        whole += first + second
    return whole


@compiled(allocates=False)
def quantise(
    coordinates: np.ndarray,
    columns: np.ndarray,
    facts: np.ndarray,
    tolerances: tuple[float, float, float, bool],
    sketch: tuple[np.ndarray, np.ndarray, np.ndarray],
    first: int,
) -> None:
    """Round coordinates to sketches, which are written from row `first` on.

    `tolerances` are the coordinates' own error, that of their squared length, the finest step
    worth taking, and whether the bridges span everything.
    """
    coordinate_error, square_error, finest_step, whole = tolerances
    planes, starts, notes = sketch
    width = coordinates.shape[1]
    for slot in range(len(columns)):
        values, row, note = coordinates[slot], first + slot, notes[first + slot]
        peaks = squares = errors = rounded_squares = splat(np.float32(0), LANES)
        longest = np.float32(0)
        for top in range(0, width, RUN or width):
            run = splat(np.float32(0), LANES)
            for place in range(top, min(top + (RUN or width), width), LANES):
                value = load(values, place, LANES, np.float32)
                peaks = max(peaks, abs(value))
                run += value * value
            squares += run
            if RUN:
                half = run * load(_FIRST_HALF, 0, LANES, np.float32)
                longest = max(longest, total(half), total(run - half))
        step = max(largest(peaks) / AMPLITUDE, finest_step, 1.1 / LONGEST)
        step = max(step, math.sqrt(longest) / (LONGEST_HALF - _HALF_ROUNDING))
        gain = np.float32(1 / step)
        for place in range(0, width, LANES):
            value = load(values, place, LANES, np.float32) * gain
            rounded = rint(value)
            store(values, place, rounded)
            errors += (value - rounded) * (value - rounded)
            rounded_squares += rounded * rounded
        whole_sum = _write_plane(values, planes[VALUE_PLANE, row], starts[VALUE_PLANE, row])

        rest_squared = 1.0 - total(squares)
        most_rest = 0.0 if whole else math.sqrt(max(rest_squared + square_error, 0.0))
        least_rest_squared = 0.0 if whole else max(rest_squared - square_error, 0.0)
        kept_squared = total(rounded_squares) * step * step * (1 - square_error)
        inverse_length = 1 / math.sqrt(max(kept_squared + least_rest_squared, 1e-12))
        error = math.sqrt(total(errors)) * step * (1 + square_error) + coordinate_error
        draft_chord = facts[columns[slot]]["chord"]
        note[SCALE], note[REST] = step * inverse_length, most_rest * inverse_length
        note[CHORD] = chord_of(error) + draft_chord
        note[SQUARES], note[SUM] = total(rounded_squares) * (1 - square_error), whole_sum
        note[ERROR] = (error + draft_chord) / step
        note[GAPS] = facts[columns[slot]]["gaps"]
        note[LEVERAGE] = facts[columns[slot]]["leverage"]
        note[DRIFT] = facts[columns[slot]]["drift"] * facts[columns[slot]]["inverse_length"] / step


@compiled(allocates=False)
def add_gap_planes(
    rounded: np.ndarray,
    drafts: np.ndarray,
    columns: np.ndarray,
    sketch: tuple[np.ndarray, np.ndarray, np.ndarray],
    first: int,
) -> None:
    """Beside whole sketches, mark each gap and write each square over `AMPLITUDE`, rounded up.

    `rounded` is what `quantise` left of the coordinates, and is written over.
    """
    planes, starts, _ = sketch
    for slot in range(len(columns)):
        draft, values, row = drafts[columns[slot]], rounded[slot], first + slot
        for place in range(0, len(values), LANES):
            value = load(values, place, LANES, np.float32)
            store(values, place, rint((value * value - 0.5) / AMPLITUDE + 0.5))
        _write_plane(values, planes[SQUARE_PLANE, row], starts[SQUARE_PLANE, row])
        for place in range(0, len(values), LANES):
            gaps = load(draft, place, LANES, np.float32) < GAP + 1
            store(values, place, where(gaps, splat(np.float32(1), LANES), 0))
        _write_plane(values, planes[GAP_PLANE, row], starts[GAP_PLANE, row])
