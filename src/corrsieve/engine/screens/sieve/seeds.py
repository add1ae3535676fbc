"""A good first bar, from a few pairs that look strong. No result depends on the guess."""

import numpy as np

from corrsieve.engine.collectors import Collector
from corrsieve.engine.grades import CLOSED
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens.sieve.draft import Draft

_FEWEST = 1000
# One more ordering costs about as much as a thousandth of a scan with this many products a column.
_PRODUCTS_PER_ORDERING = 5e6
_FEWEST_ORDERINGS, _MOST_ORDERINGS = 3, 48
_UNUSABLE = 255
_CROWD = 100


def seed_bar(draft: Draft, signatures: np.ndarray, scope: Scope, collector: Collector) -> None:
    """Estimate the pairs whose signatures sort next to each other and differ least."""
    ids, left, right = scope.ids, scope.left, scope.right
    if collector.quota is None or collector.quota > len(ids):
        return
    if collector.directed:
        for owners, partners in zip(scope.sides, scope.sides[::-1], strict=True):
            owners = owners[collector.bars[owners] < CLOSED]
            copies = _likely_copies(signatures, owners, partners, collector.quota)
            _try(draft, scope, *copies, collector)
        return
    codes, place_bits = signatures[ids], np.uint64(len(ids).bit_length())
    used, count = min(64, draft.job.n_rows), max(_FEWEST, len(ids) // 8, 4 * collector.quota)

    def nearest(turn: int) -> tuple[np.ndarray, np.ndarray]:
        turned = _shuffled(codes, turn, used)
        # A column and its negative must sort together.
        turned ^= (turned.view(np.int64) >> 63).view(np.uint64)
        keys = turned >> place_bits << place_bits | np.arange(len(ids), dtype=np.uint64)
        keys.sort()
        order = (keys & (1 << place_bits) - 1).view(np.int64)
        ordered = codes[order]
        differing = np.bitwise_count(ordered[:-1] ^ ordered[1:])
        opposite = np.uint8(used) - differing
        distance = (np.minimum(differing, opposite), differing, opposite)[collector.sign]
        if right is not None:
            distance[(order[:-1] < len(left)) == (order[1:] < len(left))] = _UNUSABLE
        near = _least(distance, count)
        first, second = order[near], order[near + 1]
        return np.minimum(first, second) << 32 | np.maximum(first, second), distance[near]

    products = scope.pairs * draft.job.n_rows / len(ids)
    turns = int(np.clip(products / _PRODUCTS_PER_ORDERING, _FEWEST_ORDERINGS, _MOST_ORDERINGS))
    pairs, distances = map(np.concatenate, zip(*draft.team.map(nearest, range(turns)), strict=True))
    chosen = np.sort(pairs[_least(distances, count * turns // _FEWEST_ORDERINGS)])
    chosen = chosen[np.diff(chosen, prepend=-1) != 0]
    _try(draft, scope, ids[chosen >> 32], ids[chosen & 0xFFFFFFFF], collector)


def _try(
    draft: Draft, scope: Scope, left: np.ndarray, right: np.ndarray, collector: Collector
) -> None:
    """Raise the collector's bars by some pairs, which the scan will find again."""
    trial = collector.branch(collector.bars)
    trial.check = collector.check
    allowed = scope.allows(left, right)
    trial.offer(draft.estimate(left[allowed], right[allowed]))
    if collector.directed and len(left):
        trial.finish()
    collector.checked += trial.checked


def _likely_copies(
    signatures: np.ndarray, left: np.ndarray, partners: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Pair each column of a crowd of one signature with its first k, which win a tie of copies."""
    codes = np.minimum(signatures, signatures ^ np.bitwise_or.reduce(signatures))
    partners = partners[np.argsort(codes[partners], kind="stable")]
    starts = np.searchsorted(codes[partners], codes[left])
    stops = np.searchsorted(codes[partners], codes[left], "right")
    crowded = stops - starts > _CROWD * k
    owners = left[crowded].repeat(k + 1)
    first = partners[(starts[crowded, None] + np.arange(k + 1)).ravel()]
    return owners[owners != first], first[owners != first]


def _shuffled(codes: np.ndarray, turn: int, used: int) -> np.ndarray:
    """Bring other bits to the front. Only the first `used` bits of a code mean anything."""
    shift = np.uint64(turn * (used // _FEWEST_ORDERINGS) % used)
    turned = codes << shift | codes >> np.uint64(used) - shift if shift else codes.copy()
    if turn < _FEWEST_ORDERINGS or used < 64:
        return turned
    order = np.random.default_rng(turn).permutation(8)
    return np.take(turned.view(np.uint8).reshape(-1, 8), order, axis=1).view(np.uint64).ravel()


def _least(distances: np.ndarray, count: int) -> np.ndarray:
    """The places of about the `count` least distances."""
    farthest = np.searchsorted(np.cumsum(np.bincount(distances)), count)
    return np.flatnonzero(distances <= min(int(farthest), _UNUSABLE - 1))[: 4 * count]
