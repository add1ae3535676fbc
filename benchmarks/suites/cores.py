"""The share of each job's CPU time that more cores cannot shorten, since one thread does it."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from typing import Any
from unittest.mock import patch

import corrsieve as cs
from benchmarks import datasets
from benchmarks.harness import Figure, format_seconds
from benchmarks.suites.results import TABLES
from corrsieve.runtime.threads import Team


def serial_share(job: Callable[[], Any]) -> str:
    """Time counts as shared while a team works through two items or more."""
    job()
    plain, caller, shared = Team.map, threading.get_ident(), [0.0]

    def timed(team: Team, work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        before, began = shared[0], time.process_time()
        results = plain(team, work, items)
        if threading.get_ident() == caller and team.size > 1 and len(results) > 1:
            shared[0] = before + time.process_time() - began
        return results

    with patch.object(Team, "map", timed):
        began = time.process_time()
        job()
        total = time.process_time() - began
    return f"{1 - shared[0] / total:.1%} of {format_seconds(total)}"


def cases() -> Iterator[Figure]:
    pbmc, minilm = TABLES["pbmc"][0], TABLES["MiniLM"][0]
    noise = cache(lambda: datasets.noise(300, 40_000))
    jobs = {
        "Top 100, noise 300 × 40,000": lambda: cs.top_pairs(noise(), 100),
        "Top 1,000,000, MiniLM": lambda: cs.top_pairs(minilm(), 1_000_000),
        "Above 0.163, pbmc": lambda: cs.pairs_above(pbmc(), 0.163),
        "10 neighbours, MiniLM": lambda: cs.neighbors(minilm(), 10),
        "C², pbmc": lambda: cs.redundancy(pbmc()),
        "Dropping at 0.8, MiniLM": lambda: cs.drop_correlated(minilm(), 0.8),
    }
    for name, job in jobs.items():
        yield Figure(f"Serial share: {name}", partial(serial_share, job))
