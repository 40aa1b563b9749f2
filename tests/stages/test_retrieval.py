import json
import pickle
import shutil

import pytest
import torch
import transformers as tf
from datasets import Dataset

from hf_storal import ChoiceConfig, ChoiceTrainer, ModelError, UserError, load_pipeline
from hf_storal.cli import main
from hf_storal.data.bundled import sample_pairs
from hf_storal.inference.identity import model_digest
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.inference.pickers.hinted import Hinted
from hf_storal.inference.pickers.network_bank import ENGLISH
from hf_storal.inference.retrieval import INDEX_FILES, TEXTS_FILE, VECTORS_FILE, RetrievalIndex
from hf_storal.models.processing_moral_choice import logger as processor_logger
from hf_storal.stages.options import Stage
from hf_storal.store.inventory import INVENTORY_FILE, read_inventory
from hf_storal.store.records import StageRecord
from hf_storal.training.retrieving import default_retriever
from tests.rows import assert_same_weights, choice_rows, read_jsonl, write_jsonl

PAIRS = sample_pairs("en")[:13]
NEW, *STORIES = (pair["story"] for pair in PAIRS)
MORALS = [pair["moral"] for pair in PAIRS[1:]]
TRAIN, TEST = choice_rows(12), choice_rows(6, start=20)


@pytest.fixture(scope="module")
def index(tiny_bert):
    return RetrievalIndex.build(STORIES, MORALS, str(tiny_bert), 3)


@pytest.fixture(scope="module")
def trained(tiny_t5, tiny_bert, tmp_path_factory):
    home = tmp_path_factory.mktemp("retrieval")
    argv = ["choice", "--model_name_or_path", tiny_t5, "--output_dir", home / "model", "--scoring", "likelihood"]
    argv += ["--train_file", write_jsonl(home / "train.jsonl", TRAIN), "--max_steps", 1, "--max_seq_length", 256]
    argv += ["--test_file", write_jsonl(home / "test.jsonl", TEST), "--retrieve", 3, "--retriever", tiny_bert]
    assert main(list(map(str, argv))) == 0
    return home / "model"


@pytest.fixture
def held_out(trained):
    return trained.parent / "test.jsonl"


@pytest.fixture
def bare(trained, tmp_path):
    """As it is pushed by default."""
    return shutil.copytree(trained, tmp_path / "bare", ignore=shutil.ignore_patterns(*INDEX_FILES))


def scores(rows):
    return torch.tensor([share for row in rows for share in row["probabilities"]])


def stage_scores(folder):
    return scores(read_jsonl(folder / "test_predictions.jsonl"))


def test_neighbours_are_the_nearest_by_the_stock_models_vectors(index, tiny_bert):
    model, tokenizer = tf.AutoModel.from_pretrained(tiny_bert), tf.AutoTokenizer.from_pretrained(tiny_bert)
    new, *known = (model(**tokenizer(text, return_tensors="pt"))[0][0].mean(0) for text in (NEW, *STORIES))
    assert index.nearest([NEW]) == [torch.cosine_similarity(new[None], torch.stack(known)).topk(3).indices.tolist()]


def test_no_text_retrieves_itself_its_retelling_or_its_translation(tiny_bert):
    chinese = [pair["story"] for pair in sample_pairs("zh")[1:4]]
    keys = [*STORIES, f"Long ago. {STORIES[0]}", *chinese]
    index = RetrievalIndex.build(keys * 2, list(map(str, range(16))) * 2, str(tiny_bert), 99)  # as a mixture repeats
    reworded = " ".join(reversed(STORIES[1].split()))
    texts = [STORIES[0], keys[12], STORIES[2].upper(), reworded, f"{STORIES[3]} Why?", NEW]
    left_out = [{0, 12}, {0, 12}, {2}, {1}, {3}, set()]
    assert list(map(sorted, index.nearest(texts))) == [sorted(set(range(13)) - own) for own in left_out]
    assert sorted(index.nearest(chinese)[0]) == [14, 15]


def test_a_moral_gets_no_hint_from_a_retelling_of_its_own_story(tiny_bert):
    stories = [*STORIES[:-1], f"Long ago. {STORIES[0]}"]
    index = RetrievalIndex.build(MORALS, STORIES, str(tiny_bert), 99, stories=stories)
    assert sorted(index.nearest(MORALS[:1])[0]) == list(range(1, 11))


