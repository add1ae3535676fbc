"""Orthonormal sets of bridges, and the int8 sketches of columns on them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from corrsieve.engine.screens.sieve.draft import Draft
from corrsieve.engine.screens.sieve.kernels.sketches import (
    EPSILON,
    LANES,
    MIXING_STAGES,
    NOTES,
    add_gap_planes,
    fold,
    mix,
    quantise,
)
from corrsieve.simd.arrays import aligned, padded
from corrsieve.simd.tiles import AMPLITUDE, SLOWNESS, count_runs

_CACHED_VALUES = 1 << 16
# Few of the coordinates of a random vector are more than this many times their typical size.
_USUAL_PEAK = 3.7


class Sketch(NamedTuple):
    """See `kernels.sketches`."""

    planes: np.ndarray
    starts: np.ndarray
    notes: np.ndarray


@lru_cache(maxsize=8)
def random_signs(length: int) -> np.ndarray:
    return np.random.default_rng(0).integers(2, size=length).astype(np.int16) * 2 - 1


@dataclass(frozen=True)
class Bridges:
    """`count` bridges: the columns of `basis`, or without one the rows folded into `count` sums.

    A fold costs nothing to find and one addition for each value, and holds about `count / n` of
    every column, however spiky. That rules out unrelated pairs once the bar is above
    `1 - count / n`. With `count >= n` it is the whole column. Spiky coordinates round badly,
    so those of a fold may be `mixed`.
    """

    n_rows: int
    count: int
    basis: np.ndarray | None = None
    mixed: bool = False

    @property
    def whole(self) -> bool:
        return self.basis is None and self.count >= self.n_rows

    @property
    def depth(self) -> int:
        return padded(self.count, LANES if self.mixed else 4)

    @property
    def coordinate_error(self) -> float:
        """A bound on the length of the error that float32 sums leave in the coordinates."""
        if self.basis is None:
            return EPSILON * (self.n_rows // self.count + 8 + 4 * MIXING_STAGES * self.mixed)
        return EPSILON * (self.n_rows + 8) * self.count**0.5

    @property
    def square_error(self) -> float:
        return 2.1 * self.coordinate_error + EPSILON * (self.count // LANES + 32)

    @property
    def finest_step(self) -> float:
        """Short sketches share a step where they can, which sharpens the test of a whole tile."""
        spread = self.n_rows if self.basis is None else self.count
        return 0.0 if self.whole else min(1.0, _USUAL_PEAK / spread**0.5) / AMPLITUDE

    def describe(self) -> str:
        kind = "folded" if self.basis is None else "principal"
        return "none" if self.whole else f"{self.count} {kind}"

    def bytes_per_column(self, gappy: bool) -> int:
        return (self.depth + 4 * count_runs(self.depth)) * (3 if gappy and self.whole else 1)

    def blank_sketch(self, count: int, gap_planes: bool) -> Sketch:
        planes = 3 if gap_planes else 1
        return Sketch(
            aligned((planes, count, self.depth), np.int8),
            np.empty((planes, count, count_runs(self.depth)), np.int32),
            np.empty((count, NOTES), np.float32),
        )

    def sketch(self, draft: Draft, ids: np.ndarray, gap_planes: bool = False) -> Sketch:
        sketch, height = self.blank_sketch(len(ids), gap_planes), draft.values.shape[1]
        weights, width = np.ones(height, np.float32), height
        if self.basis is not None:
            basis = np.zeros((height, padded(self.count, LANES)), np.float32)
            basis[: self.n_rows, : self.count] = self.basis
        elif self.mixed or not self.whole:
            sizes = np.bincount(np.arange(self.n_rows) % self.count)
            weights, width = random_signs(height) * np.resize(sizes**-0.5, height), self.depth
            weights = weights.astype(np.float32)
        tolerances = self.coordinate_error, self.square_error, self.finest_step, self.whole
        step = max(1 if self.basis is None else 128, _CACHED_VALUES // width)

        def write(span: slice) -> None:
            folded = aligned((0, width), np.float32)
            for run in draft.runs(ids[span], step):
                block, start = ids[span][run], span.start + run.start
                if len(folded) < len(block):
                    folded = aligned((len(block), width), np.float32)
                fold(draft.values, draft.facts, block, weights, folded)
                if self.mixed:
                    mix(folded[: len(block)])
                coordinates = folded if self.basis is None else folded[: len(block)] @ basis
                quantise(coordinates, block, draft.facts, tolerances, tuple(sketch), start)
                if gap_planes:
                    add_gap_planes(coordinates, draft.values, block, tuple(sketch), start)

        draft.team.map(write, draft.team.split(len(ids), self.sketching_cost))
        return sketch

    @property
    def sketching_cost(self) -> float:
        """Nanoseconds for each column."""
        projection = (
            0 if self.basis is None else self.n_rows * (0.05 + padded(self.count, LANES) / 80)
        )
        return (
            40 + 0.1 * self.n_rows + (0.6 if self.mixed else 0.3) * self.count + projection
        ) * SLOWNESS


def principal_directions(sample: np.ndarray, count: int) -> np.ndarray:
    """About the `count` directions that hold most of the sample's rows, strongest first."""
    n_rows = sample.shape[1]
    if n_rows <= 2 * count:
        return np.linalg.eigh((sample.T @ sample).astype(np.float64))[1][:, : -count - 1 : -1]
    span = np.linalg.qr((sample.T @ (sample @ sample[:count].T)).astype(np.float64))[0]
    coordinates = sample @ span.astype(np.float32)
    return span @ np.linalg.eigh((coordinates.T @ coordinates).astype(np.float64))[1][:, ::-1]


def principal_bridges(directions: np.ndarray, count: int) -> Bridges:
    """The first directions, mixed so that no coordinate stands out, which keeps rounding small."""
    return Bridges(len(directions), count, directions[:, :count] @ _rotation(count))


@lru_cache(maxsize=32)
def _rotation(size: int) -> np.ndarray:
    return np.linalg.qr(np.random.default_rng(0).standard_normal((size, size)))[0]
