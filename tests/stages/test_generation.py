import json

import openpyxl
import pytest
import transformers as tf

from hf_storal import load_pipeline, load_writer
from hf_storal.data.bundled import bundled_morals, sample_pairs
from hf_storal.hub.usage import usage_example
from hf_storal.inference.writer import job
from hf_storal.store.records import StageRecord
from tests import tiny_models
from tests.rows import read_jsonl, write_jsonl

PAIRS = [
    {"story": "The fox ran far. He fell into a well.", "moral": "Look first."},
    {"story": "A crow had cheese. She sang and dropped it.", "moral": "Never trust a flatterer."},
    {"story": "The hare slept. The tortoise won the race.", "moral": "Keep going."},
]
LEARN = ["--max_steps", 60, "--learning_rate", 1e-2, "--dropout", 0, "--temperature", 0, "--max_target_length", 24]


@pytest.fixture
def pairs(tmp_path):
    path = write_jsonl(tmp_path / "pairs.jsonl", PAIRS)
    return ["--train_file", path, "--test_file", path]


def fables(tmp_path, language="en"):
    rows = [pair | {"story": pair["story"][:150]} for pair in sample_pairs(language)[:18]]
    train, test = write_jsonl(tmp_path / "train.jsonl", rows[:12]), write_jsonl(tmp_path / "test.jsonl", rows[12:])
    return ["--train_file", train, "--test_file", test, "--max_target_length", 8]


@pytest.mark.parametrize(
    ("name", "auto"), [("tiny_t5", tf.AutoModelForSeq2SeqLM), ("tiny_gpt2", tf.AutoModelForCausalLM)]
)
def test_a_model_learns_its_morals_and_writes_them_again(name, auto, request, stage, cli, pairs, tmp_path):
    folder = stage("generation", request.getfixturevalue(name), "w", *pairs, *LEARN, "--prompt", "so:")
    assert stage.results["test_bleu_1"] == pytest.approx(1)
    assert type(auto.from_pretrained(folder)).__module__.startswith("transformers.")
    written = cli("write", folder, pairs[1], "--temperature", 0).splitlines()
    assert [json.loads(line)["moral"] for line in written] == [pair["moral"] for pair in PAIRS]
    card = (folder / "README.md").read_text()
    assert "moral-writing" in card and "BLEU" in card and "pre-trained, as a middle stage" not in card


def test_a_model_learns_its_stories(tiny_t5, stage, cli, pairs, monkeypatch, capsys):
    folder = stage("generation", tiny_t5, "w", *pairs, *LEARN, "--task", "mo2st", "--max_steps", 100)
    assert stage.results["test_bleu_1"] == pytest.approx(1) == stage.results["test_coverage"]
    ideas = [{"source": row["source"]} for row in read_jsonl(folder / "test_predictions.jsonl")]
    written = cli("write", folder, write_jsonl(folder.parent / "ideas.jsonl", ideas), "--temperature", 0).splitlines()
    assert [json.loads(line)["story"] for line in written] == [pair["story"] for pair in PAIRS]
    monkeypatch.chdir(folder)
    exec(usage_example(StageRecord.load(folder), None))
    assert "'story': 'A crow" in capsys.readouterr().out


def test_it_follows_any_stage_and_hands_on_nothing_of_its_task(tiny_longlm, cli, tmp_path):
    sample = {"dataset_name": "storal-zh", "sample": True, "max_eval_samples": 5, "max_seq_length": 200}
    writing = {"kind": "generation", "dataset_config_name": "st2mo", "max_target_length": 8}
    stages = {
        "picks": {"kind": "choice", "dataset_config_name": "cpt", "model_name_or_path": str(tiny_longlm)},
        "plain": writing | {"parent": "picks", "max_steps": -1, "num_train_epochs": 0, "num_samples": 3},
        "writes": writing | {"parent": "picks", "use_peft": True, "baseline": "plain", "prompt": "所以"},
        "reads": {"kind": "continual", "parent": "writes"},
    }
    recipe = {"defaults": sample | {"max_steps": 2, "ranker": "overlap"}, "stages": stages}
    (tmp_path / "recipe.yaml").write_text(json.dumps(recipe))
    assert "BLEU" in cli("run", tmp_path / "recipe.yaml", "--output_dir", tmp_path / "run")
    plain, trained = (StageRecord.load(tmp_path / "run" / name) for name in ("plain", "writes"))
    controls = [key for key in trained.results if key.startswith(("test_nearest", "test_fixed"))]
    assert controls and plain.results["test_nearest_bleu_1"] == trained.results["test_nearest_bleu_1"]
    assert plain.results["test_loss"] > trained.results["test_loss"]
    learnt = [load_writer(tmp_path / "run" / name).drafter.writing for name in ("plain", "writes", "reads")]
    assert [(each.is_trained, each.prompt) for each in learnt] == [(False, None), (True, "所以"), (False, None)]


