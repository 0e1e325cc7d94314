import pytest

from tests.skerry.screening.tables import many_curves


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("skerry.models.screens.gathering.BATCH_CURVES", 10)


@pytest.fixture
def table(here):
    """screen.csv, in the working folder: 60 curves, of which every other one responds."""
    many_curves(60).to_csv("screen.csv", index=False)
    return "screen.csv"
