"""Files of answers: never over an edit, never shared by two jobs, and at home in a pipe."""

import io
import json
import os
import resource
import shutil
import subprocess
import sys

import pytest

from hf_storal import UserError, load_pipeline, predict_file
from hf_storal.cli import main
from hf_storal.inference.writer.job import WritingJob
from tests.rows import choice_rows, read_jsonl, write_jsonl


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    """A blend of shared words alone, which is quick."""
    folder = tmp_path_factory.mktemp("words")
    (folder / "blend.json").write_text(json.dumps({"format_version": 1, "members": [{"model": "overlap"}]}))
    return folder


@pytest.fixture
def many(tmp_path):
    return write_jsonl(tmp_path / "many.jsonl", choice_rows(100) * 2)


@pytest.fixture
def stories(tmp_path):
    return write_jsonl(tmp_path / "stories.jsonl", [{"story": row["story"]} for row in choice_rows(10)])


def stop_after(rows):
    def on_progress(done, total):
        if done > rows:
            raise KeyboardInterrupt

    return on_progress


@pytest.mark.parametrize("name", ["predict", "evaluate", "write"])
@pytest.mark.parametrize("suffix", [".jsonl", ".csv"])
def test_a_correction_in_a_late_row_is_never_overwritten(name, suffix, words, tiny_gpt2, cli, cli_error, tmp_path):
    rows, output = write_jsonl(tmp_path / "rows.jsonl", choice_rows(3)), tmp_path / f"out{suffix}"
    model = [tiny_gpt2, "--num_samples", 1, "--max_seq_length", 64] if name == "write" else [words]
    for _ in range(2):
        cli(name, *model, rows, "--output", output)
    corrected = output.read_bytes()[:-30] + output.read_bytes()[-30:].swapcase()
    output.write_bytes(corrected)
    assert "was changed" in cli_error(name, *model, rows, "--output", output)
    assert output.read_bytes() == corrected


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="no names for open files")  # noqa: PTH112
def test_an_open_file_is_appended_to(words, rows, cli, tmp_path):
    everything, link = tmp_path / "all.jsonl", tmp_path / "stdout"
    cli("predict", words, rows, "--output", everything)
    once = read_jsonl(everything)
    with everything.open("ab") as file:
        link.symlink_to(f"/dev/fd/{file.fileno()}")
        cli("predict", words, rows, "--output", link)
    assert read_jsonl(everything) == once * 2


@pytest.mark.parametrize("name", ["predict", "evaluate"])
def test_a_small_job_heeds_a_running_one(name, words, many, rows, cli_error, tmp_path):
    output = tmp_path / "out.jsonl"

    def second_job(done, total):
        if not done:
            assert "another run is writing" in cli_error(name, words, rows, "--output", output)

    assert predict_file(load_pipeline(words), many, output, model_id="words", on_progress=second_job).written == 200


@pytest.mark.parametrize("order", [[0, 2, 1], [0, 1, 1], [0, 2]])
def test_a_journals_lines_serve_only_their_own_rows(order, words, many, tmp_path):
    pipeline, output, whole = load_pipeline(words), tmp_path / "out.jsonl", tmp_path / "whole.jsonl"
    predict_file(pipeline, many, whole)
    with pytest.raises(KeyboardInterrupt):
        predict_file(pipeline, many, output, model_id="words", on_progress=stop_after(128))
    (journal,) = tmp_path.glob(".*/*.answers")
    lines = journal.read_bytes().splitlines(keepends=True)
    journal.write_bytes(b"".join(lines[number] for number in order))
    predict_file(pipeline, many, output, model_id="words")
    assert read_jsonl(output) == read_jsonl(whole)


