"""Complete columns that are many for their rows. With Z their unit vectors, C²_i = z_i'(ZZ')z_i."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from corrsieve.engine.parts import Part
from corrsieve.engine.sums.copies import find_copies, probes
from corrsieve.engine.sums.pairwise import verdicts_of
from corrsieve.engine.sums.weighted import to_units
from corrsieve.engine.sums.work import Measure, Work
from corrsieve.measures.moments import read_block
from corrsieve.runtime.threads import even_spans, spans

_CACHED_VALUES, _SHORTEST_RUN = 1 << 16, 256
_BLOCK_VALUES, _READ_VALUES = 1 << 16, 1 << 22
_KEPT_BYTES = 1e9
_LARGEST_BAND = 4096
_PANEL = 128

Bands = tuple[slice, slice]


class _Block:
    """The plain ones among some columns as unit vectors, one to a row."""

    def __init__(self, part: Part, measure: Measure, keep: bool) -> None:
        self._part, self._measure, self._keep = part, measure, keep
        self._kept: np.ndarray | None = None

    def units(self) -> np.ndarray:
        return self._read()[0] if self._kept is None else self._kept

    def _read(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        job, width = self._measure.job, len(self._part)
        block = read_block(self._part.prepared(job), slice(0, job.n_rows), slice(0, width)).T
        units, verdicts = np.empty_like(block, np.float64), np.zeros(width, np.int8)
        plain = np.zeros(width, bool)
        if self._measure.roots is None:
            for span in spans(width, max(_SHORTEST_RUN, _CACHED_VALUES // job.n_rows)):
                plain[span] = _to_units_if_ordinary(block[span], units[span], job.centre)
        others = np.flatnonzero(~plain)
        for span in spans(len(others), max(8, _CACHED_VALUES // job.n_rows)):
            at = others[span]
            columns = block[at].astype(np.float64, order="C")
            moments = to_units(columns, self._measure.roots, job.centre)
            verdicts[at] = verdicts_of(moments, self._measure)
            plain[at] = (moments.present == job.n_rows) & (verdicts[at] == 0)
            units[at] = columns
        units = units if plain.all() else units[plain]
        self._kept = units if self._keep else None
        return units, verdicts, plain

    def survey(self, vectors: np.ndarray, bands: Bands) -> tuple[np.ndarray, ...]:
        """Verdicts, which columns are plain, fingerprints, and a first piece of the Gram matrix."""
        units, verdicts, plain = self._read()
        return verdicts, plain, vectors @ units.T, _gram(units, bands)

    def gram(self, bands: Bands, shares: np.ndarray) -> np.ndarray:
        return _gram(self.units() * np.sqrt(shares)[:, None], bands)

    def forms(self, bands: Bands, grams: list[np.ndarray]) -> np.ndarray:
        """What a piece of each Gram matrix, and its mirror image, add to each z'Gz."""
        units = self.units()
        x, y = units[:, bands[0]], units[:, bands[1]]
        if bands[0] != bands[1]:
            return 2 * np.array([_forms(x, gram, y) for gram in grams])
        forms = np.zeros((len(grams), len(units)))
        for form, gram in zip(forms, grams, strict=True):
            for panel in spans(len(gram), _PANEL):
                form += _forms(x[:, : panel.stop], gram[: panel.stop, panel], x[:, panel])
        return forms

    def against(self, others: np.ndarray) -> np.ndarray:
        products = self.units() @ others.T
        return np.vecdot(products, products)


def _to_units_if_ordinary(columns: np.ndarray, units: np.ndarray, centre: bool) -> np.ndarray:
    """A short cut, in either layout, for the columns that vary and have no gap or extreme scale."""
    with np.errstate(all="ignore"):
        units[:] = columns
        if centre:
            units -= units[:, :1].copy()
            units -= (units @ np.full(units.shape[1], 1 / units.shape[1]))[:, None]
        squares = np.einsum("ij,ij->i", units, units)
        units *= 1 / np.sqrt(squares)[:, None]
    return (squares > 1e-200) & (squares < 1e200)


def _forms(x: np.ndarray, matrix: np.ndarray, y: np.ndarray) -> np.ndarray:
    """x_i'·matrix·y_i for each row i, through a product that is laid out as y is."""
    products = (matrix.T @ x.T).T if y.strides[0] < y.strides[1] else x @ matrix
    return np.einsum("ij,ij->i", products, y)


def _gram(units: np.ndarray, bands: Bands) -> np.ndarray:
    return units[:, bands[0]].T @ units[:, bands[1]]


def _folded(gram: np.ndarray, bands: Bands) -> np.ndarray:
    """Double what lies above the diagonal panels, so that `forms` can leave out what lies below."""
    for panel in spans(len(gram), _PANEL) if bands[0] == bands[1] else ():
        gram[: panel.start, panel] *= 2
    return gram


