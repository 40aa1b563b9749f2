"""Each release's tests supply their own `unpacked`."""

import shutil

import pytest


@pytest.fixture
def stored(unpacked, monkeypatch):
    monkeypatch.chdir(unpacked)


@pytest.fixture
def copied(unpacked, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(unpacked, tmp_path / "copy"))