def test_writing_resumes_only_with_the_same_ranker(tiny_gpt2, tiny_bert, stories, cli, tmp_path, monkeypatch):
    ranker, answer = shutil.copytree(tiny_bert, tmp_path / "ranker"), WritingJob.answer
    # With one draft the ranker is never asked, so only its files can tell that it changed.
    command = ["write", tiny_gpt2, stories, "--ranker", ranker, "--num_samples", 1, "--max_seq_length", 64]
    command = [*map(str, command), "--output", str(tmp_path / "out.jsonl")]

    def stopping(job, pipeline, rows, on_rows_done):
        if rows[0].number > 8:
            raise KeyboardInterrupt
        return answer(job, pipeline, rows, on_rows_done)

    for is_retrained in (False, True):
        with monkeypatch.context() as patch:
            patch.setattr(WritingJob, "answer", stopping)
            assert main(command) == 130
        if is_retrained:
            weights = ranker / "model.safetensors"
            weights.write_bytes(weights.read_bytes()[:-4] + bytes([1, 2, 3, 4]))
        cli(*command)
        assert ("resuming after 8" in cli.stderr) != is_retrained


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(("count", "room"), [(60, 3000), (1, 3000), (1, 100)])
def test_a_workbook_that_cannot_be_written_is_one_line(count, room, words, cli_error, tmp_path):
    rows, before = (
        write_jsonl(tmp_path / "rows.jsonl", choice_rows(1) * count),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, before[1]))
    try:
        message = cli_error("predict", words, rows, "--output", tmp_path / "out.xlsx")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert "out.xlsx: could not be written" in message and list(tmp_path.iterdir()) == [rows]


PIPED = {
    "in.jsonl": '{"story": "A fox ran.", "candidates": ["A hen.", "A fox."]}\n',
    "in.json": '[\n {"story": "A fox ran.", "candidates": ["A hen.", "A fox."]}]',
    "in.csv": 'id,story,moral1,moral2\n7,"A fox, at last, ran.",A hen.,A fox.\n',
    "in.tsv": "故事\t寓意1\t寓意2\n狐狸跑了。\t母鸡。\t狐狸。\n",
    "in.txt": "[Aesop] A fox, at last, ran.\nA hen hid.\n",
}


def pipe_in(monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))


@pytest.mark.parametrize("name", PIPED)
def test_a_dash_is_stdin_and_stdout(name, words, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_text(PIPED[name], "utf-8")
    pipe_in(monkeypatch, PIPED[name])
    assert cli("predict", words, "-", "--output", "-") == cli("predict", words, name)
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize(
    ("text", "cause"), [("", "stdin: the file is empty"), (PIPED["in.jsonl"] + "{", "stdin, line 2")]
)
def test_a_mistake_in_stdin_names_it(text, cause, words, cli_error, monkeypatch):
    pipe_in(monkeypatch, text)
    assert cli_error("evaluate" if not text else "predict", words, "-").startswith(f"hf-storal: error: {cause}")


def test_so_it_is_for_comparing_and_checking(words, rows, cli, tmp_path, monkeypatch):
    picks = tmp_path / "picks.jsonl"
    cli("predict", words, rows, "--output", picks)
    pipe_in(monkeypatch, picks.read_text("utf-8"))
    assert cli("compare", "-", picks) == cli("compare", picks, picks)
    pipe_in(monkeypatch, rows.read_text("utf-8"))
    assert json.loads(cli("data", "check", rows, "-"))["overlap"] == 12


def test_a_reader_that_has_had_enough_is_no_error(words, rows, capsys, monkeypatch):
    reader, writer = os.pipe()
    os.close(reader)
    with monkeypatch.context() as patch, os.fdopen(writer, "w") as stdout:
        patch.setattr(sys, "stdout", stdout)
        assert main(["predict", str(words), str(rows)]) == 141
    assert "error" not in capsys.readouterr().err


def test_evaluating_needs_no_home_to_write_in(words, rows):
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("HF_", "XDG_"))}
    command = [sys.executable, "-m", "hf_storal", "evaluate", words, rows]
    # Nobody can write below a file, not even root.
    done = subprocess.run(command, env=environment | {"HOME": str(rows)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["n"] == 12


def test_the_version_is_printed(cli):
    from importlib.metadata import version

    assert cli("--version") == f"hf-storal {version('hf-storal')}\n"


def test_an_output_of_unknown_origin_is_refused(words, rows, tmp_path):
    predict_file(load_pipeline(words), rows, tmp_path / "out.jsonl")
    write_jsonl(tmp_path / "chosen.jsonl", read_jsonl(tmp_path / "out.jsonl")[:3])
    with pytest.raises(UserError, match="not known to be hf-storal's"):
        predict_file(load_pipeline(words), rows, tmp_path / "chosen.jsonl")
