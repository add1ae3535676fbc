"""Complete columns that are many for their rows. With Z their unit vectors, C²_i = z_i'(ZZ')z_i."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from corrsieve.engine.sums.copies import find_copies, probes
from corrsieve.engine.sums.work import Work
from corrsieve.measures.moments import to_units, try_units
from corrsieve.measures.verdicts import basic_verdicts
from corrsieve.runtime.threads import even_spans, spans
from corrsieve.tables.source import Source
from corrsieve.tables.storage import ALL, read_block

_CACHED_VALUES, _SHORTEST_RUN = 1 << 16, 256
_BLOCK_VALUES, _READ_VALUES = 1 << 16, 1 << 22
_PANEL = 128

# Two runs of rows, which say where in the Gram matrix a piece lies.
Piece = tuple[slice, slice]


class _Block:
    """The plain ones among some columns as unit vectors, one to a row."""

    def __init__(self, source: Source, work: Work, keep: bool = False) -> None:
        self._source, self._job, self._keep = source, work.job.alone(), keep
        self._compiled = work.source.n_entries > work.job.tuning.small_values
        self._kept: np.ndarray | None = None

    def units(self) -> np.ndarray:
        return self._read()[0] if self._kept is None else self._kept

    def _read(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        job, measure, width = self._job, self._job.measure, len(self._source)
        prepared = measure.prepare(self._source, job.team, self._compiled)
        block = read_block(prepared.values, ALL, ALL).T
        units, verdicts = np.empty_like(block, np.float64), np.zeros(width, np.int8)
        plain = np.zeros(width, bool)
        for span in spans(width, max(_SHORTEST_RUN, _CACHED_VALUES // job.n_rows)):
            plain[span] = try_units(block[span], units[span], measure.centre)
        others = np.flatnonzero(~plain)
        for span in spans(len(others), max(8, _CACHED_VALUES // job.n_rows)):
            at = others[span]
            columns = block[at].astype(np.float64, order="C")
            moments = to_units(columns, measure.centre)
            verdicts[at] = basic_verdicts(moments.present, moments.squares > 0, job.n_rows)
            plain[at] = (moments.present == job.n_rows) & (verdicts[at] == 0)
            units[at] = columns
        units = units if plain.all() else units[plain]
        self._kept = units if self._keep else None
        return units, verdicts, plain

    def survey(self, vectors: np.ndarray, piece: Piece) -> tuple[np.ndarray, ...]:
        """Verdicts, which columns are plain, fingerprints, and a first piece of the Gram matrix."""
        units, verdicts, plain = self._read()
        return verdicts, plain, vectors @ units.T, _gram(units, piece)

    def gram(self, piece: Piece, shares: np.ndarray) -> np.ndarray:
        return _gram(self.units() * np.sqrt(shares)[:, None], piece)

    def forms(self, piece: Piece, grams: list[np.ndarray]) -> np.ndarray:
        """What a piece of each Gram matrix, and its mirror image, add to each z'Gz."""
        units = self.units()
        x, y = units[:, piece[0]], units[:, piece[1]]
        if piece[0] != piece[1]:
            return 2 * np.array([_forms(x, gram, y) for gram in grams])
        forms = np.zeros((len(grams), len(units)))
        for form, gram in zip(forms, grams, strict=True):
            for panel in spans(len(gram), _PANEL):
                form += _forms(x[:, : panel.stop], gram[: panel.stop, panel], x[:, panel])
        return forms

    def against(self, others: np.ndarray) -> np.ndarray:
        products = self.units() @ others.T
        return np.vecdot(products, products)


def _forms(x: np.ndarray, matrix: np.ndarray, y: np.ndarray) -> np.ndarray:
    """x_i'·matrix·y_i for each row i, through a product that is laid out as y is."""
    products = (matrix.T @ x.T).T if y.strides[0] < y.strides[1] else x @ matrix
    return np.einsum("ij,ij->i", products, y)


def _gram(units: np.ndarray, piece: Piece) -> np.ndarray:
    return units[:, piece[0]].T @ units[:, piece[1]]


