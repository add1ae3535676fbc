"""Collectors keep the pairs that a query wants, and say what a further pair must reach.

They take estimates, raise their bars by the estimates' worst cases and drop pairs by their best
cases. So the float64 check is put off, and most pairs that get it are in the result.
"""

from corrsieve.engine.collectors.base import Collector
from corrsieve.engine.collectors.overall import Above, Top
from corrsieve.engine.collectors.per_column import PerColumn

__all__ = ["Above", "Collector", "PerColumn", "Top"]
