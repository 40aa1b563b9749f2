import json
from itertools import cycle

import pytest
import torch
import transformers as tf
from datasets import Dataset

from hf_storal import ChoiceConfig, ChoiceTrainer, load_pipeline
from hf_storal.models.errors import ModelError
from hf_storal.store.records import StageRecord
from tests import tiny_models
from tests.rows import assert_same_weights, choice_rows, read_jsonl, weights, write_jsonl
from tests.shared_data import SHARED, needs_shared

ROWS = choice_rows(12)
NLI = [
    {"premise": row["story"], "hypothesis": hypothesis, "label": label}
    for row in ROWS
    for label, hypothesis in enumerate(["it was so", "maybe it rained", "it never was"])
]
ENDINGS = {"ending0": "runs", "ending1": "eats", "ending2": "sleeps", "ending3": "sings"}
TRANSFER_ROWS = {
    "snli": [*NLI, {**NLI[0], "label": -1}],
    "mnli": NLI,
    "mc-nli": NLI,
    "ocnli": [
        {"sentence1": "狼来了", "sentence2": "羊跑了", "label": n}
        for n in ("entailment", "neutral", "contradiction", "-")
    ],
    "imdb": [{"text": row["story"], "label": index % 2} for index, row in enumerate(ROWS)],
    "sentiment140": [{"text": row["story"], "sentiment": 4 * (index % 2)} for index, row in enumerate(ROWS)],
    "swag": [{"sent1": row["story"], "sent2": "He", **ENDINGS, "label": i % 4} for i, row in enumerate(ROWS)],
}
PROBES = {
    "tiny_t5": "encoder.block.1.layer.1.DenseReluDense.wo.weight",
    "tiny_bert": "bert.encoder.layer.1.output.dense.weight",
    "tiny_gpt2": "transformer.h.1.mlp.c_fc.weight",
}


@pytest.mark.parametrize(
    ("name", "objective", "auto"),
    [
        *(("tiny_longlm", objective, tf.AutoModelForSeq2SeqLM) for objective in ("infilling", "continuation", "mix")),
        ("tiny_bert", "wwm", tf.AutoModelForMaskedLM),
        ("tiny_gpt2", "clm", tf.AutoModelForCausalLM),
    ],
)
def test_continual_training_lowers_the_held_out_loss_and_leaves_a_stock_model(name, objective, auto, request, stage):
    data = ["--dataset_name", "storal-zh", "--sample", "--max_seq_length", 96]
    folder = stage("continual", request.getfixturevalue(name), "t", *data, "--objective", objective, "--max_steps", 8)
    assert stage.results["eval_loss"] < stage.results["eval_loss_before"]
    model, report = auto.from_pretrained(folder, output_loading_info=True)
    assert type(model).__module__.startswith("transformers.")
    assert not report["missing_keys"] and not list(folder.glob("*.py")) and not list(folder.glob("checkpoint-*"))


@pytest.mark.parametrize(
    ("name", "scoring"),
    [("tiny_t5", "marker"), ("tiny_t5", "marker_decoder"), ("tiny_gpt2", "likelihood"), ("tiny_bert", "marker")],
)
def test_choice_training_learns_its_rows(name, scoring, request, stage, cli, rows):
    flags = ["--train_file", rows, "--test_file", rows, "--scoring", scoring, "--dropout", 0]
    folder = stage("choice", request.getfixturevalue(name), "c", *flags, "--max_steps", 45, "--learning_rate", 1e-2)
    assert "12 of 12 test stories occur" in cli.stderr
    assert stage.results["test_accuracy"] >= 0.9
    assert json.loads((folder / "all_results.json").read_text()) == stage.results
    assert json.loads(cli("evaluate", folder, rows))["accuracy"] == stage.results["test_accuracy"]
    assert [row["label"] for row in read_jsonl(folder / "test_predictions.jsonl")] == [row["label"] for row in ROWS]


def test_the_best_validation_weights_are_kept(tiny_t5, stage, rows, tmp_path):
    # Validation disagrees with training, so it gets worse as training goes on.
    wrong = write_jsonl(
        tmp_path / "wrong.jsonl", [{**r, "label": (r["label"] + 1) % len(r["candidates"])} for r in ROWS]
    )
    flags = ["--train_file", rows, "--validation_file", wrong, "--num_train_epochs", 8, "--learning_rate", 1e-2]
    folder = stage("choice", tiny_t5, "c", *flags, "--dropout", 0)
    history = json.loads((folder / "trainer_state.json").read_text())["log_history"]
    accuracies = [entry["eval_accuracy"] for entry in history if "eval_accuracy" in entry]
    assert len(accuracies) == 8
    assert stage.results["eval_accuracy"] == max(accuracies) > accuracies[-1]


