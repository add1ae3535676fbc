"""The estimator that drops columns by their VIFs."""

from typing import Any

from corrsieve.learn.selection import _Dropper
from corrsieve.queries.collinear.pruning import drop_collinear
from corrsieve.queries.options import Gaps


class DropCollinear(_Dropper):
    """Drop columns until no variance inflation factor among the rest is above `max_vif`.

    Constant and empty columns are dropped too. A data frame's text columns are kept.

    Parameters
    ----------
    max_vif : float, default=10
        With infinity, only exact combinations of kept columns go.
    prefer : str or array of shape (n_features,), default="auto"
        Which columns get their turn first, as in `DropCorrelated`.
    keep : names, positions or patterns, optional
        These go first, and are kept whatever VIFs they give each other.
    control : names or positions of columns of X, optional
        Covariates, which are kept. VIFs are those of what they leave.
    gaps : {"pairwise", "mean"}, default="pairwise"
        Rows with a gap are left out, unless gaps count as their columns' means.
    method, n_jobs, max_memory
        As in `top_pairs`.

    Attributes
    ----------
    support_ : ndarray of shape (n_features,)
        True for the columns that are kept.
    selection_ : CollinearSelection
        The VIFs, and each dropped column's reason. `selection_.to_pandas()` lists them.

    Examples
    --------
    >>> X = [[1, 1, 2], [1, -1, 0], [-1, 1, 0], [-1, -1, -2]]
    >>> DropCollinear(prefer="first").fit(X).get_support()
    array([ True,  True, False])
    """

    _drop = staticmethod(drop_collinear)

    def __init__(
        self,
        max_vif: float = 10,
        *,
        prefer: Any = "auto",
        keep: Any = None,
        method: str = "pearson",
        control: Any = None,
        gaps: Gaps = "pairwise",
        n_jobs: int | None = None,
        max_memory: int | str | None = None,
    ) -> None:
        self.max_vif = max_vif
        self.prefer = prefer
        self.keep = keep
        self.method = method
        self.control = control
        self.gaps = gaps
        self.n_jobs = n_jobs
        self.max_memory = max_memory
