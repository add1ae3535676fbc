"""A good first bar, from a few pairs that look strong. No result depends on the guess."""

import numpy as np

from corrsieve.search.collectors import Collector
from corrsieve.search.draft import Draft

_FEWEST = 1000
_ORDERINGS = 3


def seed_bar(
    draft: Draft,
    signatures: np.ndarray,
    left: np.ndarray,
    right: np.ndarray | None,
    collector: Collector,
) -> None:
    """Estimate the pairs whose signatures sort next to each other and differ least."""
    ids = left if right is None else np.concatenate([left, right])
    if collector.directed or collector.quota is None or collector.quota > len(ids):
        return
    codes, place_bits = signatures[ids], np.uint64(len(ids).bit_length())
    used = np.uint64(min(64, draft.job.n_rows))
    pairs, distances = [], []
    for turn in np.arange(_ORDERINGS, dtype=np.uint64) * used // np.uint64(_ORDERINGS):
        turned = codes << turn | codes >> used - turn if turn else codes.copy()
        # A column and its negative must sort together.
        turned ^= (turned.view(np.int64) >> 63).view(np.uint64)
        keys = turned >> place_bits << place_bits | np.arange(len(ids), dtype=np.uint64)
        keys.sort()
        order = (keys & (1 << place_bits) - 1).view(np.int64)
        first, second = np.minimum(order[:-1], order[1:]), np.maximum(order[:-1], order[1:])
        ordered = codes[order]
        differing = np.bitwise_count(ordered[:-1] ^ ordered[1:])
        opposite = np.uint8(used) - differing
        distance = (np.minimum(differing, opposite), differing, opposite)[collector.sign]
        if right is not None:
            distance[(first >= len(left)) | (second < len(left))] = 255
        pairs.append(first << 32 | second)
        distances.append(distance)
    distance, count = np.concatenate(distances), max(_FEWEST, len(ids) // 8, 4 * collector.quota)
    farthest = min(254, int(np.searchsorted(np.cumsum(np.bincount(distance)), count)))
    chosen = np.sort(np.concatenate(pairs)[distance <= farthest][: 4 * count])
    chosen = chosen[np.diff(chosen, prepend=-1) != 0]
    trial = collector.branch(collector.bars)
    trial.check = collector.check
    trial.offer(draft.estimate(ids[chosen >> 32], ids[chosen & 0xFFFFFFFF]))
    collector.checked += trial.checked