def test_the_seed_decides_the_result(tiny_bert, stage, rows):
    flags = ["--train_file", rows, "--scoring", "pair"]
    one, same, other = (
        stage("choice", tiny_bert, name, *flags, "--seed", s) for name, s in zip("abc", "112", strict=True)
    )
    assert_same_weights(one, same)
    assert not torch.equal(weights(one)["choice_head.weight"], weights(other)["choice_head.weight"])


def test_cut_rows_are_counted(tiny_t5, stage, cli, tmp_path):
    mixed = [{"story": "the fox ran " * length, "candidates": ["yes", "no"], "label": 0} for length in (1, 50, 60)]
    stage("choice", tiny_t5, "c", "--train_file", write_jsonl(tmp_path / "mixed.jsonl", mixed), "--max_seq_length", 32)
    assert stage.results["train_rows_cut"] == 2
    assert f"warning: {tmp_path / 'mixed.jsonl'}: 2 of 3 rows were cut to 32 tokens" in cli.stderr


@pytest.mark.parametrize(("task", "name"), list(zip(TRANSFER_ROWS, cycle(PROBES))))
def test_a_transfer_task_hands_on_its_backbone_and_not_its_head(task, name, request, stage, rows, tmp_path):
    source, data = request.getfixturevalue(name), write_jsonl(tmp_path / "task.jsonl", TRANSFER_ROWS[task])
    middle = stage("transfer", source, "m", "--dataset_name", task, "--train_file", data, "--validation_file", data)
    assert stage.results.get("dropped_unlabelled", 0) == (2 if task in ("snli", "ocnli") else 0)
    last = stage("choice", middle, "c", "--train_file", rows, "--scoring", "pair", "--learning_rate", 0)
    before, after = weights(middle), weights(last)
    assert not torch.equal(before[PROBES[name]], weights(source)[PROBES[name]])
    heads = ("choice_head.weight", "choice_head.bias", "classifier.weight", "classifier.bias")
    assert all(torch.equal(tensor, after[key]) for key, tensor in before.items() if key not in heads)
    assert not torch.equal(before.get(heads[0], torch.zeros(0)), after[heads[0]])
    assert type(tf.AutoModel.from_pretrained(middle)).__name__ == StageRecord.load(middle).architecture


@pytest.mark.parametrize("name", PROBES)
def test_any_stage_follows_any_other(name, request, stage, rows, tmp_path):
    nli = write_jsonl(tmp_path / "nli.jsonl", NLI)
    chain = [("continual", rows), ("transfer", nli), ("choice", rows), ("continual", rows), ("choice", rows)]
    model = request.getfixturevalue(name)
    for number, (kind, data) in enumerate(chain):
        flags = ["--train_file", data, "--use_peft", number in (0, 1, 4), "--max_steps", 1]
        parent, model = model, stage(kind, model, f"stage{number}", *flags, "--learning_rate", 1e-6)
        before, after = weights(parent), weights(model)
        for key in before.keys() & after.keys():  # so small a step shows any other change
            torch.testing.assert_close(after[key], before[key], rtol=0, atol=1e-5)
        assert not torch.equal(after[PROBES[name]], before[PROBES[name]])
        assert not any("lora" in key or "offsets" in key for key in after)
    assert [record.kind for record in StageRecord.load(model).ancestors] == [kind for kind, _ in chain[:-1]]


@pytest.mark.parametrize("scoring", ["marker", "marker_decoder"])
def test_lora_trains_the_markers_alone_among_embeddings_and_merges_exactly(scoring, stage, rows, tmp_path):
    source = tiny_models.make_t5(tmp_path / "flan", untied=True)
    flags = ["--train_file", rows, "--validation_file", rows, "--use_peft", "--scoring", scoring]
    folder = stage("choice", source, "c", *flags)
    moved = (weights(folder)["shared.weight"] != weights(source)["shared.weight"]).any(1).nonzero()[:, 0].tolist()
    assert sorted(tf.AutoTokenizer.from_pretrained(folder).convert_ids_to_tokens(moved)) == [
        f"<extra_id_{i}>" for i in range(6)
    ]
    assert torch.equal(weights(folder)["lm_head.weight"], weights(source)["lm_head.weight"])
    history = json.loads((folder / "trainer_state.json").read_text())["log_history"]
    before_merging = next(entry["eval_loss"] for entry in history if "eval_loss" in entry)
    assert stage.results["eval_loss"] == pytest.approx(before_merging, rel=1e-4)


