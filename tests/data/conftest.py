import pytest
from datasets import arrow_dataset
from datasets.fingerprint import generate_random_fingerprint


@pytest.fixture(autouse=True)
def unhashed_tables(monkeypatch):
    """`datasets` pickles every table made in memory to name it, which is much of these tests' time. None is cached."""
    monkeypatch.setattr(arrow_dataset, "generate_fingerprint", lambda dataset: generate_random_fingerprint())
