"""Make a release's fixtures with that release's own code: `python make_fixtures.py NAME`, with it on PYTHONPATH.

It writes NAME.tar.xz, which holds what the release stored and the values that it gave, and NAME.json, its surface.
"""

import contextlib
import json
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import surface
import tokenizers
import torch
import transformers as tf
import yaml

from hf_storal import ChoiceTrainer, load_pipeline
from hf_storal.cli import main
from hf_storal.data.bundled import sample_pairs
from tests import tiny_models

HERE = Path(__file__).resolve().parent
PAIRS = sample_pairs("en")[:8]
ROWS = [
    {
        "story": pair["story"][: 60 + 30 * (index % 3)].strip(),
        "candidates": [PAIRS[(index + place - index % 2) % 8]["moral"] for place in range(2 + index % 3)],
        "label": index % 2,
    }
    for index, pair in enumerate(PAIRS)
]
ROWS += [
    {"story": "狼来了，羊跑了。", "candidates": ["要诚实。", "不要说谎，要勇敢。"], "label": 0},
    {"story": "The fox ran.", "candidates": ["It is good to be kind.", "It is bad to be kind."], "label": 0},
]
NLI = [
    {"premise": row["story"], "hypothesis": hypothesis, "label": label}
    for row in ROWS[:4]
    for label, hypothesis in enumerate(["it was so", "maybe it rained", "it never was"])
]
LINES = [text for row in ROWS for text in (row["story"], *row["candidates"])]
LINES += ["What is the moral of this story? The moral of the story is:", "这个故事告诉我们："]
SETTINGS = "--per_device_train_batch_size 2 --learning_rate 0.003 --max_seq_length 256 --disable_tqdm true"
CHOICE = f"--train_file rows.jsonl --validation_file rows.jsonl {SETTINGS}"
LONGLM = "--decoder_start_token_id 1 --first_sentinel 1"
SCORINGS = {
    "t5": ("marker", "marker_decoder", "pair", "likelihood"),
    "flan": ("likelihood",),
    "bert": ("marker", "pair", "likelihood"),
    "roberta": ("marker", "pair", "likelihood"),
}
STOPPED = {
    "t5": f"choice --model_name_or_path base/t5 {CHOICE} --num_train_epochs 2",
    "lora": f"choice --model_name_or_path base/bert {CHOICE} --num_train_epochs 2 --use_peft --lora_r 2",
    "longlm": f"choice --model_name_or_path base/longlm {CHOICE} --num_train_epochs 2 {LONGLM}",
}
RECIPE = {
    "description": "A tiny chain.",
    "seeds": [1],
    "defaults": {"model_name_or_path": "base/t5", "max_steps": 2, "max_seq_length": 256},
    "templates": [],
    "stages": {
        "t": {"kind": "continual", "train_file": "rows.jsonl"},
        "m": {"kind": "transfer", "parent": "t", "train_file": "nli.jsonl", "validation_file": "nli.jsonl"},
        "plain": {"kind": "choice", "train_file": "rows.jsonl", "test_file": "rows.jsonl"},
        "after": {
            **{"kind": "choice", "parent": "m", "baseline": "plain"},
            **{"train_file": "rows.jsonl", "test_file": "rows.jsonl"},
        },
        "built": {"kind": "continual", "dataset_name": "./built", "dataset_config_name": "unlabeled"},
    },
}


def byte_pairs(special_tokens):
    learner = tokenizers.ByteLevelBPETokenizer()
    learner.train_from_iterator(LINES, vocab_size=500, special_tokens=special_tokens, show_progress=False)
    model = json.loads(learner.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(merge) for merge in model["merges"]]}