def test_a_hint_depends_on_its_text_alone_and_survives_saving(index, tiny_t5, tmp_path):
    texts = [NEW, "", STORIES[0], "狼来了。", f" {NEW}\r\n"]
    hinted = index.add_hints(texts)
    assert hinted[0].startswith(f"{NEW} (Related words: ") and hinted[4] == hinted[0]
    assert hinted[1::2] == texts[1::2]
    index.save(folder := shutil.copytree(tiny_t5, tmp_path / "model"))
    for other in (RetrievalIndex.load(Backbone(folder)), pickle.loads(pickle.dumps(index))):
        assert [other.add_hints([text])[0] for text in texts] == hinted


def test_the_default_retriever_reads_the_rows_languages():
    assert default_retriever(STORIES).endswith("all-mpnet-base-v2")
    assert "multilingual" in default_retriever([*STORIES, "狼来了。"])


def test_the_model_reads_the_hint_even_when_the_story_is_cut(trained):
    picker = load_pipeline(trained).picker
    story, processor = f"Lion. {NEW * 5} Why did it end so?", picker.network.processor
    (hinted,) = picker.index.add_hints([story])
    ending = hinted[hinted.index("(Related words:") :]
    text = processor.tokenizer.decode(processor(hinted, MORALS[:2]).input_ids[0])
    assert ending in text and ending.endswith(") Why did it end so?") and "Lion" not in text
    assert ending.count(",") < 256 // 16


def test_predict_evaluate_and_a_later_evaluation_agree_with_the_stage(trained, held_out, cli, stage, tmp_path):
    predicted = list(map(json.loads, cli("predict", trained, held_out).splitlines()))
    torch.testing.assert_close(scores(predicted), stage_scores(trained))
    results = StageRecord.load(trained).results
    assert json.loads(cli("evaluate", trained, held_out))["no_story_accuracy"] == results["test_no_story_accuracy"]
    same, fewer = (stage("choice", trained, f"k{k}", "--test_file", held_out, "--retrieve", k) for k in (0, 1))
    torch.testing.assert_close(stage_scores(same), stage_scores(trained))
    assert not torch.allclose(stage_scores(fewer), stage_scores(trained))
    assert [StageRecord.load(folder).settings["retrieve"] for folder in (same, fewer)] == [3, 1]
    assert load_pipeline(fewer).picker.index.neighbours == 1


def test_banks_and_blends_use_the_index_and_the_control_does_not(trained, bare, tmp_path):
    pipeline, plain = load_pipeline(trained), load_pipeline(bare)
    assert torch.equal(pipeline.logits([""], [MORALS])[0], plain.logits([""], [MORALS])[0])
    (hinted,) = pipeline.picker.index.add_hints([NEW])
    expected = plain.logits([hinted], [MORALS])[0]
    assert not torch.allclose(plain.logits([NEW], [MORALS])[0], expected)
    members = [
        {"model": str(trained), "scoring": scoring, "weight": weight}
        for scoring, weight in (("embedding", 1e-9), ("likelihood", 1))
    ]
    (tmp_path / "blend.json").write_text(json.dumps({"format_version": 1, "members": members, "precision": "float32"}))
    torch.testing.assert_close(load_pipeline(tmp_path).logits([NEW], [MORALS])[0], expected)
    with_hints, without = (each.bank_scorer(MORALS) for each in (pipeline, plain))
    (other,) = pipeline.picker.index.add_hints(ENGLISH[:1])  # a difference, in which the reference stories cancel
    torch.testing.assert_close(
        with_hints(NEW).logits - with_hints(ENGLISH[0]).logits, without(hinted).logits - without(other).logits
    )


def test_the_index_is_part_of_the_checkpoint_and_its_card_says_so(trained, bare, tiny_bert):
    assert set(INDEX_FILES) <= read_inventory(trained / INVENTORY_FILE).keys()
    card = (trained / "README.md").read_text()
    assert "holds training text (12 rows)" in card and "retriever unnamed-model" in card
    assert str(tiny_bert.parent) not in card + (trained / "stage.json").read_text()
    digests = [model_digest(str(bare))]
    for name in INDEX_FILES:
        shutil.copy(trained / name, bare)
        digests.append(model_digest(str(bare)))
    assert len(set(digests)) == 3 and digests[-1] == model_digest(str(trained))


