"""Draws columns in proportion to their weights, without replacement, in constant time.

Columns are grouped into tiers whose weights differ by less than a factor of two. A draw picks a
column as if it had the greatest weight of its tier, and keeps it with the probability that makes
up for that. A drawn column moves to the end of its tier, so putting all back costs nothing.
Tiers are counted again only now and then, and a draw that lands on a taken column starts over.
Exact copies of a column hold one ticket between them.
"""

from typing import Any, NamedTuple

import numpy as np

from corrsieve.simd.compiling import inlined

_CHANCE_BITS = 24
_CERTAIN = 1 << _CHANCE_BITS


class Urn(NamedTuple):
    """Tickets by tier. Drawing changes the last six fields."""

    n_tickets: int
    n_tiers: int
    tier_starts: Any
    ceilings: Any
    holder_starts: Any
    holders: Any  # The columns that share each ticket.
    # A ticket's column, or ~(its index) if it is shared; then its weight over its tier's ceiling.
    tickets: Any
    remaining: Any
    counted: Any  # What remained in each tier at the last count,
    ends: Any  # the running total of those at their ceilings,
    slack: Any  # and how much of that total may yet be taken before the next count.
    state: Any

    def seeded(self, seed: int) -> "Urn":
        """An urn for one tree to draw from."""
        changing = {name: getattr(self, name).copy() for name in self._fields[-6:-1]}
        return self._replace(**changing, state=np.array([seed], np.uint64))


def fill_urn(weights: np.ndarray, copy_of: np.ndarray) -> Urn:
    """Give a ticket to each set of columns with the same `copy_of` and a positive weight."""
    holders = np.flatnonzero(weights > 0)
    holders = holders[np.argsort(copy_of[holders], kind="stable")]
    firsts = np.flatnonzero(np.diff(copy_of[holders], prepend=-1))
    shares = np.add.reduceat(weights[holders] / weights.max(), firsts)
    shares = np.maximum(shares, 2.0**-1000)
    tiers = np.log2(shares.max(initial=1) / shares).astype(np.int16)
    tickets = np.argsort(tiers, kind="stable")
    tier_starts = np.flatnonzero(np.diff(tiers[tickets], prepend=-1, append=-1))
    ceilings = np.maximum.reduceat(shares[tickets], tier_starts[:-1])
    remaining = np.diff(tier_starts)
    chances = np.rint(shares[tickets] / np.repeat(ceilings, remaining) * _CERTAIN).astype(np.int64)
    holder_starts = np.append(firsts, len(holders))
    owners = np.where(np.diff(holder_starts)[tickets] == 1, holders[firsts[tickets]], ~tickets)
    return Urn(
        n_tickets=len(tickets),
        n_tiers=len(ceilings),
        tier_starts=tier_starts,
        ceilings=ceilings,
        holder_starts=holder_starts,
        holders=holders,
        tickets=owners << 32 | chances,
        remaining=remaining,
        counted=remaining.copy(),
        ends=np.zeros(len(ceilings)),
        slack=np.zeros(1),
        state=np.zeros(1, np.uint64),
    )


@inlined
def put_all_back(urn: Urn) -> None:
    for tier in range(urn.n_tiers):
        urn.remaining[tier] = urn.tier_starts[tier + 1] - urn.tier_starts[tier]
    urn.slack[0] = 0


@inlined
def _count(urn: Urn) -> None:
    total = 0.0
    for tier in range(urn.n_tiers):
        total += urn.remaining[tier] * urn.ceilings[tier]
        urn.counted[tier], urn.ends[tier] = urn.remaining[tier], total
    urn.slack[0] = total / 16


@inlined
def _random_bits(state: Any) -> Any:
    """The next 63 bits from the SplitMix64 generator."""
    word = state[0] = state[0] + np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((word ^ (word >> np.uint64(31))) >> np.uint64(1))


@inlined
def draw(urn: Urn) -> int:
    """Take a ticket out of an urn that is not empty, and return one of its columns."""
    if urn.slack[0] <= 0:
        _count(urn)
    last = urn.n_tiers - 1
    while True:
        point, tier = _random_bits(urn.state) * 2.0**-63 * urn.ends[last], 0
        for earlier in range(last):
            tier += urn.ends[earlier] <= point
        first, count, bits = urn.tier_starts[tier], urn.remaining[tier], _random_bits(urn.state)
        place = first + int((bits >> _CHANCE_BITS) * 2.0 ** (_CHANCE_BITS - 63) * urn.counted[tier])
        if place < first + count and (bits & (_CERTAIN - 1)) < (urn.tickets[place] & 0xFFFFFFFF):
            break
    urn.slack[0] -= urn.ceilings[tier]
    ticket = urn.tickets[place]
    urn.tickets[place], urn.tickets[first + count - 1] = urn.tickets[first + count - 1], ticket
    urn.remaining[tier] = count - 1
    owner = ticket >> 32
    if owner >= 0:
        return owner
    first = urn.holder_starts[~owner]
    return urn.holders[first + _random_bits(urn.state) % (urn.holder_starts[~owner + 1] - first)]