def make_bases(base):
    base.mkdir()
    tiny_models.sample_lines, tiny_models.byte_pairs = lambda: LINES, byte_pairs
    tiny_models.T5_SHAPE.update(d_model=8, d_kv=4, d_ff=12)
    # Wide initial weights, so that a random encoder's scores depend visibly on its input.
    tiny_models.ENCODER_SHAPE.update(hidden_size=8, intermediate_size=12, initializer_range=0.4)
    for name in ("t5", "bert", "roberta"):
        getattr(tiny_models, f"make_{name}")(base / name)
    tiny_models.make_t5(base / "flan", untied=True)
    tiny_models.make_longlm(base / "longlm", normalization_rule_name="identity")
    (base / "longlm/tokenizer_config.json").write_text('{"extra_ids": 100}')
    tokenizer = tf.GPT2Tokenizer(**byte_pairs(["<|endoftext|>"]))
    shape = {"n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 256, "initializer_range": 0.4}
    config = tf.GPT2Config(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **shape)
    tiny_models.save(base / "gpt2", tf.GPT2LMHeadModel, config, tokenizer)


def run(command):
    assert main(command.split()) == 0, command
    return command


def stop_half_way(command):
    step = ChoiceTrainer.training_step

    def stopping(trainer, *args, **kwargs):
        if trainer.state.global_step == 7:
            raise KeyboardInterrupt
        return step(trainer, *args, **kwargs)

    with mock.patch.object(ChoiceTrainer, "training_step", stopping):
        assert main(command.split()) == 130
    return command


def probabilities(model):
    return load_pipeline(model).probabilities([row["story"] for row in ROWS], [row["candidates"] for row in ROWS])


def make_stages():
    """Each stage's folder, and the command that made it."""
    commands = {
        f"{base}-{scoring}": f"choice --model_name_or_path base/{base} {CHOICE} --scoring {scoring}"
        for base, scorings in SCORINGS.items()
        for scoring in scorings
    }
    for base in ("t5", "bert"):
        commands[f"{base}-transfer"] = f"transfer --model_name_or_path base/{base} --train_file nli.jsonl {SETTINGS}"
        commands[f"{base}-nli"] = f"choice --model_name_or_path stages/{base}-transfer {CHOICE} --scoring nli"
    commands["t5-lora"] = f"choice --model_name_or_path base/t5 {CHOICE} --use_peft --lora_r 2"
    commands["longlm-continual"] = f"continual --model_name_or_path base/longlm {CHOICE} {LONGLM}"
    commands["longlm-marker"] = f"choice --model_name_or_path stages/longlm-continual {CHOICE}"
    commands["bert-continual"] = f"continual --model_name_or_path base/bert {CHOICE}"
    return {name: run(f"{command} --max_steps 3 --output_dir stages/{name}") for name, command in commands.items()}


@torch.no_grad()
def stock_logits(folder):
    auto = {"longlm-continual": tf.AutoModelForSeq2SeqLM, "bert-continual": tf.AutoModelForMaskedLM}
    model = auto.get(folder.name, tf.AutoModelForSequenceClassification).from_pretrained(folder)
    inputs = tf.AutoTokenizer.from_pretrained(folder)("the fox <extra_id_1> ran", return_tensors="pt")
    labels = {"labels": inputs.input_ids} if folder.name.endswith("continual") else {}
    return model(**inputs, **labels).logits.flatten()[:20].tolist()


def make_everything():
    make_bases(Path("base"))
    for name, rows in (("rows.jsonl", ROWS), ("nli.jsonl", NLI)):
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    expected = {"commands": make_stages(), "probabilities": {}, "logits": {}, "stopped": {}}
    for folder in [*sorted(Path("stages").iterdir()), *(Path("base") / name for name in ("gpt2", "flan", "roberta"))]:
        if folder.name.endswith(("continual", "transfer")):
            expected["logits"][str(folder)] = stock_logits(folder)
        else:
            expected["probabilities"][str(folder)] = probabilities(folder)
    for name, command in STOPPED.items():
        with tempfile.TemporaryDirectory() as whole:
            run(f"{command} --output_dir {whole}")
            stopped = stop_half_way(f"{command} --output_dir stopped/{name}")
            expected["stopped"][name] = {"command": stopped, "probabilities": probabilities(whole)}
    run("data build storal-en --sample --output_dir built")
    Path("recipe.yaml").write_text(yaml.safe_dump(RECIPE, sort_keys=False))
    run("run recipe.yaml --output_dir run")
    run("report run")
    Path("expected.json").write_text(json.dumps(expected, indent=1))


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    torch.set_num_threads(1)
    (HERE / f"{sys.argv[1]}.json").write_text(json.dumps(surface.describe(), indent=1) + "\n")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        make_everything()
        with tarfile.open(HERE / f"{sys.argv[1]}.tar.xz", "w:xz") as archive:
            archive.add(".", filter=anonymous)
