"""Seeded runs of the header and number detection on generated and on damaged files."""

import csv
import io
import random

import numpy as np
from numpy.testing import assert_array_equal

from corrsieve import InputError
from corrsieve.files.options import ReadOptions
from corrsieve.files.text.parsing import TextTable

DEBRIS = [*'",;\t |\n\r#.-−%()e0719', "\n\n", "NA", "Total", "1e999", "9" * 400, "sep=", "é", "inf"]


def styled_file(rng):
    """Some text, with the names and the numbers that it holds."""
    n_rows, width = rng.randint(5, 30), rng.randint(2, 30)
    separator = rng.choice(",;\t| ")
    decimal, grouping = rng.choice([(".", ""), (".", ","), (",", ""), (",", "."), (",", "\u00a0")])
    scales = [rng.choice([1, 100, 10_000]) for _ in range(width)]
    values = np.array([[round(rng.gauss(0, s), 2) for s in scales] for _ in range(n_rows)])
    gap, minus = (
        rng.choice(["NA", "#N/A", "NaN", "" if separator != " " else "-"]),
        rng.choice("-−"),
    )
    for _ in range(rng.choice([0, 1, width // 2])):
        values[rng.randrange(n_rows - 1), rng.randrange(width)] = np.nan
    marks = str.maketrans({".": decimal, ",": grouping, "-": minus})
    rows = [[gap if x != x else f"{x:,.2f}".translate(marks) for x in row] for row in values]
    stem = rng.choice(["v", "größe ", "Q.", "price, net ", "体重"])
    names = [f"{stem}{place}" for place in range(width)]
    top = [list(names)] if rng.random() < 0.8 else []
    if top and rng.random() < 0.2:
        top.append([rng.choice(["cm", "(kg)"]) for _ in names])
    if rng.random() < 0.5:
        label = rng.choice(["s{}", "2024-01-{:02}", "Flat {} b"])
        rows = [[label.format(place + 1), *row] for place, row in enumerate(rows)]
        top = [["" if place else "who", *row] for place, row in enumerate(top)]
        if rng.random() < 0.2:
            rows.append(["Total", *rows[-1][1:]])
    above = rng.choice([[], [], [["Report of 2024"], []], [["# note"]]])
    text = io.StringIO()
    quoting, ending = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]), rng.choice(["\n", "\r\n"])
    writer = csv.writer(text, delimiter=separator, quoting=quoting, lineterminator=ending)
    writer.writerows(above + top + rows)
    return text.getvalue(), names if top else None, values


def check_styled(seed):
    text, names, values = styled_file(random.Random(seed))
    parsed = TextTable(text.encode(), ReadOptions())
    assert not parsed.faults, seed
    assert (parsed.table.names and parsed.table.numeric_names()) == names, seed
    assert_array_equal(parsed.table.values, values, err_msg=str(seed))


def check_damaged(seed):
    rng = random.Random(seed)
    text = styled_file(rng)[0][: rng.choice([5, 40, 200, 10_000])]
    for _ in range(rng.randint(1, 8)):
        place = rng.randrange(len(text) + 1)
        text = text[:place] + rng.choice(DEBRIS) + text[place + rng.choice([0, 1, 20]) :]
    options = ReadOptions(
        transpose=rng.random() < 0.3,
        header=rng.choice([None, None, None, 0, 1, 3]),
        footer=rng.choice([None, None, None, 0, 2]),
        row_labels=rng.choice([None, None, True, False]),
    )
    try:
        table = TextTable(text.encode(), options).table
    except InputError as error:
        assert ":" in str(error), seed  # The cause, then the cure.
        return
    assert table.values.shape[1] == len(table.positions), seed
    assert table.names is None or len(table.names) == table.width, seed
    assert table.row_labels is None or len(table.row_labels) == table.n_rows, seed


def test_any_mix_of_styles_gives_the_numbers():
    for seed in range(200):
        check_styled(seed)


def test_a_damaged_file_gives_a_table_or_a_clear_error():
    for seed in range(500):
        check_damaged(seed)
