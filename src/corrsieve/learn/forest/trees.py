"""Many trees, grown and consulted by a team of threads, with results that ignore its size."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from corrsieve.learn.forest.kernels.draws import Urn
from corrsieve.learn.forest.kernels.growth import Workshop, grow
from corrsieve.learn.forest.kernels.parts import Codes, Rules, Targets
from corrsieve.learn.forest.kernels.walk import spread, sweep, walk
from corrsieve.learn.inputs import without_duplicates
from corrsieve.runtime.threads import Team, spans

_NANOSECONDS_PER_TREE = 30
# What a sweep pays for a node, and a walk for a step, counted in the entries that a sweep reads.
_ENTRIES_PER_NODE, _ENTRIES_PER_STEP = 8, 2
_FEWEST_ROWS = 16
_ROWS_PER_PIECE = 1 << 14
_VALUES_PER_PIECE = 1 << 20


class _Tree(NamedTuple):
    nodes: np.ndarray
    columns: np.ndarray
    gain_shares: np.ndarray
    mean_depth: float


@dataclass(frozen=True)
class Trees:
    """The nodes of every tree, one tree after another, and what the splits say about columns."""

    nodes: np.ndarray
    roots: np.ndarray
    n_outputs: int
    split_counts: np.ndarray
    steps_per_row: float
    importances: np.ndarray

    def __len__(self) -> int:
        return len(self.roots) - 1

    def sums(self, values: Any, team: Team, in_bag: np.ndarray | None = None) -> np.ndarray:
        """Each row's leaves added up, over the trees that did not have it `in_bag`."""
        sums = np.zeros((values.shape[0], self.n_outputs))
        self._walk(values, team, in_bag, sums, np.empty((0, 0), np.intp))
        return sums

    def means_out_of_bag(self, values: Any, team: Team, in_bag: np.ndarray) -> np.ndarray:
        """NaN for a row that every tree saw."""
        voters = len(in_bag) - in_bag.sum(axis=0)
        return self.sums(values, team, in_bag) / np.where(voters, voters, np.nan)[:, None]

    def leaves(self, values: Any, team: Team) -> np.ndarray:
        """The index of each row's leaf in each tree."""
        leaves = np.empty((values.shape[0], len(self)), np.intp)
        self._walk(values, team, None, np.empty((0, 0)), leaves)
        return leaves

    def _walk(self, values: Any, team: Team, in_bag: Any, sums: Any, leaves: Any) -> None:
        n_rows, n_columns = values.shape
        in_bag = np.empty((0, 0), bool) if in_bag is None else in_bag
        dtype = np.float32 if np.can_cast(values.dtype, np.float32) else np.float64
        fair = max(-(-n_rows // team.size), 100_000 // (_NANOSECONDS_PER_TREE * len(self)), 1)
        step = min(fair, _ROWS_PER_PIECE)
        own, slots = threading.local(), None
        if is_sparse := sparse.issparse(values):
            values, used = without_duplicates(values, "csr"), self.split_counts > 0
            if self._sweeping_is_quicker(values, min(step, n_rows)):
                self._sweep(values, team, step, in_bag, sums, leaves)
                return
            # Columns that no tree splits on share slot 0.
            slots = np.cumsum(used, dtype=np.uint32) * used
            n_columns = int(slots.max()) + 1
            data = values.data.astype(dtype, copy=False)
        if is_sparse or values.dtype != dtype:
            step = min(step, max(_VALUES_PER_PIECE // n_columns, _FEWEST_ROWS))

        def send(rows: slice, block: np.ndarray) -> None:
            bags = np.ascontiguousarray(in_bag[:, rows])
            walk(block, slots, self.nodes, self.roots, bags, sums[rows], leaves[rows])

        def send_dense(rows: slice) -> None:
            send(rows, values[rows].astype(dtype, copy=False))

        def send_sparse(rows: slice) -> None:
            if not hasattr(own, "block"):
                own.block = np.zeros((step, n_columns), dtype, order="F")
            starts = values.indptr[rows.start : rows.stop + 1]
            spread(starts, values.indices, data, slots, own.block, False)
            send(rows, own.block[: len(starts) - 1])
            spread(starts, values.indices, data, slots, own.block, True)

        team.map(send_sparse if is_sparse else send_dense, spans(n_rows, step))

    def _sweeping_is_quicker(self, values: Any, piece: int) -> bool:
        """Trees on sparse data may be little more than one long path, which zeros go down."""
        entries = self.split_counts.take(values.indices).sum() * piece / values.shape[0]
        sweeping = entries + _ENTRIES_PER_NODE * len(self.nodes) + values.shape[1]
        return sweeping < _ENTRIES_PER_STEP * self.steps_per_row * piece

    def _sweep(
        self, values: Any, team: Team, step: int, in_bag: Any, sums: Any, leaves: Any
    ) -> None:
        largest = np.diff(self.roots).max()

        def send(rows: slice) -> None:
            piece = values[rows].tocsc()
            entries = (
                piece.indptr.astype(np.int64),
                piece.indices.astype(np.int32),
                piece.data.astype(np.float64),
            )
            room = tuple(np.empty(size, np.uint32) for size in (piece.shape[0], largest, largest))
            bags = np.ascontiguousarray(in_bag[:, rows])
            sweep(entries, room, self.nodes, self.roots, bags, sums[rows], leaves[rows])

        team.map(send, spans(values.shape[0], step))


def grow_trees(
    values: Any,
    codes: Codes,
    targets: Targets,
    rules: Rules,
    urn: Urn,
    bag: Callable[[int], np.ndarray],
    seeds: np.ndarray,
    team: Team,
) -> Trees:
    """Grow a tree for each seed. `bag(index)` gives that tree's weight for each row."""
    own, abandoned = threading.local(), threading.Event()

    def grow_tree(index: int) -> _Tree:
        if not hasattr(own, "workshop"):
            own.workshop = Workshop(values.shape[0], values.shape[1], targets)
        shop = own.workshop
        sapling, tickets = shop.plant(bag(index)), urn.seeded(seeds[index])
        memory = shop.node_rows, shop.listed_rows, shop.scratch
        try:
            while grow(codes, targets, rules, tickets, sapling, memory, shop.nodes):
                if abandoned.is_set():
                    return _Tree(np.empty(0), np.empty(0), np.empty(0), 0)
        except BaseException:
            abandoned.set()
            raise
        nodes = shop.nodes[: sapling.filled[1]].view(np.uint8).copy().view(shop.nodes.dtype)
        splits = np.flatnonzero(nodes["column"] >= 0)
        columns, gains = nodes["column"][splits], sapling.gains[splits]
        if len(splits):
            below, above = sapling.below[splits], sapling.above[splits]
            nodes["value"][splits] = _thresholds(values, below, above, columns)
        return _Tree(
            nodes, columns, gains / (gains.sum() or 1), sapling.filled[2] / len(sapling.rows)
        )

    try:
        nodes, columns, shares, depths = zip(*team.map(grow_tree, range(len(seeds))), strict=True)
    finally:
        abandoned.set()
    split_columns, n_columns = np.concatenate(columns), values.shape[1]
    importances = np.bincount(split_columns, np.concatenate(shares), n_columns)
    return Trees(
        nodes=np.concatenate([tree.view(np.uint8) for tree in nodes]).view(nodes[0].dtype),
        roots=np.cumsum([0, *map(len, nodes)]),
        n_outputs=targets.n_classes or targets.n_outputs,
        split_counts=np.bincount(split_columns, minlength=n_columns),
        steps_per_row=sum(depths),
        importances=importances / (importances.sum() or 1.0),
    )


def _thresholds(values: Any, below: np.ndarray, above: np.ndarray, columns: np.ndarray) -> Any:
    """Halfway between two rows' values. A split of gaps from all the rest is at an infinity."""
    low, high = values[np.append(below, above), np.tile(columns, 2)].astype(float).reshape(2, -1)
    middle = low / 2 + high / 2
    middle = np.where((low <= middle) & (middle < high), middle, low)
    return np.where(below < 0, -np.inf, np.where(np.isnan(high), np.inf, middle))
