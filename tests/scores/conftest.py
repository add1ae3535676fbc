import pytest

from corrsieve.engine.tuning import Tuning


@pytest.fixture(params=["listed", "halved"])
def splitting(request):
    """The option that makes a few links too many to list, as millions are in a large table."""
    halved = Tuning(few_links=2, links_per_column=0, sampled_links=1)
    return {"tuning": halved} if request.param == "halved" else {}