def _folded(gram: np.ndarray, piece: Piece) -> np.ndarray:
    """Double what lies above the diagonal panels, so that `forms` can leave out what lies below."""
    for panel in spans(len(gram), _PANEL) if piece[0] == piece[1] else ():
        gram[: panel.start, panel] *= 2
    return gram


class WideSummer:
    """Two passes over blocks of columns, for each piece of ZZ', which is whole if it fits."""

    def __init__(self, work: Work) -> None:
        job, width = work.job, len(work.source)
        n_rows, cluster = job.n_rows, work.scheduler.cluster
        side = min(job.tuning.longest_side, job.budget.side(2 * job.team.size + 4, share=1 / 3))
        runs = even_spans(n_rows, side)
        self._pieces: list[Any] = list(combinations_with_replacement(runs, 2))
        self._work, self._gram_bytes = work, 8 * runs[0].stop ** 2
        large = work.source.is_stored or cluster is not None
        wanted = max((_READ_VALUES if large else _BLOCK_VALUES) // n_rows, min(4 * n_rows, 2048))
        self._width = min(wanted, work.fitting(32 * n_rows, share=0.4))
        self._spans, size = spans(width, self._width), 8 * n_rows * width
        keep = cluster is None and size <= job.tuning.kept_bytes and job.budget.holds(size, 1 / 4)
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
        sources = self._work.blocks(np.arange(len(self._work.source)), self._width)
        return (_Block(source, self._work, keep) for source in sources)

    def _each(self, task: Callable[[_Block, slice], Any], counted: bool = True) -> Any:
        """Run a task on every block, and yield its span and its result."""
        tasks = map(task, self._blocks or self._new_blocks(keep=False), self._spans)
        work = self._work.stage(counted / 2 / len(self._pieces))
        return zip(
            self._spans, work.scheduler.each(tasks, len(self._spans), self._gram_bytes), strict=True
        )

    def copies(self) -> tuple[np.ndarray, np.ndarray]:
        return find_copies(self._work, np.flatnonzero(self.plain), self._prints, self._correlate)

    def _correlate(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        def task(span: slice) -> Any:
            columns, places = np.unique([left[span], right[span]], return_inverse=True)
            block = _Block(self._work.source.pick(columns), self._work)
            return partial(_correlate_pairs, block, *places.reshape(2, -1))

        batches = spans(len(left), max(1, self._width // 2))
        return np.concatenate(
            [*self._work.stage(0).scheduler.each(map(task, batches), len(batches))]
        )

    def sums(self, shares: np.ndarray) -> np.ndarray:
        # The later rows differ from the first only in copies. If those are few, take them off.
        lost, sums = (1 - shares[-1]) * self.plain, np.zeros(shares.shape)
        copied = np.flatnonzero(lost)
        few = len(copied) <= min(self._work.job.n_rows // 2, self._width)
        found = np.zeros((len(shares), np.count_nonzero(self.plain)))
        for piece in self._pieces if found.size else ():
            first = piece is self._pieces[0]
            grams = [self._first_gram if first else self._gram(piece, shares[0], counted=True)]
            grams += [] if few else [self._gram(piece, shares[-1], counted=False)]
            found += self._joined(_Block.forms, piece, [_folded(gram, piece) for gram in grams])
        if few and len(copied):
            others = _Block(self._work.source.pick(copied), self._work).units()
            others *= np.sqrt(lost[copied])[:, None]
            found[-1] -= self._joined(_Block.against, others, counted=False)
        sums[:, self.plain] = found
        return sums

    def _joined(self, method: Callable[..., Any], *operands: Any, counted: bool = True) -> Any:
        results = self._each(lambda block, _: partial(method, block, *operands), counted)
        return np.concatenate([result for _, result in results], axis=-1)

    def _gram(self, piece: Piece, shares: np.ndarray, counted: bool) -> Any:
        results = self._each(
            lambda block, span: partial(block.gram, piece, shares[span][self.plain[span]]), counted
        )
        return sum(gram for _, gram in results)


def _correlate_pairs(block: _Block, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    units = block.units()
    return np.vecdot(units[left], units[right])
