"""The active columns of a growing tree, oldest first, and the search for a best partner in them.

A *probe* is a unit column that wants its best partner among those born before some time. One pass
over the panel serves `ROWS` probes: the sieve's int8 tiles bound each chord, and only the columns
that may be nearest are multiplied in float64.
"""

from typing import Any, NamedTuple

import numpy as np

from corrsieve.engine import grades
from corrsieve.engine.grades import LAST_PARTNER
from corrsieve.engine.screens.sieve.kernels.drafts import DRAFT
from corrsieve.engine.screens.sieve.kernels.scan import BOUND_ROUNDING, least_product
from corrsieve.engine.screens.sieve.kernels.sketches import (
    CHORD,
    EPSILON,
    LANES,
    NOTES,
    SCALE,
    quantise,
)
from corrsieve.simd.arrays import aligned, padded
from corrsieve.simd.compiling import inlined, outlined
from corrsieve.simd.tiles import BIAS, COLUMNS, ROWS, count_runs, multiply, store_tile
from corrsieve.simd.vectors import (
    bits,
    load,
    lowest_bit,
    smallest,
    splat,
    sqrt,
    store,
    total,
    where,
)

# `match` is the grade of the best partner so far, and `match_born` is when that one was born.
PROBE = np.dtype(
    [
        *((name, np.int64) for name in ("row", "owner", "match", "match_born", "hits", "lead")),
        *((name, np.int32) for name in ("before", "first_parent", "second_parent")),
        *((name, np.float32) for name in ("scale", "chord", "reach")),
    ]
)

grade = inlined(grades.grade)
reach = inlined(grades.reach)
strength_of = inlined(grades.strength_of)


class Sketches(NamedTuple):
    """A row for each column, and `ROWS` more for merges that have not happened yet."""

    units: np.ndarray
    planes: np.ndarray
    starts: np.ndarray
    notes: np.ndarray
    coordinates: np.ndarray
    no_draft: np.ndarray
    origin: np.ndarray


class Panel(NamedTuple):
    """Slots in tiles of `COLUMNS`. An empty slot has the scale NaN, which fails every test."""

    words: np.ndarray
    scales: np.ndarray
    chords: np.ndarray
    columns: np.ndarray
    births: np.ndarray


class Scratch(NamedTuple):
    """For each probe, the tiles that may hold its partner and the least chord to their columns."""

    probes: np.ndarray
    addresses: np.ndarray
    products: np.ndarray
    tiles: np.ndarray
    nearest: np.ndarray


def new_units(n_rows: int, count: int) -> np.ndarray:
    """Room for `Sketches.units`, whose padding is zero."""
    units = aligned((count + ROWS, padded(n_rows, LANES)), np.float64)
    units[:, n_rows:] = 0
    return units


