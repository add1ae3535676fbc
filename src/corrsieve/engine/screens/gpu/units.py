"""Prepared columns on a card, as float64 unit vectors."""

from collections.abc import Sequence

import numpy as np
import torch
import triton

from corrsieve.engine.job import Job
from corrsieve.engine.screens.gpu import kernels
from corrsieve.engine.screens.gpu.card import Card
from corrsieve.runtime.threads import spans
from corrsieve.tables.source import Source, pick_across
from corrsieve.tables.storage import Matrix, held
from corrsieve.tables.tensors import tensor_of
from corrsieve.tables.views import pick_columns

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
# The interpreter's time goes by its programs, whatever their size.
_INTERPRETED_SHAPE = {"PAIRS": 4096, "STEP": 64}


class Units:
    """The columns `ids`, ascending and counted through the sources, read `slab` at a time.

    Attributes
    ----------
    values : tensor of shape (n_columns, n_rows)
    gappy : ndarray of shape (n_columns,)
        The columns that have both values and gaps. Their vectors and `verdicts` mean nothing.
    """

    def __init__(
        self, sources: Sequence[Source], ids: np.ndarray, job: Job, card: Card, slab: int
    ) -> None:
        self.card, self.slab, self._job, self.ids = card, slab, job, card.send(ids)
        self.values = torch.empty((len(ids), job.n_rows), dtype=torch.float64, device=card.device)
        self.verdicts, self.gappy = np.zeros(len(ids), np.int8), np.zeros(len(ids), bool)
        # Compiled code takes columns from the host, where those that need a copy go anyway.
        compiled = job.measure.copy_bytes > 0 and self.values.numel() > job.tuning.small_values
        for span in spans(len(ids), slab):
            start = span.start
            for source in pick_across(sources, ids[span]):
                prepared = job.measure.prepare(source, job.team, compiled)
                self._load(prepared.values, prepared.recoded, slice(start, start + len(source)))
                start += len(source)

    def _load(self, values: Matrix, recoded: Matrix, span: slice) -> None:
        measure, columns = self._job.measure, self.values[span]
        columns.copy_(_on_card(values, self.card).T)
        present = columns.isfinite().sum(1)
        varies = to_units(columns.nan_to_num_(0, 0, 0), measure.centre)
        gappy = (present > 0) & (present < measure.n_rows)
        self.gappy[span] = gappy.cpu().numpy()
        # Of two values that differ, one is neither the commonest nor zero. So most columns are
        # cleared here, and a table that lies on the card stays there.
        differing = (columns[:, :-1:2] != columns[:, 1::2]).sum(1)
        cleared = varies & (differing >= measure.min_nonzero) & (not measure.reshapes)
        doubtful = torch.nonzero(~(cleared | gappy))[:, 0]
        if len(doubtful):
            own, *known = (x.cpu().numpy() for x in (doubtful, present[doubtful], varies[doubtful]))
            self.verdicts[span][own] = measure.judge(pick_columns(recoded, own), *known)

    def check(self, left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        """The r of at least one pair, given by places in `values`."""
        r, n_rows = self.values.new_empty(len(left)), self._job.n_rows
        shape = _INTERPRETED_SHAPE if self.card.interpreted else kernels.CHECK_SHAPE
        programs = triton.cdiv(len(r), shape["PAIRS"])
        arguments = self.values, left.contiguous(), right.contiguous(), r, len(r), n_rows
        kernels.launch(kernels.check_pairs, programs, *arguments, **shape)
        return r


def to_units(columns: torch.Tensor, centre: bool) -> torch.Tensor:
    """Turn finite float64 rows into unit vectors in place. Says which have a direction.

    As in `Moments`, the scale is a power of two and the pivot is one of the values.
    """
    exponents = columns.abs().amax(1, keepdim=True).view(torch.int64) >> _MANTISSA_BITS
    inverses = 2 * _EXPONENT_BIAS - exponents.clamp(max=2 * _EXPONENT_BIAS - 1)
    columns *= (inverses << _MANTISSA_BITS).view(torch.float64)
    if centre:
        columns -= columns[:, :1].clone()
        columns -= columns.mean(1, keepdim=True)
    lengths = columns.square().sum(1, keepdim=True).sqrt()
    columns /= lengths.masked_fill(lengths == 0, 1)
    return lengths[:, 0] > 0


def _on_card(matrix: Matrix, card: Card) -> torch.Tensor:
    """It crosses the bus as float32 if that holds it exactly."""
    if (tensor := tensor_of(matrix)) is not None:
        return tensor.to(card.device)
    block = held(matrix)
    dtype = np.float32 if np.can_cast(block.dtype, np.float32) else np.float64
    return card.send(block.astype(dtype, copy=False))
