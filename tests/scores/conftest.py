import pytest

from corrsieve.queries.selecting import links


@pytest.fixture(params=["listed", "halved"])
def splitting(request, monkeypatch):
    """Makes a few links too many to list, as millions are in a large table."""
    if request.param == "halved":
        monkeypatch.setattr(links, "_FEW_LINKS", 2)
        monkeypatch.setattr(links, "_LINKS_PER_COLUMN", 0)
        monkeypatch.setattr(links, "_SAMPLED_LINKS", 1)
