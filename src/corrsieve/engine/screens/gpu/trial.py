"""The seeded search that a card must get right before it is trusted."""

from functools import cache

import numpy as np

from corrsieve.engine.budget import Budget
from corrsieve.engine.candidates import Candidates
from corrsieve.engine.collectors import PerColumn
from corrsieve.engine.grades import OPEN
from corrsieve.engine.job import Job, scratch_for, unseen
from corrsieve.engine.scope import Scope
from corrsieve.engine.screens import Screen
from corrsieve.engine.screens.blas import BlasScreen
from corrsieve.engine.screens.gpu.card import Card, first_line
from corrsieve.engine.screens.gpu.screen import GpuScreen
from corrsieve.engine.tuning import Tuning
from corrsieve.errors import InputError
from corrsieve.measures.measure import Measure
from corrsieve.measures.verdicts import Overlap
from corrsieve.tables import Table
from corrsieve.tables.source import Source

# Several tiles and several steps down the rows, with the last of each padded.
_N_ROWS, _WIDTH, _PARTNERS = 150, 300, 4
_MEMORY = 1 << 28


@cache
def require_sound(card: Card) -> None:
    """Raise unless the card finds the neighbours that the CPU does. Only success is remembered."""
    sources = [Source.of(Table.of(np.random.default_rng(0).standard_normal((_N_ROWS, _WIDTH))))]
    measure = Measure(_N_ROWS, Overlap(2, (), None), min_nonzero=1)
    job = Job(measure, None, Budget(_MEMORY, 1, scratch_for(measure)), Tuning())
    scope, failure = Scope.of(sources, None), f"device {card.name!r} failed its self-check"
    expected = _neighbours(BlasScreen(sources, job), scope)
    try:
        found = _neighbours(GpuScreen(sources, job, card, BlasScreen), scope)
    except InputError:
        raise
    except Exception as error:  # The driver, the compilers and PyTorch each have their own.
        raise InputError(f"{failure}: {first_line(error)}") from error
    same = np.array_equal(found.arrays[:2], expected.arrays[:2])
    if not (same and np.allclose(found.r, expected.r, rtol=0, atol=1e-13)):
        wrong = "values of r" if same else "pairs"
        raise InputError(f"{failure}: a seeded search gave other {wrong} there than on the CPU")


def _neighbours(screen: Screen, scope: Scope) -> Candidates:
    collector = PerColumn(0, np.full(_WIDTH, OPEN), _PARTNERS)
    collector.check = screen.check
    screen.scan(scope, collector, unseen)
    return collector.finish()
