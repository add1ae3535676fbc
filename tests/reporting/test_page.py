import gzip
import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import corrsieve as cs

rng = np.random.default_rng(0)


def text_of(report):
    body = re.sub(r"(?s)<(style|script)>.*?</\1>|<[^>]*>", "", report.to_html())
    return " ".join(body.replace("&nbsp;", " ").split())


def test_unrelated_columns_are_said_to_be_so():
    text = text_of(cs.report(np.random.default_rng(0).standard_normal((200, 8))))
    assert "No pair is stronger than chance would give" in text
    assert "No group stands out" in text
    assert "No column would go" in text


@pytest.mark.parametrize("shape", [(57, 1000), (12, 60), (500, 5)])
def test_the_first_screen_says_how_much_is_chance(shape):
    noise = np.random.default_rng(0).standard_normal(shape)
    first = text_of(cs.report(noise)).split("Which pairs")[0]
    assert "all of the overlap between columns may be chance" in first
    assert not re.search("C²|noise floor|effective|as much as", first)
    data = noise + np.linspace(-2, 2, shape[0])[:, None]
    overlap = ((np.corrcoef(data.T) ** 2).sum() - shape[1]) / (shape[1] * (shape[1] - 1))
    share = 1 / (shape[0] - 1) / overlap
    said = f"about {share:.0%}" if share >= 0.01 else "under 1%"
    assert f"{said} of the overlap between columns is chance" in text_of(cs.report(data))


def test_dropping_by_luck_is_said_to_be_so():
    text = text_of(cs.report(np.random.default_rng(0).standard_normal((8, 100))))
    expected = 4950 * 2 * stats.t.sf(0.9 * (6 / (1 - 0.9**2)) ** 0.5, 6)
    assert f"may go by luck: unrelated ones would give about {expected:.0f} pairs" in text


def test_two_columns():
    text = text_of(cs.report({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}))
    assert "a and b have r = 0.800" in text
    assert "Dropping at |r| ≥ 0.8 keeps 1 of 2 columns" in text


def test_columns_that_share_no_rows():
    data = np.full((12, 2), np.nan)
    data[:6, 0] = data[6:, 1] = range(6)
    text = text_of(cs.report(data, target=0))
    assert "No pair has a correlation" in text
    assert "Column 0 shares too few rows with every feature" in text


@given(
    arrays(
        float,
        st.tuples(st.integers(2, 8), st.integers(2, 5)),
        elements=st.sampled_from([0, 1, 2, -3, 1e9, np.nan, np.inf]),
        fill=st.nothing(),
    ),
    st.sampled_from(["pearson", "spearman", "cosine"]),
)
def test_whatever_can_be_searched_has_a_page(data, method):
    try:
        pairs = cs.top_pairs(data, method=method)
    except cs.InputError:
        return
    report = cs.report(data, method=method)
    assert len(json.loads(report.to_json())["pairs"]["listed"]) == len(pairs)
    assert not re.search(r"\b(nan|inf|None)\b", report.to_html().split("<body>")[1])


def test_the_largest_page_is_under_3_mb_besides_its_index():
    """Long names that grow when escaped, full scatter plots, many copies, pairs and targets."""
    data = rng.random((1700, 1)) + rng.random((1700, 450))
    data[:, 200:] = data[:, 200:220].repeat(13, axis=1)[:, :250]
    frame = pd.DataFrame(data, columns=[f"{i}" + '"' * 300 for i in range(450)])
    report = cs.report(frame, target=list(range(12)), k=1000, n_jobs=1)
    before, index, after = re.split(
        r'(?s)(<script type="application/json".*?</script>)', report.to_html()
    )
    assert len((before + after).encode()) < 3e6
    assert len(index) < len(json.dumps(list(frame))) + 100 * 450


def test_saving_goes_by_the_extension(report, tmp_path):
    for name in ("page.html", "summary.json", "page.html.gz"):
        report.save(tmp_path / name)
    assert (tmp_path / "page.html").read_text("utf-8") == report.to_html()
    assert json.loads((tmp_path / "summary.json").read_text()) == report.to_dict()
    assert gzip.decompress((tmp_path / "page.html.gz").read_bytes()).decode() == report.to_html()
    with pytest.raises(cs.InputError, match=r"end the name with \.html or \.json"):
        report.save(tmp_path / "page.pdf")


def test_the_input_is_never_replaced(tmp_path):
    path = tmp_path / "table"
    path.write_text("a,b\n1,2\n2,1\n3,5\n")
    with pytest.raises(cs.InputError, match="would change an input"):
        cs.report(path).save(path)
    assert path.read_text().startswith("a,b")


def test_control_characters_and_broken_text_are_spelt_out(tmp_path):
    names = pd.Index(["a\x1b[2J\u202e", "\udcff"], dtype=object)
    report = cs.report(pd.DataFrame([[1, 2], [2, 1], [3, 5]], columns=names), target=1)
    report.save(tmp_path / "page.html")
    for text in (repr(report), text_of(report)):
        assert r"a\x1b[2J\u202e and \udcff" in text
