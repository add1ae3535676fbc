"""From packed columns to lists of their rows, and to panels.

Rows come in blocks whose panel fits the second-level cache. Line 0 of each block is zeros, and
lists are filled up with it to whole steps.
"""

import numpy as np

from corrsieve.simd.compiling import compiled
from corrsieve.simd.vectors import load, splat, store
from corrsieve.tables.genotypes.kernels import LOW_BITS

STRIP = 256
BLOCK = 4096
# So many values of at most 2 fit in four bits.
STEP = 7
# The lists of a column: its non-zeros, in which a 2 is there twice, and its gaps.
VALUES, GAPS = 0, 1

_LINE = 8
_MASKS = np.array(
    [
        0x00000000FFFFFFFF,
        0x0000FFFF0000FFFF,
        0x00FF00FF00FF00FF,
        0x0F0F0F0F0F0F0F0F,
        LOW_BITS // 5 * 3,
    ]
)
# The field of a line's word in which each column of a strip lies, as field * 8 + word.
_COLUMNS = np.array([c % 16 * 16 + 2 * word + c // 16 for c in range(32) for word in range(8)])


def _listings() -> tuple[np.ndarray, np.ndarray]:
    """For each kind of list and each byte: the offsets of its rows' lines, and their number."""
    offsets, lengths = np.zeros((2, 256, 8), np.uint16), np.zeros((2, 256), np.uint8)
    fields = np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
    for kind, repeats in (VALUES, [0, 0, 1, 2]), (GAPS, [0, 1, 0, 0]):
        ends = np.array(repeats)[fields].cumsum(axis=1)
        offsets[kind] = _LINE * (1 + (ends[:, None, :] <= np.arange(8)[:, None]).sum(axis=2))
        lengths[kind] = ends[:, -1]
    return offsets, lengths


_OFFSETS, _LENGTHS = _listings()


@compiled(allocates=False)
def count_rarer(words: np.ndarray, n_rows: int, counts: np.ndarray, signs: np.ndarray) -> None:
    """Recode in place, so that 00 is 0, 10 is 1 and 11 is 2 copies of the rarer allele.

    `counts` are brought into line, and `signs` become -1 where that turns a column round.
    """
    last = -1 if n_rows % 32 == 0 else (1 << 2 * (n_rows % 32)) - 1
    for column in range(len(words)):
        own = words[column]
        if counts[column, 0] >= counts[column, 2]:
            for at in range(len(own)):
                same = ~(own[at] ^ own[at] >> 1) & LOW_BITS
                own[at] ^= same | same << 1
            own[-1] &= last
            signs[column] = 1
        else:
            counts[column, 0], counts[column, 2] = counts[column, 2], counts[column, 0]
            signs[column] = -1


@compiled(allocates=False)
def fill_lists(
    words: np.ndarray, ids: np.ndarray, kind: int, entries: np.ndarray, starts: np.ndarray
) -> None:
    """The list of column i and block b is `entries[starts[i * blocks + b]:]`, up to the next."""
    offsets, lengths, at, number = _OFFSETS[kind], _LENGTHS[kind], 0, 0
    for column in ids:
        for first in range(0, words.shape[1], BLOCK // 32):
            starts[number] = begin = at
            shift = splat(np.uint16(0), 8)
            for word in words[column, first : first + BLOCK // 32]:
                if kind == VALUES or word & ~(word >> 1) & LOW_BITS:
                    for place in range(8):
                        byte = np.uint64(word >> 8 * place & 255)
                        found = load(offsets, 8 * np.intp(byte), 8, np.uint16)
                        store(entries, at, found + (shift + 4 * _LINE * place))
                        at += lengths[byte]
                shift += 32 * _LINE
            store(entries, at, splat(np.uint16(0), 8))
            at += (begin - at) % STEP
            number += 1
    starts[number] = at


@compiled(allocates=False)
def fill_panels(words: np.ndarray, ids: np.ndarray, panels: np.ndarray, homes: np.ndarray) -> None:
    """`panels[strip]` gets the values, and if it has three planes, the twos and the gaps too."""
    for strip in range(len(panels)):
        planes = panels[strip]
        values, size = planes[0], planes.shape[1]
        for slot in range(STRIP):
            homes[slot] = ids[min(strip * STRIP + _COLUMNS[slot], len(ids) - 1)] * words.shape[1]
        flat = words.reshape(-1)
        for word in range(words.shape[1]):
            base = _LINE * (32 * word + 32 * word // BLOCK + 1)
            square = values[base : base + STRIP]
            for slot in range(STRIP):
                square[slot] = flat[np.uint64(homes[slot] + word)]
            # Swapping ever smaller squares across the diagonal transposes 32 by 32 fields.
            for level in range(5):
                span, mask = 16 >> level, _MASKS[level]
                for pair in range(16):
                    upper = _LINE * (pair + (pair & -span))
                    first = load(square, upper, 8, np.int64)
                    second = load(square, upper + _LINE * span, 8, np.int64)
                    moved = (first >> 2 * span ^ second) & mask
                    store(square, upper, first ^ moved << 2 * span)
                    store(square, upper + _LINE * span, second ^ moved)
            for at in range(base, base + STRIP, _LINE):
                codes = load(values, at, 8, np.int64)
                low, high = codes & LOW_BITS, codes >> 1 & LOW_BITS
                twos = low & high
                store(values, at, high + twos)
                if len(planes) > 1:
                    store(planes, size + at, twos)
                    store(planes, 2 * size + at, low ^ twos)
        for plane in range(len(planes)):
            for at in range(0, size, _LINE * (BLOCK + 1)):
                store(planes, plane * size + at, splat(np.int64(0), 8))