def test_an_nli_model_alone_scores_by_entailment(tiny_bert, stage, rows, tmp_path):
    nli = stage("transfer", tiny_bert, "nli", "--train_file", write_jsonl(tmp_path / "nli.jsonl", NLI))
    folder = stage("choice", nli, "c", "--test_file", rows, "--scoring", "nli")
    pairs = tf.AutoTokenizer.from_pretrained(nli)(
        [ROWS[1]["story"]] * 3, ROWS[1]["candidates"], padding=True, return_tensors="pt"
    )
    entailment = tf.AutoModelForSequenceClassification.from_pretrained(nli)(**pairs).logits.softmax(-1)[:, 0]
    found = read_jsonl(folder / "test_predictions.jsonl")[1]["probabilities"]
    assert found == pytest.approx((entailment / entailment.sum()).tolist(), abs=1e-6)


def test_nli_scoring_is_refused_once_another_scoring_has_dropped_its_head(tiny_bert, stage, rows, tmp_path):
    nli = stage("transfer", tiny_bert, "nli", "--train_file", write_jsonl(tmp_path / "nli.jsonl", NLI))
    tuned = stage("choice", nli, "c", "--train_file", rows, "--scoring", "pair")
    with pytest.raises(ModelError, match="needs a model from a transfer stage"):
        load_pipeline(tuned, scoring="nli")


def test_a_stage_warns_of_test_stories_that_an_ancestor_saw(tiny_t5, stage, rows, tmp_path):
    first = stage("continual", tiny_t5, "t", "--train_file", rows)
    second = stage(
        "transfer", first, "m", "--train_file", write_jsonl(tmp_path / "other.jsonl", choice_rows(4, start=50))
    )
    last = stage("choice", second, "c", "--test_file", write_jsonl(tmp_path / "test.jsonl", choice_rows(8, start=9)))
    assert [warning[:19] for warning in StageRecord.load(last).warnings] == ["3 of 8 test stories"]


def test_a_story_may_be_ablated_to_nothing(tiny_bert, stage, rows):
    flags = ["--train_file", rows, "--test_file", rows, "--scoring", "pair", "--context_sentences", "none"]
    stage("choice", tiny_bert, "c", *flags)
    assert stage.results["test_accuracy"] == stage.results["test_no_story_accuracy"]


@needs_shared
def test_story_cloze_v15_warns_of_its_overlap_and_writes_the_blind_answers(tiny_bert, stage):
    data = ["--dataset_name", "story-cloze", "--dataset_config_name", "v1.5", "--data_dir", SHARED / "story-cloze"]
    folder = stage("choice", tiny_bert, "c", *data, "--scoring", "pair", "--max_steps", 1, "--max_seq_length", 96)
    assert [" ".join(warning.split()[:4]) for warning in StageRecord.load(folder).warnings] == [
        "15 of 1571 validation",
        "755 of 1571 test",
    ]
    answers = (folder / "test_answers.csv").read_text().splitlines()[1:]
    assert len(answers) == 1571 and {line[-2:] for line in answers} == {",1", ",2"}
    assert "test_accuracy" not in stage.results


def test_settings_come_from_yaml_and_flags_overrule_them(tiny_t5, cli, rows, tmp_path):
    settings = tmp_path / "stage.yaml"
    settings.write_text(
        f"model_name_or_path: {tiny_t5}\ntrain_file: {rows}\nlearning_rate: 1e-4\nmax_steps: 9\neval_strategy: no"
    )
    cli("choice", settings, "--max_steps", 1, "--output_dir", tmp_path / "c")
    assert StageRecord.load(tmp_path / "c").settings.items() >= {"learning_rate": 1e-4, "max_steps": 1}.items()


def test_a_stage_never_harms_files_that_are_not_its_own(tiny_t5, stage, cli_error, rows, tmp_path):
    def refusal(model, folder, *flags):
        return cli_error("choice", "--model_name_or_path", model, "--train_file", rows, "--output_dir", folder, *flags)

    assert "did not make it" in refusal(tiny_t5, tmp_path)
    folder = stage("choice", tiny_t5, "c", "--train_file", rows, "--test_file", rows)
    assert "starts from" in refusal(folder, folder)
    assert "is an input" in refusal(tiny_t5, folder, "--test_file", folder / "test_predictions.jsonl")
    assert "rows.jsonl, row 1: the candidates" in refusal(tiny_t5, folder, "--max_seq_length", 16)
    assert "test_accuracy" in StageRecord.load(folder).results
    (folder / "notes.txt").write_text("mine")
    stage("choice", tiny_t5, "c", "--train_file", rows)
    assert (folder / "notes.txt").read_text() == "mine"
    assert not (folder / "test_predictions.jsonl").exists()