def test_a_checkpoint_without_its_index_says_so(bare, trained, held_out, cli, stage, monkeypatch):
    cli("predict", bare, held_out)
    assert cli.stderr.count("trained with retrieval") == 1
    again = stage("choice", bare, "again", "--test_file", held_out)
    assert "its index is missing" in (again / "README.md").read_text()
    assert isinstance(load_pipeline(again).picker, Hinted)
    monkeypatch.setattr(processor_logger, "warning", (said := []).append)
    stock = tf.pipeline("moral-choice", model=str(trained), trust_remote_code=True)
    for row in TEST[:2]:
        stock(row)
    assert sum("reads no hints" in line for line in said) == 1


def test_new_training_goes_by_its_own_settings(trained, rows, stage, cli):
    child = stage("choice", trained, "child", "--train_file", rows, "--max_steps", 1)
    assert "goes on without it" in cli.stderr
    assert not list(child.glob("retrieval*")) and not isinstance(load_pipeline(child).picker, Hinted)


def test_fresh_negatives_keep_their_hints_and_resume_exactly(tiny_t5, tiny_bert, tmp_path):
    def trainer(name, retrieve=3):
        settings = {"retrieve": retrieve, "retriever": str(tiny_bert), "fresh_negatives": True, "hard_negatives": 1}
        settings |= {"max_steps": 4, "save_steps": 2, "per_device_train_batch_size": 4, "learning_rate": 1e-2}
        return ChoiceTrainer(tiny_t5, ChoiceConfig(str(tmp_path / name), **settings), Dataset.from_list(TRAIN))

    whole, plain = trainer("whole"), trainer("plain", 0)
    for row in range(len(TRAIN)):
        assert whole.train_dataset.candidates(row, 1) == plain.train_dataset.candidates(row, 1)
        assert "Related words" in whole.processor.tokenizer.decode(whole.train_dataset.example(row, 1)["input_ids"])
    whole.train()
    whole.save_model()
    resumed = trainer("resumed")
    resumed.train(resume_from_checkpoint=str(tmp_path / "whole" / "checkpoint-2"))
    resumed.save_model()
    assert_same_weights(tmp_path / "whole", tmp_path / "resumed")
    assert ChoiceTrainer(whole.model, ChoiceConfig(str(tmp_path / "next"))).index.keys == whole.index.keys


def test_a_claim_follows_the_retrievers_content_and_not_push_index(tiny_bert, tiny_roberta, tmp_path):
    def settings(**given):
        required = {"model_name_or_path": "m", "train_file": "rows.jsonl", "output_dir": str(tmp_path / "out")}
        return Stage.parse("choice", required | given).settings

    assert settings() == settings(push_index=True, retrieve=0) == {}
    moved = shutil.copytree(tiny_bert, tmp_path / "moved")
    first, same, other = (settings(retrieve=2, retriever=str(path)) for path in (tiny_bert, moved, tiny_roberta))
    assert first == same != other


def test_mistakes_are_named(tiny_t5, tiny_bert, rows, cli_error, tmp_path):
    start = ["choice", "--model_name_or_path", tiny_t5, "--output_dir", tmp_path / "out"]
    assert "needs training rows" in cli_error(*start, "--test_file", rows, "--retrieve", 2)
    start += ["--train_file", rows, "--retrieve"]
    assert "a count from 0" in cli_error(*start, -1)
    assert "all empty" in cli_error(*start, 2, "--retriever", tiny_bert, "--context_sentences", "none")
    assert "is a folder" in cli_error(*start, 2, "--retriever", tiny_bert, "--push_index")
    with pytest.raises(UserError, match="holds this stage's retriever"):
        ChoiceConfig(str(tiny_bert), retrieve=2, retriever=str(tiny_bert))


def test_a_damaged_index_or_another_retriever_is_refused(trained, tiny_roberta, tmp_path):
    folder = shutil.copytree(trained, tmp_path / "model")
    stored = json.loads((folder / TEXTS_FILE).read_text())
    for changes, cause in [
        ({"retriever": str(tiny_roberta)}, "has changed since"),
        ({"retriever": str(tmp_path / "gone")}, "retriever named in .* can't be loaded"),
        ({"hints": []}, "not of one index"),
        ({"format_version": 2}, "format version 2"),
    ]:
        (folder / TEXTS_FILE).write_text(json.dumps(stored | changes))
        with pytest.raises((ModelError, UserError), match=cause):
            RetrievalIndex.load(Backbone(folder)).add_hints([NEW])
    shutil.copy(trained / TEXTS_FILE, folder)
    (folder / VECTORS_FILE).write_bytes((trained / VECTORS_FILE).read_bytes()[:-9])
    with pytest.raises(ModelError, match="is damaged"):
        load_pipeline(folder)
