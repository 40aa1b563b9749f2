import io
import os
import tempfile
import time

import pytest

from hf_storal.serving.visitor_files import MARK, PREFIX, visitor_files


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
    with visitor_files() as files:
        yield files


def aged(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def kept(files, name, seconds_ago):
    path = files.keep(name, io.BytesIO(b"A fox."))
    aged(path.parent, seconds_ago)
    return path


def test_a_second_server_leaves_a_live_ones_files_and_follows_no_link(files, tmp_path, monkeypatch):
    path, elsewhere = kept(files, "tales.txt", 0), tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / MARK).touch()
    (tmp_path / f"{PREFIX}link").symlink_to(elsewhere)
    with monkeypatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(tmp_path))
        with visitor_files() as second:
            assert tempfile.gettempdir() == str(second.scratch)
    assert tempfile.gettempdir() == str(files.scratch)
    assert path.exists() and list(elsewhere.iterdir()) == [elsewhere / MARK]


def test_files_go_after_an_hour_but_a_long_jobs_folder_stays(files):
    new, old = kept(files, "new.txt", 3500), kept(files, "old.txt", 3700)
    job, stray = files.scratch / "job", files.scratch / "stray"
    job.mkdir()
    stray.touch()
    for path in (job, stray):
        aged(path, 3700)
    files.remove_old()
    assert [path.exists() for path in (new, old.parent, job, stray)] == [True, False, True, False]


@pytest.mark.parametrize(("limit", "value"), [("MAX_KEPT_FILES", 2), ("MAX_KEPT_BYTES", 12)])
def test_past_a_limit_the_oldest_go(files, monkeypatch, limit, value):
    monkeypatch.setattr(f"hf_storal.serving.visitor_files.{limit}", value)
    paths = [kept(files, "tales.txt", seconds_ago) for seconds_ago in (30, 20, 10)]
    assert [path.exists() for path in paths] == [False, True, True]
