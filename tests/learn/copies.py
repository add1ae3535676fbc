"""Tables with copied columns, and the weights that they should get."""

import numpy as np


def related_columns(n_rows, n_columns, seed=0):
    """Columns that share three factors, and a noisy target that depends on the first three."""
    random = np.random.default_rng(seed)
    table = random.normal(size=(n_rows, 3)) @ random.normal(size=(3, n_columns))
    table += random.normal(size=table.shape)
    return table, table[:, :3].sum(axis=1) + 2 * random.normal(size=n_rows)


def with_copies(table, count, column=0):
    """`count` rescaled, shifted or negated copies of a column, before and after the others."""
    random = np.random.default_rng(count)
    slopes = random.choice([-1, 1], count) * 10 ** random.uniform(-2, 2, count)
    copies = (table[:, [column]] + random.normal(0, 10, count)) * slopes
    return np.hstack([copies[:, : count // 2], table, copies[:, count // 2 :]])


def expected_weights(table, strength=1):
    squares = np.corrcoef(table.T) ** 2
    copies = (squares > 1 - 1e-12).sum(axis=1)
    return 1 / (copies * (squares @ (1 / copies)) ** strength)


# The article's A and B, which are standardised and uncorrelated.
A, B = np.array([1.0, 1, -1, -1]), np.array([1.0, -1, 1, -1])

RISING = np.array([0, 1, 2, 3, 4, 5, 6, 7])
# Ways to write `RISING` that plain standardising gets wrong.
DISGUISES = {
    "last bits": 1 + RISING * 2.0**-52,
    "timestamps": 1.7e9 + RISING,
    "integers beyond 2**53": 1_700_000_000_000_000_000 + RISING,
    "huge": RISING * 1e200,
    "largest": (RISING - 3.5) * 5e307,
    "tiny": RISING * 1e-200,
}