def new_panel(units: np.ndarray, n_rows: int, slots: int) -> tuple[Sketches, Panel, Scratch]:
    depth, tiles = padded(n_rows, 4), slots // COLUMNS + 1
    sketches = Sketches(
        units,
        aligned((1, len(units), depth), np.int8),
        np.empty((1, len(units), count_runs(depth)), np.int32),
        np.empty((len(units), NOTES), np.float32),
        np.zeros((1, padded(depth, LANES)), np.float32),
        np.zeros(1, DRAFT),
        np.zeros(1, np.int64),
    )
    panel = Panel(
        aligned((tiles, depth // 4, COLUMNS), np.uint32),
        np.full(tiles * COLUMNS, np.nan, np.float32),
        np.zeros(tiles * COLUMNS, np.float32),
        *np.zeros((2, tiles * COLUMNS), np.int32),
    )
    scratch = Scratch(
        np.zeros(ROWS, PROBE),
        np.empty((2, ROWS), np.int64),
        aligned((ROWS, COLUMNS), np.int32),
        np.empty((ROWS, tiles), np.int64),
        aligned((ROWS, tiles, COLUMNS), np.float32),
    )
    return sketches, panel, scratch


@outlined
def correlate(units: np.ndarray, first: int, second: int) -> float:
    sums, height = splat(0.0, LANES), units.shape[1]
    for row in range(0, height, LANES):
        x = load(units, first * height + row, LANES, np.float64)
        sums += x * load(units, second * height + row, LANES, np.float64)
    return max(-1.0, min(1.0, total(sums)))


@outlined
def sketch(sketches: Sketches, row: int) -> None:
    """Round one row of `units` to int8."""
    unit, coordinates = sketches.units[row], sketches.coordinates
    for place in range(0, len(unit), LANES):
        store(coordinates, place, load(unit, place, LANES, np.float32))
    tolerances = 8 * EPSILON, EPSILON * (len(unit) // LANES + 64), 0.0, np.bool_(True)
    out = sketches.planes, sketches.starts, sketches.notes
    quantise(coordinates, sketches.origin, sketches.no_draft, tolerances, out, row)


@outlined
def seat(sketches: Sketches, panel: Panel, column: int, born: int, slot: int) -> None:
    """Put a column's sketch in a slot."""
    values, words = sketches.planes[0, column], panel.words[slot // COLUMNS]
    for word in range(len(words)):
        place = (word * COLUMNS + slot % COLUMNS) * 4
        store(words.view(np.int8), place, load(values, 4 * word, 4, np.int8) + BIAS)
    panel.scales[slot] = sketches.notes[column, SCALE]
    panel.chords[slot] = sketches.notes[column, CHORD]
    panel.columns[slot], panel.births[slot] = column, born


@inlined
def _multiply(sketches: Sketches, panel: Panel, scratch: Scratch, tile: int) -> None:
    words = panel.words[tile]
    products = multiply(sketches.planes, sketches.starts, scratch.addresses, words, len(words))
    store_tile(scratch.products, products)


@inlined
def _note_hit(panel: Panel, scratch: Scratch, row: int, tile: int, strengths: Any) -> None:
    """Keep the least chords of a tile's columns, and narrow the reach by their greatest."""
    probe = scratch.probes[row]
    births = load(panel.births, tile * COLUMNS, COLUMNS, np.int32)
    allowed = (births != probe["first_parent"]) & (births != probe["second_parent"])
    allowed = allowed & (births < probe["before"]) & (strengths > -2.0)
    slack = load(panel.chords, tile * COLUMNS, COLUMNS, np.float32) + probe["chord"]
    squares = 2.0 - 2.0 * strengths
    least = where(allowed, sqrt(max(squares - 2 * BOUND_ROUNDING, 0.0)) - slack, np.inf)
    most = sqrt(max(squares, 0.0) + 2 * BOUND_ROUNDING) + slack
    greatest = smallest(where(allowed, most, np.inf))
    if greatest < probe["reach"]:
        probe["reach"], probe["lead"] = greatest, probe["hits"]
    store(scratch.nearest[row], probe["hits"] * COLUMNS, least)
    scratch.tiles[row, probe["hits"]] = tile
    probe["hits"] += 1


@inlined
def _settle(units: np.ndarray, panel: Panel, scratch: Scratch, row: int, sign: int) -> None:
    """Check in float64 what is still within reach, starting with the most promising tile."""
    probe, nearest = scratch.probes[row], scratch.nearest[row]
    perfect = grade(1.0, LAST_PARTNER)
    for turn in range(probe["hits"]):
        hit = probe["lead"] if turn == 0 else turn - (turn <= probe["lead"])
        first = scratch.tiles[row, hit] * COLUMNS
        mask = bits(load(nearest, hit * COLUMNS, COLUMNS, np.float32) < probe["reach"])
        # Only an earlier column beats an exact copy.
        earlier = LAST_PARTNER - max(probe["match"] - perfect, 0)
        mask &= bits(load(panel.columns, first, COLUMNS, np.int32) < earlier)
        while mask:
            lane = lowest_bit(mask)
            mask &= mask - 1
            column = np.int64(panel.columns[first + lane])
            if nearest[hit, lane] < probe["reach"] and grade(1.0, column) > probe["match"]:
                match = grade(strength_of(correlate(units, probe["row"], column), sign), column)
                if match > probe["match"]:
                    probe["match"], probe["match_born"] = match, panel.births[first + lane]
                    probe["reach"] = min(probe["reach"], reach(match) + BOUND_ROUNDING)


@outlined
def search(
    sketches: Sketches, panel: Panel, scratch: Scratch, count: int, start: int, stop: int, sign: int
) -> None:
    """Improve the matches of the first `count` probes with the slots from `start` to `stop`."""
    probes, planes = scratch.probes, sketches.planes
    for row in range(ROWS):
        probe, own = probes[row], probes[min(row, count - 1)]["row"]
        scratch.addresses[0, row] = own * planes.shape[2]
        scratch.addresses[1, row] = own * sketches.starts.shape[2]
        probe["row"] = own if row < count else -1
        probe["scale"], probe["chord"] = sketches.notes[own, SCALE], sketches.notes[own, CHORD]
        probe["reach"], probe["hits"], probe["lead"] = reach(probe["match"]) + BOUND_ROUNDING, 0, 0
    for tile in range(start // COLUMNS, (stop + COLUMNS - 1) // COLUMNS):
        _multiply(sketches, panel, scratch, tile)
        scales = load(panel.scales, tile * COLUMNS, COLUMNS, np.float32)
        chords = load(panel.chords, tile * COLUMNS, COLUMNS, np.float32)
        for row in range(count):
            probe = probes[row]
            r = load(scratch.products, row * COLUMNS, COLUMNS, np.float32) * scales * probe["scale"]
            strengths = r * sign if sign else abs(r)
            farthest = chords + (probe["reach"] + probe["chord"])
            if bits(strengths >= least_product(farthest)):
                _note_hit(panel, scratch, row, tile, strengths)
    for row in range(count):
        _settle(sketches.units, panel, scratch, row, sign)
