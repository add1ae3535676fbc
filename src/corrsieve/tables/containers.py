"""In-memory containers as a `Table`."""

from typing import Any

import numpy as np

from corrsieve.tables.table import Table


def as_table(data: Any) -> Table:
    """Bring `data` to a `Table`, without copying where its numbers can be used as they are."""
    if isinstance(data, Table):
        return data
    values = np.asarray(data)
    return Table(values, np.arange(values.shape[1]), values.shape[1])
