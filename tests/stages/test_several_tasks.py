"""A transfer stage with a head for each of several tasks."""

from collections import Counter

import numpy as np
import pytest
import torch
import transformers as tf
from datasets import Dataset

from hf_storal import MultiTaskTrainer, TransferConfig
from hf_storal.store.records import StageRecord
from hf_storal.training.labelled import LabelledExamples
from hf_storal.training.multi_task_trainer import TaskExamples, rows_an_epoch
from tests.rows import choice_rows, write_jsonl
from tests.tiny_models import OF_FAMILY

CHOICES = choice_rows(6)
ANSWERS = ["it was so", "maybe it rained", "it never was"]
NLI = [{"premise": row["story"], "hypothesis": ANSWERS[at % 3], "label": at % 3} for at, row in enumerate(CHOICES * 2)]


@pytest.fixture
def tasks(tmp_path):
    for name, rows in (("nli", NLI), ("endings", CHOICES)):
        (tmp_path / name).mkdir()
        for split in ("train", "valid"):
            write_jsonl(tmp_path / name / f"{split}.jsonl", rows)
    return ["--transfer_tasks", f"mnli={tmp_path / 'nli'}", tmp_path / "endings"]


@pytest.mark.parametrize("name", OF_FAMILY.values())
def test_each_head_learns_its_task_and_a_choice_stage_follows(name, request, stage, tasks, rows, cli):
    flags = ["--max_steps", 40, "--learning_rate", 5e-3, "--dropout", 0, "--eval_strategy", "no"]
    flags += ["--per_device_train_batch_size", 9, "--task_temperature", 2]
    folder = stage("transfer", request.getfixturevalue(name), "both", *tasks, *flags)
    results = stage.results
    assert "mnli: 11 of its 12 rows an epoch" in cli.stderr
    assert [results[f"eval_n{task}"] for task in ("", "[task=mnli]", "[task=endings]")] == [18, 12, 6]
    assert results["eval_accuracy[task=mnli]"] > 0.6 and results["eval_accuracy[task=endings]"] > 0.6
    outputs = list(tf.AutoModelForSequenceClassification.from_pretrained(folder).config.id2label.values())
    assert outputs == ["mnli: entailment", "mnli: neutral", "mnli: contradiction", "endings: score"]
    after = StageRecord.load(stage("choice", folder, "c", "--train_file", rows, "--max_steps", 1))
    assert (after.ancestors[0].data.name, after.ancestors[0].data.origin) == ("mnli + endings", "user")


def test_a_tasks_rows_move_only_its_own_head(tiny_bert, tmp_path):
    moods = Dataset.from_dict({"text": ["good", "bad"], "label": [1, 0]})
    trainer = MultiTaskTrainer(tiny_bert, TransferConfig(tmp_path), {"moods": moods, "c": Dataset.from_list(CHOICES)})
    moved = set()
    for batch in next(iter(trainer.get_train_dataloader()))["micro_batches"]:
        (gradient,) = torch.autograd.grad(trainer.mean_loss(trainer.model, batch), trainer.model.classifier.weight)
        moved.add(("candidate_mask" in batch, *gradient.any(1).tolist()))
    assert moved == {(False, True, True, False), (True, False, False, True)}
    assert trainer.predict({"moods": moods.select([1])}).metrics["test_n[task=moods]"] == 1


def test_the_temperature_sets_the_shares_and_no_row_repeats_before_all_have_come():
    assert [rows_an_epoch([900, 100], heat) for heat in (1, 2, 1e9, 1e-9)] == [
        [900, 100],
        [750, 250],
        [500] * 2,
        [1000, 1],
    ]
    sizes = {"big": 9, "small": 1}
    tasks = {
        name: LabelledExamples([{"row": np.array(f"{name}{row}")} for row in range(size)], [0] * size, [], [])
        for name, size in sizes.items()
    }
    examples = TaskExamples(tasks, temperature=1e9)
    seen = Counter(str(examples.example(at, epoch)["row"]) for epoch in range(9) for at in range(len(examples)))
    assert seen == {"small0": 45} | {f"big{row}": 5 for row in range(9)}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["absent.csv"], "absent.csv: no such file"),
        (["mnli"], "given twice"),
        (["--dataset_name", "swag"], "--dataset_name can't be given"),
        (["--test_file", "a.csv"], "--test_file can't be given"),
        (["--task_temperature", 0], "above 0"),
        (["--scoring", "marker"], "scored by pair"),
        (["--fsdp", "full_shard"], "fsdp is not supported"),
    ],
)
def test_a_mistake_is_named(tiny_bert, tasks, cli_error, tmp_path, flags, cause):
    assert cause in cli_error(
        "transfer", "--model_name_or_path", tiny_bert, "--output_dir", tmp_path / "o", *tasks, *flags
    )


def test_an_engine_that_the_launcher_turns_on_is_refused_too(monkeypatch, tmp_path):
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    with pytest.raises(ValueError, match="fsdp is not supported"):
        TransferConfig(tmp_path)
