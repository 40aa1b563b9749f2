"""A mixture, from the command line to a finished folder."""

from hf_storal.cli import main
from hf_storal.store.records import StageRecord
from tests.data.builders.rows import pairs, with_candidates, write


def test_a_stage_trains_on_a_mixture_and_blames_the_right_row(tiny_bert, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write("a.jsonl", with_candidates(pairs(0, 4), 3))
    first, second = with_candidates(pairs(4, 6), 2)
    write("b.jsonl", [first, second])
    write("s.yaml", f"model_name_or_path: {tiny_bert}\nmax_steps: 1\nmax_seq_length: 64\ntrain_weights: [1, 2]")
    command = ["choice", "s.yaml", "--train_file", "a.jsonl", "b.jsonl", "--output_dir", "out"]
    assert main(command) == 0
    record = StageRecord.load(tmp_path / "out")
    assert (record.rows, record.settings["train_weights"]) == ({"train": 8}, [1, 2])
    assert "b.jsonl ×2" in (tmp_path / "out/stage.json").read_text()

    write("b.jsonl", [first, second | {"moral1": "the fox " * 200}])
    assert main(command) != 0
    assert "b.jsonl, row 2" in capsys.readouterr().err.splitlines()[-1]
