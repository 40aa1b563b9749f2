"""One measurement, in a process of its own so that its peak memory is its own: `CASE SETTING DATA_DIR STEPS`"""

import json
import resource
import sys
import tempfile
import time
from pathlib import Path

import torch
import transformers as tf
from datasets import Dataset
from torch.utils.flop_counter import FlopCounterMode
from transformers.trainer_pt_utils import get_length_grouped_indices

from benchmarks.stock import StockMarkers, stock_trainer
from hf_storal import ChoiceConfig, ChoiceTrainer, ContinualConfig, ContinualTrainer, read_choices
from hf_storal.data.loading import DataArguments, load_stage_data
from hf_storal.inference.engine.speed import product, speed_up
from hf_storal.inference.loading.backbone import Backbone
from hf_storal.models.batching import collate, score_examples
from hf_storal.training.labelled import choice_examples
from hf_storal.training.objectives import TextExamples
from hf_storal.training.token_stream import build_streams

T5, BERT, BATCH = "google-t5/t5-small", "google-bert/bert-base-uncased", 16
ATOMIC_BATCH, ATOMIC_BLOCK = 128, 128


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def drawn(rows, count):
    return rows.shuffle(seed=0).select(range(count))


def storal_rows(data):
    """With the builder's own candidates, so that anyone with the pairs times the same rows."""
    source = DataArguments(dataset_name="storal-en", data_dir=str(data / "storal-en/pairs"), task="cpt")
    return load_stage_data(source, "choice").splits["train"]


def stock_examples(rows, model, scoring, length):
    labelled = choice_examples(rows, Backbone(model).processor(scoring, length), "rows")
    examples = [labelled.example(row, 0) for row in range(len(labelled))]
    return [{key: value for key, value in example.items() if key != "candidate_mask"} for example in examples]


def ours(config, setting, folder, **options):
    common = {
        "num_train_epochs": 1,
        "save_strategy": "no",
        "disable_tqdm": True,
        "train_sampling_strategy": "sequential",
        "bf16": setting.endswith("bf16"),
    }
    return config(folder, **common | options)


def stock(model, examples, setting, folder, batch):
    shape = (1, batch) if "one-row" in setting else (batch, 1)
    return stock_trainer(model, examples, lambda rows: collate(rows, 0), folder, *shape, bf16="bf16" in setting)


def product_count(model, examples):
    """Floating-point operations in the stock model's matrix products, forward and backward, with no padding."""
    model = model.to("meta")
    with FlopCounterMode(display=False) as counter:
        for example in examples:
            batch = {key: value.to("meta") for key, value in collate([example], 0).items()}
            model(**batch | {"attention_mask": None})["loss"].backward()
    return counter.get_total_flops()


def grouped(rows, scoring, steps):
    """Batches that stock length grouping makes of the whole file, evenly spaced from its shortest to its longest."""
    lengths = [example["input_ids"].size for example in stock_examples(rows, T5, scoring, 1024)]
    order = get_length_grouped_indices(lengths, BATCH, generator=torch.Generator().manual_seed(0))
    batches = [order[start : start + BATCH] for start in range(0, len(order) - BATCH + 1, BATCH)]
    batches.sort(key=lambda batch: max(lengths[row] for row in batch))
    return rows.select([row for step in range(steps) for row in batches[int((step + 0.5) / steps * len(batches))]])


def markers(case, setting, data, steps, folder):
    rows, scoring = storal_rows(data), case.removeprefix("grouped-")
    rows = drawn(rows, BATCH * steps) if case == scoring else grouped(rows, scoring, steps)
    if setting.startswith("ours"):
        return ChoiceTrainer(T5, ours(ChoiceConfig, setting, folder, scoring=scoring, max_seq_length=1024), rows).train
    return StockMarkers(T5, scoring), stock_examples(rows, T5, scoring, 1024), BATCH


