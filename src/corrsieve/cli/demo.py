"""`corrsieve demo`."""

from corrsieve.cli.options import Output
from corrsieve.cli.pairs.batches import show_pairs
from corrsieve.cli.printing import notice


def demo(output: Output) -> None:
    """Find the most correlated pairs of a bundled table. Needs no file.

    The table is the Breast Cancer Wisconsin data of Wolberg, Street and Mangasarian, as
    scikit-learn ships it.
    """
    from dataclasses import replace

    from sklearn.datasets import load_breast_cancer

    from corrsieve.files import as_table
    from corrsieve.queries.searching.searches import top_pairs

    cancer = load_breast_cancer()
    table = replace(as_table(cancer.data), names=cancer.feature_names.tolist())
    notice(
        f"the 10 most correlated pairs among {table.width} measurements of {table.n_rows} tumours "
        f"(scikit-learn's breast-cancer table)"
    )
    show_pairs([top_pairs(table, 10)], output)
    notice("for a table of your own, run: corrsieve pairs FILE")