@pytest.mark.parametrize("task", ["st2mo", "mo2st"])
def test_a_writer_that_retrieves_keeps_its_index(task, tiny_gpt2, tiny_bert, stage, tmp_path):
    flags = [*fables(tmp_path), "--task", task, "--retrieve", 2, "--retriever", tiny_bert]
    folder = stage("generation", tiny_gpt2, "w", *flags)
    rows, writer = read_jsonl(folder / "test_predictions.jsonl"), load_writer(folder)
    sources, drafter = [row["source"] for row in rows], writer.drafter
    assert all("Related words" in text for text in drafter.with_hints(sources))
    assert [brief.drawn_by for brief in drafter.briefs(sources)] == list(sources)  # as stored writers drew
    briefs = drafter.briefs(sources)
    drafts = writer.generator.generate(briefs, 1, 42, drafter.task.sampling)
    for row, brief, each in zip(rows, briefs, drafts, strict=True):
        assert drafter.task.cleaned(each.texts[0], brief, drafter.writing) == row["output"]
    assert "holds training text" in (folder / "README.md").read_text()
    assert "Related words" in drafter.with_hints(["Be ﹟1. # A fox ran."])[0]
    writer.save_pretrained(tmp_path / "saved")
    again = load_writer(tmp_path / "saved").drafter
    assert again.writing == drafter.writing and again.with_hints(sources) == drafter.with_hints(sources)


def test_write_gives_a_banks_moral_where_it_cannot_write(cli, tmp_path, monkeypatch, tiny_bert):
    english = tiny_models.make_t5(tmp_path / "model", [pair["story"] for pair in sample_pairs("en")])
    monkeypatch.setattr(job, "load_pipeline", lambda: load_pipeline(tiny_bert, "embedding"))
    rows = [{"key": "=1+1", "story": "狐狸吃不到葡萄。"}, {"key": "007", "story": PAIRS[0]["story"]}]
    command = ["write", english, write_jsonl(tmp_path / "stories.jsonl", rows), "--keep", "key", "--ranker", "overlap"]
    banked, written = map(json.loads, cli(*command, "--top_k", 2).splitlines())
    assert "no vocabulary for Chinese" in cli.stderr and "bundled bank" in cli.stderr
    assert banked["from_bank"] and banked["moral"] in bundled_morals("zh") and banked["key"] == "=1+1"
    assert not written["from_bank"] and written["drafts"][0]["moral"] == written["moral"] and written["row"] == 2
    for _ in range(2):  # its own output may be replaced
        cli(*command, "--output", tmp_path / "morals.xlsx")
    header, *lines = openpyxl.load_workbook(tmp_path / "morals.xlsx").active.values
    saved = [(line[header.index("key")], line[header.index("moral")]) for line in lines]
    assert saved == [(row["key"], row["moral"]) for row in (banked, written)]
    assert json.loads(cli(*command, "--seed", 1).splitlines()[1])["moral"] != written["moral"]


def test_mistakes_are_found_before_training(tiny_bert, tiny_t5, cli_error, pairs, tmp_path):
    for model, flags, cause in [
        (tiny_bert, [], "can't write"),
        (tiny_t5, ["--judge", f"{tiny_t5}:options"], "can't be compared across stories"),
        (tiny_t5, ["--top_p", 2], "top_p"),
    ]:
        assert cause in cli_error(
            "generation", "--model_name_or_path", model, "--output_dir", tmp_path / "w", *pairs, *flags
        )
        assert not (tmp_path / "w/stage.json").exists()


def test_a_scoring_model_of_another_language_is_refused_before_training(tiny_t5, cli_error, tmp_path):
    english = tiny_models.make_t5(tmp_path / "model", [pair["story"] for pair in sample_pairs("en")])
    command = ["generation", "--model_name_or_path", tiny_t5, "--output_dir", tmp_path / "w", "--num_samples", 2]
    for flag in ("--judge", "--ranker", "--bert_score"):
        assert "unknown tokens" in cli_error(*command, *fables(tmp_path, "zh"), "--ranker", "overlap", flag, english)
        assert not (tmp_path / "w").exists()


def test_a_record_holds_no_path_and_warns_of_another_task(tiny_t5, tiny_bert, stage, cli, pairs):
    folder = stage("generation", tiny_t5, "w", *pairs, "--task", "mo2st", "--max_target_length", 4)
    models = ["--judge", f"{tiny_bert}:embedding", "--bert_score", tiny_bert, "--ranker", tiny_t5]
    scored = stage("generation", folder, "scored", *pairs[2:], *models, "--max_target_length", 4)
    assert "learnt mo2st, and is scored on st2mo" in cli.stderr
    for name, judge in [("README.md", "unnamed-model"), ("stage.json", tiny_bert.name)]:
        text = (scored / name).read_text()
        assert f"{judge}:embedding" in text and str(tiny_bert.parent) not in text


def test_write_names_cut_rows_once(tiny_t5, cli, tmp_path):
    stories = write_jsonl(tmp_path / "stories.jsonl", [{"story": "The fox ran. " * 20}] * 9)
    cli("write", tiny_t5, stories, "--max_seq_length", 30, "--temperature", 0)
    assert cli.stderr.count("9 of 9 rows were cut") == 1