def test_evaluating_never_replaces_a_trained_model(tiny_t5, stage, cli_error, rows):
    folder = stage("choice", tiny_t5, "c", "--train_file", rows)
    assert "holds a trained model" in cli_error(
        "choice", "--model_name_or_path", tiny_t5, "--test_file", rows, "--output_dir", folder
    )


def test_the_guards_see_a_folder_named_from_home(tiny_t5, cli_error, rows, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert "did not make it" in cli_error(
        "choice", "--model_name_or_path", tiny_t5, "--train_file", rows, "--output_dir=~"
    )


def test_a_transfer_stages_settings_stay_with_it(tiny_bert, stage, rows):
    middle = stage("transfer", tiny_bert, "m", "--train_file", rows, "--dropout", 0)
    last = stage("choice", middle, "c", "--train_file", rows)
    record = StageRecord.load(last)
    assert (record.method, record.settings["max_seq_length"]) == ("marker", 512)
    assert tf.AutoConfig.from_pretrained(middle).hidden_dropout_prob == 0.1


def test_an_untrained_head_is_reported(tiny_bert, stage, rows):
    assert "never trained" in StageRecord.load(stage("choice", tiny_bert, "c", "--test_file", rows)).warnings[0]


def test_a_diverged_stage_does_not_finish(tiny_bert, cli_error, rows, tmp_path):
    flags = ["--train_file", rows, "--output_dir", tmp_path / "t", "--learning_rate", 1e30]
    assert "diverged" in cli_error("continual", "--model_name_or_path", tiny_bert, *flags)
    assert not (tmp_path / "t" / "stage.json").exists()


def test_a_trainer_leaves_other_checkpoints_alone(tiny_t5, tmp_path):
    (tmp_path / "checkpoint-500").mkdir()
    args = ChoiceConfig(str(tmp_path), per_device_train_batch_size=6, num_train_epochs=3)
    ChoiceTrainer(tiny_t5, args, Dataset.from_list(ROWS)).train()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["checkpoint-2", "checkpoint-4", "checkpoint-500"]


@pytest.mark.parametrize("epochs", [0, 1])
def test_a_transfer_stages_prompt_stays_with_it_and_a_choice_stages_goes_on(tiny_t5, stage, rows, epochs):
    flags = ["--train_file", rows, "--test_file", rows, "--scoring", "likelihood"]
    for kind, inherited in (("transfer", None), ("choice", "and then")):
        first = stage(kind, tiny_t5, kind, *flags, "--prompt", "and then")
        second = stage("choice", first, f"after-{kind}", *flags, "--num_train_epochs", epochs)
        assert load_pipeline(second).picker.processor.prompt == inherited


def test_ties_are_broken_alike_everywhere_and_not_by_position(tiny_bert, stage, cli, tmp_path):
    # The tokenizer knows neither candidate, so they score the same.
    pairs = [[chr(0x1F600 + index), chr(0x1F680 + index)] for index in range(40)]
    tied = [{"story": "the fox ran away", "candidates": pair, "label": 0} for pair in pairs]
    path = write_jsonl(tmp_path / "tied.jsonl", tied)
    folder = stage("choice", tiny_bert, "c", "--test_file", path, "--scoring", "likelihood")
    trainer, pipeline = ChoiceTrainer(folder, ChoiceConfig(str(tmp_path))), load_pipeline(folder)
    assert all(ranking[0]["score"] == 0.5 for ranking in pipeline(tied))
    (accuracy,) = {
        stage.results["test_accuracy"],
        json.loads(cli("evaluate", folder, path))["accuracy"],
        trainer.predict(Dataset.from_list(tied)).metrics["test_accuracy"],
        trainer.evaluate(Dataset.from_list(tied))["eval_accuracy"],
        sum(ranking[0]["index"] == 0 for ranking in pipeline(tied)) / len(tied),
    }
    assert 0.25 < accuracy < 0.75
    mirrored = [row | {"candidates": row["candidates"][::-1]} for row in tied]
    assert [r[0]["candidate"] for r in pipeline(mirrored)] == [r[0]["candidate"] for r in pipeline(tied)]


def test_full_evaluation_in_bf16_places_the_model_and_leaves_its_weights_alone(tiny_t5, tmp_path):
    exact, rounded = (ChoiceTrainer(tiny_t5, ChoiceConfig(str(tmp_path), bf16_full_eval=on)) for on in (False, True))
    assert rounded.place_model_on_device
    losses = [trainer.evaluate(Dataset.from_list(ROWS))["eval_loss"] for trainer in (exact, rounded)]
    assert losses[0] != losses[1] == pytest.approx(losses[0], rel=0.1)
    torch.testing.assert_close(rounded.model.state_dict(), exact.model.state_dict(), rtol=0, atol=0)