def cloze(_, setting, data, steps, folder):
    rows = drawn(read_choices(data / "story-cloze/v1.0_val.csv"), 20 * steps * 2)
    if setting.startswith("ours"):
        args = ours(ChoiceConfig, setting, folder, scoring="pair", max_seq_length=128, per_device_train_batch_size=20)
        return ChoiceTrainer(BERT, args, rows).train
    return tf.BertForMultipleChoice.from_pretrained(BERT), stock_examples(rows, BERT, "pair", 128), 20


def atomic(_, setting, data, steps, folder):
    source = DataArguments(dataset_name="atomic-en-linearized", data_dir=str(data / "atomic/en_2020_part.tsv"))
    texts = load_stage_data(source, "continual").splits["train"].shuffle(seed=0).select(range(ATOMIC_BATCH * steps * 2))
    if setting.startswith("ours"):
        args = ours(ContinualConfig, setting, folder, max_seq_length=ATOMIC_BLOCK, validation_split_percentage=0)
        trainer = ContinualTrainer(T5, args, texts)
        # As many optimizer steps as the baseline takes.
        trainer.args.per_device_train_batch_size = -(-len(trainer.train_dataset) // (steps * 2))
        return trainer.train
    layouts = Backbone(T5).processor("marker", ATOMIC_BLOCK).layouts

    def alone(text):
        stream = build_streams(Dataset.from_dict({"text": [text]}), layouts.vocabulary, 1, ATOMIC_BLOCK, False, None)[0]
        return TextExamples(stream, layouts, "infilling", seed=len(text)).example(0, 0)

    return tf.T5ForConditionalGeneration.from_pretrained(T5), list(map(alone, texts["text"])), ATOMIC_BATCH


def training(prepare, case, setting, data, steps, folder):
    prepared = prepare(case, setting, data, steps, folder)
    if setting.startswith("ours"):
        return {"seconds": timed(prepared)}
    model, examples, batch = prepared
    if setting == "operations":
        return {"gflop": product_count(model, examples) / 1e9}
    return {"seconds": timed(stock(model, examples, setting, folder, batch).train)}


@torch.no_grad()
def inference(scoring, setting, data, steps):
    rows, backbone = drawn(storal_rows(data), BATCH * steps), Backbone(T5)
    if setting == "ours":
        model, examples = backbone.choice_model(scoring), choice_examples(rows, backbone.processor(scoring), "rows")
        speed_up(model)
        return {"seconds": timed(lambda: score_examples(model, examples.examples, 0))}
    model, examples = StockMarkers(T5, scoring).eval(), stock_examples(rows, T5, scoring, 1024)
    batches = [collate(examples[start : start + BATCH], 0) for start in range(0, len(examples), BATCH)]
    return {"seconds": timed(lambda: [model(**batch) for batch in batches])}


def paper_size(scoring, folder):
    """The worst case of the paper's setting: every one of 16 rows fills 1,024 tokens. Two steps, for Adam's state."""
    row = {
        "story": "The fox ran after the hare. " * 200,
        "candidates": ["Be kind to all you meet. " * 4] * 5,
        "label": 0,
    }
    args = ours(ChoiceConfig, "ours", folder, scoring=scoring, per_device_train_batch_size=BATCH)
    trainer = ChoiceTrainer("google/flan-t5-base", args, Dataset.from_list([row] * (BATCH + 2)))
    return {"seconds": timed(trainer.train)}


def product_rate(setting):
    left, right = torch.randn(2, 2048, 2048).to(torch.bfloat16 if setting == "bf16" else torch.float32)
    multiply = product if setting == "onednn" else torch.nn.functional.linear
    return {"gflops": 2 * 2048**3 / 1e9 / min(timed(lambda: multiply(left, right)) for _ in range(8))}


def measure(case, setting, data, steps, folder):
    if case == "rate":
        return product_rate(setting)
    if case == "paper-size":
        return paper_size(setting, folder)
    if case.startswith("infer-"):
        return inference(case.removeprefix("infer-"), setting, data, steps)
    return training({"cloze": cloze, "atomic": atomic}.get(case, markers), case, setting, data, steps, folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        result = measure(sys.argv[1], sys.argv[2], Path(sys.argv[3]), int(sys.argv[4]), scratch)
    print(json.dumps(result | {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9}))