class WideSummer:
    """Two passes over blocks of columns, for each piece of ZZ', which is whole if it fits."""

    def __init__(self, work: Work) -> None:
        job, width = work.job, len(work.part)
        n_rows, threads = job.n_rows, job.team.size
        side = min(_LARGEST_BAND, int((job.memory / 3 / 8 / (2 * threads + 4)) ** 0.5))
        bands = even_spans(n_rows, max(side, 1))
        self._pieces: list[Any] = list(combinations_with_replacement(bands, 2))
        self._work, self._gram_bytes = work, 8 * bands[0].stop ** 2
        large = work.part.is_stored or work.cluster is not None
        wanted = max((_READ_VALUES if large else _BLOCK_VALUES) // n_rows, min(4 * n_rows, 2048))
        self._width = min(wanted, work.fitting(32 * n_rows * threads, share=0.4))
        self._spans = spans(width, self._width)
        keep = work.cluster is None and 8 * n_rows * width <= min(_KEPT_BYTES, job.memory / 4)
        self._blocks = [*self._new_blocks(keep=True)] if keep else None

        self.verdicts, self.plain = np.empty(width, np.int8), np.empty(width, bool)
        self._first_gram, vectors, prints = np.zeros(()), probes(n_rows), []
        found = self._each(lambda block, _: partial(block.survey, vectors, self._pieces[0]))
        for span, (verdicts, plain, more, gram) in found:
            self.verdicts[span], self.plain[span] = verdicts, plain
            self._first_gram = np.add(self._first_gram, gram, out=gram)
            prints.append(more.astype(np.float32))
        self._prints = np.concatenate(prints, axis=1)

    def _new_blocks(self, keep: bool) -> Iterator[_Block]:
        parts = self._work.blocks(np.arange(len(self._work.part)), self._width)
        return (_Block(part, self._work.measure.alone(), keep) for part in parts)

    def _each(self, task: Callable[[_Block, slice], Any], counted: bool = True) -> Any:
        """Run a task on every block, and yield its span and its result."""
        tasks = map(task, self._blocks or self._new_blocks(keep=False), self._spans)
        work = self._work.stage(counted / 2 / len(self._pieces))
        return zip(self._spans, work.run(tasks, len(self._spans), self._gram_bytes), strict=True)

    def copies(self) -> tuple[np.ndarray, np.ndarray]:
        return find_copies(self._work, np.flatnonzero(self.plain), self._prints, self._correlate)

    def _correlate(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        part, measure = self._work.part, self._work.measure.alone()

        def task(span: slice) -> Any:
            columns, places = np.unique([left[span], right[span]], return_inverse=True)
            block = _Block(part.pick(columns), measure, keep=False)
            return partial(_correlate_pairs, block, *places.reshape(2, -1))

        batches = spans(len(left), max(1, self._width // 2))
        return np.concatenate([*self._work.stage(0).run(map(task, batches), len(batches))])

    def sums(self, shares: np.ndarray) -> np.ndarray:
        # The later rows differ from the first only in copies. If those are few, take them off.
        lost, sums = (1 - shares[-1]) * self.plain, np.zeros(shares.shape)
        copied = np.flatnonzero(lost)
        few = len(copied) <= min(self._work.job.n_rows // 2, self._width)
        found = np.zeros((len(shares), np.count_nonzero(self.plain)))
        for bands in self._pieces if found.size else ():
            first = bands is self._pieces[0]
            grams = [self._first_gram if first else self._gram(bands, shares[0], counted=True)]
            grams += [] if few else [self._gram(bands, shares[-1], counted=False)]
            found += self._joined(_Block.forms, bands, [_folded(gram, bands) for gram in grams])
        if few and len(copied):
            others = _Block(self._work.part.pick(copied), self._work.measure, keep=False).units()
            others *= np.sqrt(lost[copied])[:, None]
            found[-1] -= self._joined(_Block.against, others, counted=False)
        sums[:, self.plain] = found
        return sums

    def _joined(self, method: Callable[..., Any], *operands: Any, counted: bool = True) -> Any:
        pieces = self._each(lambda block, _: partial(method, block, *operands), counted)
        return np.concatenate([piece for _, piece in pieces], axis=-1)

    def _gram(self, bands: Bands, shares: np.ndarray, counted: bool) -> Any:
        pieces = self._each(
            lambda block, span: partial(block.gram, bands, shares[span][self.plain[span]]), counted
        )
        return sum(piece for _, piece in pieces)


def _correlate_pairs(block: _Block, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    units = block.units()
    return np.vecdot(units[left], units[right])
