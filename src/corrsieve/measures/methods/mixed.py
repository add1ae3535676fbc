"""Pearson's r for two numbers, Kelley's ε for a number and a category, and Bergsma's V for two."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from corrsieve.errors import InputError
from corrsieve.measures.measure import Measure, Prepared
from corrsieve.measures.methods.contingency import cramers_v
from corrsieve.measures.methods.ratios import correlation_ratios
from corrsieve.measures.significance import Freedom
from corrsieve.measures.tiles import Block, Tile, correlate
from corrsieve.runtime.threads import Team, spans
from corrsieve.tables.source import Source
from corrsieve.tables.storage import ALL, read_block
from corrsieve.tables.views import pick_columns


class Mixed(Measure):
    """It is Pearson's r, by every route, until a table has a category."""

    name, takes, takes_labels = "mixed", (), True

    @classmethod
    def suited_to(cls, sources: Sequence[Source], options: Mapping[str, Any]) -> type[Measure]:
        if all(source.levels is None for source in sources):
            return cls
        for name, usual, why in (
            ("sign", "both", "whose strengths have no sign"),
            ("gaps", "pairwise", "which have no mean"),
            ("device", "cpu", "which are compared on the CPU"),
        ):
            if (given := options.get(name)) is not None and str(given) != usual:
                raise InputError(f"{name}={given!r} does not go with category columns, {why}")
        return _WithCategories


class _WithCategories(Mixed):
    """Tiles are exact where a pair has a category, so only pairs of numbers are ever checked."""

    linear, has_categories = False, True

    @property
    def stays_sparse(self) -> bool:
        return False

    @property
    def copy_bytes(self) -> int:
        return 32

    @property
    def freedom(self) -> Freedom:
        return _Unknown(1.0, 1)

    def tile(self, left: Block, right: Block, team: Team) -> Tile:
        shape, same = (left.width, right.width), right is left
        r, radius, n = np.empty(shape), np.zeros(shape), np.empty(shape, np.int64)
        own = _Sorted(left, team)
        other = own if same else _Sorted(right, team)
        if len(own.numeric) and len(other.numeric):
            pearson, at = Mixed(self.n_rows, self.overlap, 0), np.ix_(own.numeric, other.numeric)
            first = own.block(pearson, team)
            second = first if same else other.block(pearson, team)
            r[at], radius[at], n[at] = correlate(first, second, team)
        at = np.ix_(own.labelled, other.labelled)
        r[at], n[at] = cramers_v(own.codes, other.codes, team)
        at = np.ix_(own.labelled, other.numeric)
        r[at], n[at] = found = correlation_ratios(own.codes, other.numbers, team)
        at = np.ix_(other.labelled, own.numeric)
        r.T[at], n.T[at] = found if same else correlation_ratios(other.codes, own.numbers, team)
        if n.min() < self.n_rows:
            r[n < self.min_overlap] = np.nan
        return Tile(r, radius, n)


class _Sorted:
    """A block's numbers, and its categories as rows of `codes`, fewest levels first. 0 is a gap."""

    def __init__(self, block: Block, team: Team) -> None:
        levels, self._slab = block.levels, block.slab
        self.numeric, labelled = np.flatnonzero(levels == 0), np.flatnonzero(levels)
        self.numbers = pick_columns(block.matrix, block.span.start + self.numeric)
        order = np.argsort(levels[labelled], kind="stable")
        self.labelled, places = labelled[order], np.argsort(order)
        shape = len(labelled), block.measure.n_rows
        self.codes = np.empty(shape, np.min_scalar_type(levels.max()))

        def read(span: slice) -> None:
            some = pick_columns(block.matrix, block.span.start + labelled[span])
            self.codes[places[span]] = np.fmax(read_block(some, ALL, ALL).T, 0)

        team.map(read, spans(shape[0], (1 << 17) // shape[1] + 1))

    def block(self, measure: Measure, team: Team) -> Block:
        zeros = np.zeros(width := len(self.numeric))
        prepared = Prepared(self.numbers, self.numbers, zeros, zeros)
        return Block(prepared, slice(0, width), measure, team, self._slab, at_once=True)


class _Unknown(Freedom):
    """What chance gives depends on each pair's levels and their sizes."""

    def dimensions(self, n: Any) -> Any:
        return n * np.nan
