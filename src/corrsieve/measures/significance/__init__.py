"""How surprising an r is: the degrees of freedom, and what the columns' tails change."""

from corrsieve.measures.significance.freedom import Freedom, unweighted_freedom

__all__ = ["Freedom", "unweighted_freedom"]
